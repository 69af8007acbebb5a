// A header-only C++17 wrapper over vision.h.
#pragma once

#include "knapper/knapper.hpp"
#include "knapper/vision.h"

namespace knapper {

// Gives the crop's place in the input.
inline knap_rect frame_to_input(const knap_frame& frame, const knap_tensor_info& input,
                                void* pixels, size_t bytes) {
  knap_rect area{};
  detail::check(knap_frame_to_input(&frame, &input, pixels, bytes, &area));
  return area;
}

// Keypoints and masks belong to the detector, until its next frame.
using Detections = std::vector<knap_detection>;

class Detector {
 public:
  explicit Detector(const Model& model,
                    const knap_detector_options& options = KNAP_DETECTOR_OPTIONS_INIT,
                    const knap_options& instance_options = KNAP_OPTIONS_INIT) {
    knap_detector* detector = nullptr;
    detail::check(knap_detector_create(model.get(), &options, &instance_options, &detector));
    handle_.reset(detector);
  }
  // Takes it over.
  explicit Detector(knap_detector* detector) { handle_.reset(detector); }

  Detections operator()(const knap_frame& frame) {
    const knap_detection* first = nullptr;
    size_t count = 0;
    detail::check(knap_detect(get(), &frame, &first, &count));
    return {first, first + count};
  }
  // The same in two halves. The descriptor is readable once wait() would not block.
  void submit(const knap_frame& frame) { detail::check(knap_detector_submit(get(), &frame)); }
  Detections wait() {
    const knap_detection* first = nullptr;
    size_t count = 0;
    detail::check(knap_detector_wait(get(), &first, &count));
    return {first, first + count};
  }
  int descriptor() {
    int number = -1;
    detail::check(knap_detector_descriptor(get(), &number));
    return number;
  }

  knap_task task() const { return knap_detector_task(get()); }
  size_t class_count() const { return knap_detector_class_count(get()); }
  // Null if the classes have no names.
  const char* label(size_t class_id) const { return knap_detector_label(get(), class_id); }
  std::string device() const { return knap_instance_device(knap_detector_instance(get())); }
  std::vector<std::string> warnings() const {
    return detail::warnings_of(knap_detector_instance(get()));
  }
  knap_detector* get() const { return handle_.get(); }

 private:
  std::unique_ptr<knap_detector, decltype(&knap_detector_free)> handle_{nullptr,
                                                                        knap_detector_free};
};

}  // namespace knapper
