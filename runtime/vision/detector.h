// From a frame to what a YOLO model finds in it.
#pragma once

#include "runtime/instance.h"
#include "runtime/vision/tail/tail.h"
#include "runtime/vision/yolo/masks.h"

namespace knap::vision {

// What a model's ports and metadata say, with the caller's options.
struct DetectorSetup {
  DetectorSetup(const Model& model, Outputs inputs, Outputs outputs,
                const knap_detector_options& options);

  knap_tensor_info input;
  ImageForm form;
  Layout layout;
  std::vector<std::string> labels;  // perhaps none
  std::vector<std::string> warnings;
};

class Detector {
 public:
  // The executor must outlive it, and serves nothing else. Unless `may_trace`, all its steps run.
  Detector(DetectorSetup setup, const knap_detector_options& options, Executor& executor,
           bool may_trace = true);
  Detector(const Detector&) = delete;
  Detector& operator=(const Detector&) = delete;

  const DetectorSetup& setup() const { return setup_; }
  const char* label(size_t class_id) const {
    return class_id < setup_.labels.size() ? setup_.labels[class_id].c_str() : nullptr;
  }
  // Whether it reads the INT8 heads, and leaves out the steps behind them.
  bool is_traced() const { return tail_.has_value(); }

  void detect(const knap_frame& source);
  std::span<const knap_detection> detections() const { return detections_; }

 private:
  void read_outputs();
  void widen_halves();
  knap_detection in_frame(const Candidate& candidate, const Placement& placement) const;
  void add_keypoints(const Placement& placement);
  void add_masks(const Placement& placement);

  DetectorSetup setup_;
  float max_overlap_;
  size_t max_count_;
  Executor& executor_;
  PictureInput input_;
  std::vector<Buffer> stored_, widened_;  // by output
  std::vector<knap_output> outputs_;
  std::optional<Tail> tail_;
  std::vector<size_t> heads_;  // the steps that the tail reads
  Decoder decoder_;
  MaskMaker mask_maker_;
  // Of the last frame.
  std::vector<Candidate> candidates_;
  std::vector<knap_detection> detections_;
  std::vector<knap_keypoint> keypoints_;
  std::vector<uint8_t> masks_;
};

}  // namespace knap::vision
