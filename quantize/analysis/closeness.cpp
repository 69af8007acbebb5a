#include "quantize/analysis/closeness.h"

#include <algorithm>
#include <cmath>
#include <optional>

#include "compiler/text.h"
#include "runtime/core/error.h"

namespace knap::quantize {
namespace {

// Channels are of different kinds if none has a size in a gap this wide between them.
constexpr float kGap = 8;
// Scores that are all but zero, as when the samples show nothing to detect, count as this large.
constexpr double kLeastScore = 0.005;
// Any other part counts as at least this share of the tensor's peak.
constexpr double kLeastShare = 1e-6;

std::optional<int> feature_axis(const Shape& shape) {
  constexpr int64_t kShortRow = 16;
  const int last = shape.rank() - 1;
  if (last < 1 || shape.count() == 0) return std::nullopt;
  // A long row alone is a classifier's scores or an embedding, which are of one kind.
  if (last == 1) return shape[1] <= std::max(shape[0], kShortRow) ? std::optional(1) : std::nullopt;
  if (last == 2) return shape[2] <= shape[1] ? 2 : 1;
  if (last == 3) return shape[3] < std::min(shape[1], shape[2]) ? 3 : 1;
  return last;
}

double root_mean_square(std::span<const double> errors) {
  double squares = 0;
  for (const double error : errors) squares += error * error;
  return std::sqrt(squares / static_cast<double>(errors.size()));
}

// For scores. No sample can outweigh the others by its scale, and one that finds much should count
// for more than one that finds little.
double pooled_error(std::span<const Squares> samples, double floor) {
  Squares sum;
  for (const Squares& sample : samples) {
    sum.difference += sample.difference;
    sum.original += sample.original;
  }
  const double original = std::max(sum.original, floor * static_cast<double>(samples.size()));
  return sum.difference == 0 ? 0 : std::sqrt(sum.difference / original);
}

std::string as_runs(std::vector<size_t> channels) {
  constexpr size_t kMostRuns = 4;
  std::ranges::sort(channels);
  std::vector<std::string> runs;
  for (size_t first = 0, last = 0; first < channels.size(); first = ++last) {
    if (runs.size() == kMostRuns) return joined(runs, ", ") + " and more";
    while (last + 1 < channels.size() && channels[last + 1] == channels[last] + 1) ++last;
    runs.push_back(first == last ? to_text(channels[first])
                                 : join_text(channels[first], "-", channels[last]));
  }
  return joined(runs, ", ");
}

}  // namespace

Closeness::Closeness(const Shape& shape) {
  const std::optional<int> axis = feature_axis(shape);
  channels_.resize(axis ? shape[*axis] : 1);
  stride_ = axis ? shape.count(*axis + 1, shape.rank()) : shape.count();
  count_ = static_cast<double>(shape.count()) / static_cast<double>(channels_.size());
}

void Closeness::add(std::span<const float> actual, std::span<const float> original) {
  for (Channel& channel : channels_) channel.samples.emplace_back();
  for (size_t start = 0, index = 0; start < original.size(); start += stride_) {
    Channel& channel = channels_[index];
    Squares& sums = channel.samples.back();
    if (++index == channels_.size()) index = 0;
    for (size_t i = start; i < start + stride_; ++i) {
      if (!std::isfinite(original[i])) continue;
      const double difference = static_cast<double>(actual[i]) - original[i];
      sums.difference += std::isfinite(difference) ? difference * difference : HUGE_VAL;
      sums.original += static_cast<double>(original[i]) * original[i];
      channel.peak = std::max(channel.peak, std::abs(original[i]));
      channel.like_probability &= original[i] >= 0 && original[i] <= 1;
    }
  }
}

std::vector<std::vector<size_t>> Closeness::group_channels() const {
  std::vector<size_t> scores, others;
  for (size_t c = 0; c < channels_.size(); ++c)
    (channels_[c].like_probability ? scores : others).push_back(c);
  std::ranges::stable_sort(others, std::greater(), [&](size_t c) { return channels_[c].peak; });
  std::vector<std::vector<size_t>> groups;
  for (const size_t c : others) {
    if (groups.empty() || channels_[groups.back().back()].peak > kGap * channels_[c].peak)
      groups.emplace_back();
    groups.back().push_back(c);
  }
  if (!scores.empty()) groups.push_back(scores);
  return groups;
}

std::vector<PartError> Closeness::parts(std::span<const int> sizes) const {
  const std::vector<std::vector<size_t>> groups = group_channels();
  const double peak = std::ranges::max(channels_, {}, &Channel::peak).peak;
  std::vector<PartError> parts;
  for (const std::vector<size_t>& group : groups) {
    std::vector<Squares> sums(channels_[0].samples.size());
    for (const size_t c : group) {
      for (size_t sample = 0; sample < sums.size(); ++sample) {
        sums[sample].difference += channels_[c].samples[sample].difference;
        sums[sample].original += channels_[c].samples[sample].original;
      }
    }
    const bool are_scores = channels_[group[0]].like_probability;
    const double least = are_scores ? kLeastScore : kLeastShare * peak;
    const double count = count_ * static_cast<double>(group.size());
    const double floor = least * least * count;
    std::vector<double> errors = relative_errors(sums, sizes, are_scores, floor);
    const double average = are_scores ? pooled_error(sums, floor) : root_mean_square(errors);
    parts.push_back({groups.size() == 1 ? "" : as_runs(group), std::move(errors), average});
  }
  return parts;
}

}  // namespace knap::quantize
