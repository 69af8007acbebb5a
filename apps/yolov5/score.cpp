#include "apps/yolov5/score.hpp"

#include <algorithm>
#include <functional>
#include <optional>

namespace yolov5 {
namespace {

float intersection_over_union(const Box& a, const Box& b) {
  const float shared = std::max(std::min(a.right, b.right) - std::max(a.left, b.left), 0.0f) *
                       std::max(std::min(a.bottom, b.bottom) - std::max(a.top, b.top), 0.0f);
  return shared > 0 ? shared / (a.area() + b.area() - shared) : 0;
}

}  // namespace

void Scorer::add(cv::Size picture, std::span<const TrueObject> truth,
                 std::span<const Detection> found) {
  ++pictures_;
  const cv::Size2f size = picture;
  std::vector<Box> boxes;
  for (const auto& [box, class_id] : truth) {
    ++classes_[class_id].objects;
    boxes.push_back({box.left * size.width, box.top * size.height, box.right * size.width,
                     box.bottom * size.height});
  }
  std::vector<std::array<bool, kThresholds>> taken(truth.size());
  for (const Detection& detection : found) {
    Guess guess{detection.score, {}};
    for (size_t threshold = 0; threshold < kThresholds; ++threshold) {
      double best_overlap = 0.5 + 0.05 * static_cast<double>(threshold);
      std::optional<size_t> best;
      for (size_t object = 0; object < truth.size(); ++object) {
        if (truth[object].class_id != detection.class_id || taken[object][threshold]) continue;
        const double overlap = intersection_over_union(boxes[object], detection.box);
        if (overlap < best_overlap) continue;
        best_overlap = overlap;
        best = object;
      }
      if (best) guess.correct[threshold] = taken[*best][threshold] = true;
    }
    classes_[detection.class_id].guesses.push_back(guess);
  }
}

// The mean, over 101 levels of recall, of the best precision at that recall or more.
double Scorer::average_precision(const Tally& ranked, size_t threshold) {
  constexpr int kLevels = 101;
  std::vector<double> precisions;  // at each correct guess
  for (size_t rank = 0; rank < ranked.guesses.size(); ++rank) {
    if (ranked.guesses[rank].correct[threshold])
      precisions.push_back(static_cast<double>(precisions.size() + 1) /
                           static_cast<double>(rank + 1));
  }
  double sum = 0, best = 0;
  size_t hits = precisions.size();
  for (int level = kLevels - 1; level >= 0; --level) {
    while (hits > 0 &&
           static_cast<double>(hits) / static_cast<double>(ranked.objects) >= level * 0.01)
      best = std::max(best, precisions[--hits]);
    sum += best;
  }
  return sum / kLevels;
}

Score Scorer::score() const {
  Score score;
  score.pictures = pictures_;
  for (auto [id, tally] : classes_) {
    if (tally.objects == 0) continue;
    std::ranges::stable_sort(tally.guesses, std::greater{}, &Guess::score);
    AveragePrecision precision{.at_50 = average_precision(tally, 0)};
    for (size_t threshold = 0; threshold < kThresholds; ++threshold)
      precision.at_50_to_95 += average_precision(tally, threshold) / kThresholds;
    score.classes.push_back({id, tally.objects, precision});
    score.objects += tally.objects;
  }
  const auto class_count = static_cast<double>(score.classes.size());
  for (const Score::Class& each : score.classes) {
    score.mean.at_50 += each.precision.at_50 / class_count;
    score.mean.at_50_to_95 += each.precision.at_50_to_95 / class_count;
  }
  return score;
}

}  // namespace yolov5
