#pragma once

#include <cstddef>
#include <vector>

#include "apps/yolov5/detection.hpp"

namespace yolov5 {

float intersection_over_union(const Box& a, const Box& b);

// Greedy non-maximum suppression within each class. Returns at most `max_kept`, best first.
std::vector<Detection> suppress_overlaps(std::vector<Detection> candidates, float max_iou,
                                         size_t max_kept);

}  // namespace yolov5
