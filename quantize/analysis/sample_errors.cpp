#include "quantize/analysis/sample_errors.h"

#include <algorithm>
#include <cmath>
#include <map>
#include <numeric>

namespace knap::quantize {
namespace {

// In quarters of an octave: inputs this much larger are still of a size.
constexpr int kSameSize = 2;

double usual_original(std::span<const Squares> samples, std::span<const int> sizes, int largest,
                      bool are_scores) {
  std::vector<double> originals;
  for (size_t i = 0; i < samples.size(); ++i) {
    if (sizes[i] <= largest && (samples[i].original > 0 || are_scores))
      originals.push_back(samples[i].original);
  }
  if (originals.empty()) return 0;
  const size_t count = originals.size();
  // Scores cannot be huge, and may be zero in all samples but one.
  if (are_scores)
    return std::reduce(originals.begin(), originals.end()) / static_cast<double>(count);
  // The median, or half the upper quartile's RMS, in case most are all but zero.
  std::ranges::sort(originals);
  return std::max(originals[(count - 1) / 2], originals[(count - 1) * 3 / 4] / 4);
}

}  // namespace

std::vector<double> relative_errors(std::span<const Squares> samples, std::span<const int> sizes,
                                    bool are_scores, double least) {
  std::vector<int> sorted(sizes.begin(), sizes.end());
  std::ranges::sort(sorted);
  std::map<int, double> usual;  // by size
  std::vector<double> errors;
  for (size_t i = 0; i < samples.size(); ++i) {
    const int size = std::max(sizes[i], sorted[(sorted.size() - 1) / 2]);
    if (!usual.contains(size))
      usual[size] = usual_original(samples, sizes, size + kSameSize, are_scores);
    const auto [difference, original] = samples[i];
    const double against = std::max({original, usual[size], least});
    if (difference == 0 || !std::isfinite(difference)) {
      errors.push_back(difference == 0 ? 0 : HUGE_VAL);
    } else {
      errors.push_back(against > 0 ? std::sqrt(difference / against) : 1);
    }
  }
  return errors;
}

}  // namespace knap::quantize
