// A detection's mask, in the frame's pixels.
#pragma once

#include "runtime/vision/frames/picture_input.h"
#include "runtime/vision/yolo/decoder.h"

namespace knap::vision {

class MaskMaker {
 public:
  // The pixels that start inside the detection's box.
  static knap_rect area_of(const knap_detection& detection);

  // Weighs the prototypes, enlarges the sum linearly, and marks where it is above 0.
  void paint(Decoder& decoder, const Candidate& candidate, const Placement& placement, int stride,
             const knap_rect& area, uint8_t* mask);

 private:
  struct Between {
    int32_t first;
    float weight;  // of the next
  };

  static void fill_places(std::vector<Between>& places, int32_t count, double start, double step,
                          int32_t first, int32_t last);

  std::vector<Between> columns_, rows_;
  std::vector<float> sums_, line_;
};

}  // namespace knap::vision
