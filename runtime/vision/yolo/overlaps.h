// Non-maximum suppression, within each class.
#pragma once

#include <cstddef>
#include <vector>

#include "runtime/vision/yolo/candidate.h"

namespace knap::vision {

// Leaves at most `max_count`, best first. An overlap of 1 leaves all others.
void suppress_overlaps(std::vector<Candidate>& candidates, float max_overlap, size_t max_count,
                       bool rotated);

}  // namespace knap::vision
