// Nearly all of a detector's rows, or of a mask's pixels, are background that nobody reads. So only
// what either model finds counts, matched by its place.
#include <cmath>

#include "quantize/analysis/rows.h"

namespace knap::quantize {
namespace {

constexpr float kFound = 0.1F;
constexpr int64_t kFewestRows = 64, kFewestFinds = 16, kBoxSize = 4;
constexpr Limits kScoreLimits{0.07, 0.12}, kMaskLimits{0.03, 0.05}, kBoxLimits{0.05, 0.08};

void add_overlap(Tally& tally, float actual, float exact) {
  if (actual <= kFound && exact <= kFound) return;
  tally.part += std::abs(actual - exact);
  tally.whole += std::max(actual, exact);
}

struct Detector {
  Rows rows;
  std::vector<int64_t> scores, others;
  std::optional<int64_t> objectness;

  float gate(Values values, int64_t row) const {
    return objectness ? rows.at(values, row, *objectness) : 1;
  }

  bool finds(Values values, int64_t row) const {
    const float weight = gate(values, row);
    return weight > kFound && std::ranges::any_of(scores, [&](int64_t c) {
             return weight * rows.at(values, row, c) > kFound;
           });
  }

  Tally score_changes(Values actual, Values exact) const {
    Tally tally;
    for (int64_t row = 0; row < rows.count; ++row) {
      const float got = gate(actual, row), wanted = gate(exact, row);
      if (got <= kFound && wanted <= kFound) continue;
      for (const int64_t c : scores)
        add_overlap(tally, got * rows.at(actual, row, c), wanted * rows.at(exact, row, c));
    }
    return tally;
  }

  // Over these channels of the rows that are found.
  template <class Body>
  Tally over_finds(Values exact, Body body) const {
    Tally tally;
    for (int64_t row = 0; row < rows.count; ++row) {
      if (finds(exact, row)) body(tally, row);
    }
    return tally;
  }
};

// Class scores that count only together with a first one are high on the background too.
void find_objectness(Detector& detector, const std::vector<Values>& samples) {
  const Rows& rows = detector.rows;
  double first = 0, others = 0;
  for (const Values values : samples) {
    for (int64_t row = 0; row < rows.count; row += rows.stride()) {
      first += rows.at(values, row, detector.scores[0]);
      for (const int64_t c : std::span(detector.scores).subspan(1))
        others += rows.at(values, row, c);
    }
  }
  if (others < 0.25 * static_cast<double>(samples.size()) *
                   static_cast<double>(ceil_div(rows.count, rows.stride())) ||
      others < 4 * first)
    return;
  detector.objectness = detector.scores[0];
  detector.scores.erase(detector.scores.begin());
}

Detector detector_in(const Shape& shape, const std::vector<Values>& samples) {
  Detector detector{Rows(shape, shape[2] <= shape[1] ? 2 : 1)};
  const Rows& rows = detector.rows;
  std::vector<bool> is_score(rows.size, true);
  std::vector<double> sums(rows.size);
  for (const Values values : samples) {
    for (int64_t row = 0; row < rows.count; row += rows.stride()) {
      for (int64_t c = 0; c < rows.size; ++c) {
        const float value = rows.at(values, row, c);
        sums[c] += value;
        if (value < 0 || value > 1) is_score[c] = false;
      }
    }
  }
  // A background's own class, or a box in fractions, is large on most rows.
  const double usual =
      0.25 * static_cast<double>(std::ssize(samples) * ceil_div(rows.count, rows.stride()));
  for (int64_t c = 0; c < rows.size; ++c) {
    const bool follows_score =
        !detector.scores.empty() && detector.scores.back() == c - 1 && c > kBoxSize;
    (is_score[c] && (sums[c] < usual || follows_score) ? detector.scores : detector.others)
        .push_back(c);
  }
  if (!detector.scores.empty()) find_objectness(detector, samples);
  return detector;
}

// Whether the first four channels are in pixels, and if so whether they are corners.
std::optional<bool> box_form(const Detector& detector, const std::vector<Values>& samples) {
  if (std::ssize(detector.others) < kBoxSize || detector.others[kBoxSize - 1] != kBoxSize - 1)
    return std::nullopt;
  bool are_corners = true;
  float largest = 0;
  for (const Values values : samples) {
    for (int64_t row = 0; row < detector.rows.count; row += detector.rows.stride()) {
      const auto at = [&](int64_t c) { return detector.rows.at(values, row, c); };
      if (std::min(at(2), at(3)) < -1) return std::nullopt;
      are_corners &= at(2) >= at(0) && at(3) >= at(1);
      largest = std::max(largest, std::min(at(0), at(1)));
    }
  }
  return largest > 32 ? std::optional(are_corners) : std::nullopt;
}

Measure box_measure(const Detector& detector, bool are_corners) {
  const auto tally = [=](Values actual, Values exact) {
    return detector.over_finds(exact, [&](Tally& sums, int64_t row) {
      const auto wanted = [&](int64_t c) { return detector.rows.at(exact, row, c); };
      for (int64_t axis = 0; axis < 2; ++axis) {
        const float first = detector.rows.at(actual, row, axis) - wanted(axis);
        const float second = detector.rows.at(actual, row, axis + 2) - wanted(axis + 2);
        const float moved = are_corners
                                ? std::abs(first) + std::abs(second)
                                : std::abs(first - second / 2) + std::abs(first + second / 2);
        sums.part += moved / std::max(wanted(axis + 2) - (are_corners ? wanted(axis) : 0), 1.F);
      }
      sums.whole += 1;
    });
  };
  return {"of the boxes' overlap is lost", kBoxLimits, tally};
}

Measure other_measure(const Detector& detector, std::vector<int64_t> channels) {
  const auto tally = [=](Values actual, Values exact) {
    return detector.over_finds(exact, [&](Tally& sums, int64_t row) {
      for (const int64_t c : channels) {
        sums.part +=
            std::pow(detector.rows.at(actual, row, c) - detector.rows.at(exact, row, c), 2);
        sums.whole += std::pow(detector.rows.at(exact, row, c), 2);
      }
    });
  };
  return {"of error in the other values of what is found", {0.07, 0.1}, tally, [](double ratio) {
            return std::sqrt(ratio);
          }};
}

std::vector<Measure> map_measures(const Shape& shape, const std::vector<Values>& samples) {
  int64_t found = 0;
  for (const Values values : samples) {
    if (!std::ranges::all_of(values, [](float value) { return value >= 0 && value <= 1; }))
      return {};
    found += std::ranges::count_if(values, [](float value) { return value > 0.5F; });
  }
  if (found < kFewestFinds) return {};
  const auto tally = [](Values actual, Values exact) {
    Tally sums;
    for (size_t i = 0; i < exact.size(); ++i) add_overlap(sums, actual[i], exact[i]);
    return sums;
  };
  // A mask has whole areas, and a map of scores single places.
  const bool is_mask = shape.rank() == 4 && 2000 * found > shape.count() * std::ssize(samples);
  return {is_mask ? Measure{"of the mask's overlap is lost", kMaskLimits, tally}
                  : Measure{"of change in the scores of what is found", kScoreLimits, tally}};
}

}  // namespace

std::vector<Measure> detection_measures(const Shape& shape, const std::vector<Values>& samples) {
  if (shape.count() < 4 * kFewestRows) return {};
  if (shape.rank() != 3) return map_measures(shape, samples);
  const Detector detector = detector_in(shape, samples);
  if (detector.scores.empty() || detector.rows.count < kFewestRows) return {};
  int64_t finds = 0;
  for (const Values values : samples)
    finds += static_cast<int64_t>(
        detector.over_finds(values, [](Tally& sums, int64_t) { ++sums.whole; }).whole);
  // Where most rows are found, they are no detections.
  if (finds < kFewestFinds || 4 * finds > detector.rows.count * std::ssize(samples)) return {};
  std::vector<Measure> measures{
      {"of change in the scores of what is found", kScoreLimits,
       [=](Values actual, Values exact) { return detector.score_changes(actual, exact); }}};
  std::vector<int64_t> others = detector.others;
  if (const std::optional<bool> are_corners = box_form(detector, samples)) {
    measures.push_back(box_measure(detector, *are_corners));
    others.erase(others.begin(), others.begin() + kBoxSize);
  }
  if (!others.empty()) measures.push_back(other_measure(detector, others));
  return measures;
}

}  // namespace knap::quantize
