#include "apps/yolov5/nms.hpp"

#include <algorithm>
#include <functional>

namespace yolov5 {

float intersection_over_union(const Box& a, const Box& b) {
  const float width = std::min(a.right, b.right) - std::max(a.left, b.left);
  const float height = std::min(a.bottom, b.bottom) - std::max(a.top, b.top);
  if (width <= 0 || height <= 0) return 0;
  const float shared = width * height;
  return shared / (a.area() + b.area() - shared);
}

std::vector<Detection> suppress_overlaps(std::vector<Detection> candidates, float max_iou,
                                         size_t max_kept) {
  // Stable, since INT8 scores often tie and the winner should not depend on the library.
  std::ranges::stable_sort(candidates, std::greater{}, &Detection::score);
  std::vector<Detection> kept;
  for (const Detection& candidate : candidates) {
    if (kept.size() == max_kept) break;
    const auto covers_candidate = [&](const Detection& better) {
      return better.class_id == candidate.class_id &&
             intersection_over_union(better.box, candidate.box) > max_iou;
    };
    if (std::ranges::none_of(kept, covers_candidate)) kept.push_back(candidate);
  }
  return kept;
}

}  // namespace yolov5
