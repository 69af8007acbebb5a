#include "runtime/vision/yolo/overlaps.h"

#include <algorithm>
#include <cmath>
#include <span>
#include <tuple>

namespace knap::vision {
namespace {

float intersection_over_union(const Box& a, const Box& b) {
  const float width = std::min(a.right, b.right) - std::max(a.left, b.left);
  const float height = std::min(a.bottom, b.bottom) - std::max(a.top, b.top);
  if (width <= 0 || height <= 0) return 0;
  const float shared = width * height;
  return shared / (a.area() + b.area() - shared);
}

// The covariance of the points of a turned box.
struct Spread {
  double xx, yy, xy;

  explicit Spread(const Candidate& candidate) {
    const double along = std::pow(candidate.box.width(), 2) / 12,
                 across = std::pow(candidate.box.height(), 2) / 12;
    const double cosine = std::cos(candidate.angle), sine = std::sin(candidate.angle);
    xx = along * cosine * cosine + across * sine * sine;
    yy = along * sine * sine + across * cosine * cosine;
    xy = (along - across) * cosine * sine;
  }
  double determinant() const { return xx * yy - xy * xy; }
};

// One less the Hellinger distance between their Gaussians (Llerena et al., 2021), which such models
// are trained on.
float rotated_overlap(const Candidate& a, const Candidate& b) {
  const Spread first(a), second(b);
  Spread sum = first;
  sum.xx += second.xx;
  sum.yy += second.yy;
  sum.xy += second.xy;
  const double x = a.box.centre_x() - b.box.centre_x(), y = a.box.centre_y() - b.box.centre_y();
  const double bhattacharyya =
      (sum.yy * x * x - 2 * sum.xy * x * y + sum.xx * y * y) / sum.determinant() / 4 +
      std::log(sum.determinant() / (4 * std::sqrt(first.determinant() * second.determinant()))) / 2;
  return static_cast<float>(1 - std::sqrt(1 - std::exp(-std::max(bhattacharyya, 0.0))));
}

}  // namespace

void suppress_overlaps(std::vector<Candidate>& candidates, float max_overlap, size_t max_count,
                       bool rotated) {
  // INT8 scores often tie, and the winner should not depend on the library.
  std::ranges::sort(candidates, {}, [](const Candidate& each) {
    return std::tuple(-each.score, each.head, each.prediction, each.class_id);
  });
  size_t kept = 0;
  for (size_t i = 0; i < candidates.size() && kept < max_count; ++i) {
    const Candidate& candidate = candidates[i];
    const auto covers = [&](const Candidate& better) {
      return better.class_id == candidate.class_id &&
             (rotated ? rotated_overlap(better, candidate)
                      : intersection_over_union(better.box, candidate.box)) > max_overlap;
    };
    // As in Ultralytics, a rotated box gives way to suppressed ones too, which the swap keeps
    // behind the others.
    if (std::ranges::none_of(std::span(candidates).first(rotated ? i : kept), covers))
      std::swap(candidates[kept++], candidates[i]);
  }
  candidates.resize(kept);
}

}  // namespace knap::vision
