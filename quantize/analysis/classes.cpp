// A few samples show too few changes of the top class to count them. But a class changes where the
// noise between two logits exceeds their margin, and both of those can be measured.
#include <cmath>
#include <map>
#include <numeric>

#include "quantize/analysis/rows.h"

namespace knap::quantize {
namespace {

constexpr int64_t kRivals = 10, kFewestLogits = 10, kLongestSequence = 1024;
constexpr Limits kPictureLimits{0.02, 0.06}, kPixelLimits{0.02, 0.05}, kLineLimits{0.01, 0.02};

bool sums_to_one(const Rows& rows, const std::vector<Values>& samples) {
  for (const Values values : samples) {
    for (int64_t row = 0; row < rows.count; row += rows.stride()) {
      double sum = 0;
      for (int64_t c = 0; c < rows.size; ++c)
        sum += std::abs(rows.at(values, row, c)) + 2 * std::max(-rows.at(values, row, c), 0.F);
      if (!(std::abs(sum - 1) < 0.005)) return false;
    }
  }
  return rows.size > 1;
}

// Logits reach much further above their mean than below it. An embedding's values do not.
bool has_winners(const Rows& rows, const std::vector<Values>& samples) {
  double above = 0, below = 0;
  for (const Values values : samples) {
    for (int64_t row = 0; row < rows.count; row += rows.stride()) {
      double sum = 0, high = -HUGE_VAL, low = HUGE_VAL;
      for (int64_t c = 0; c < rows.size; ++c) {
        const double value = rows.at(values, row, c);
        sum += value;
        high = std::max(high, value);
        low = std::min(low, value);
      }
      if (!(low < 0)) return false;
      above += high - sum / static_cast<double>(rows.size);
      below += sum / static_cast<double>(rows.size) - low;
    }
  }
  return rows.size >= kFewestLogits && above > 1.5 * below;
}

bool is_upsampled(const ir::Graph& graph, ir::ValueId value) {
  if (graph.produced_by<fb::CastT>(value) != nullptr) value = graph.producer(value)->inputs[0];
  return graph.produced_by<fb::InterpolateT>(value) != nullptr;
}

struct Logits {
  Rows rows;
  bool of_probabilities;
  double reach = HUGE_VAL;  // below the top, of the rivals whose noise counts

  double at(Values values, int64_t row, int64_t c) const {
    const float value = rows.at(values, row, c);
    return of_probabilities ? std::log(std::max(value, 1e-30F)) : value;
  }

  // Best first, without those that a mask has ruled out.
  std::vector<int64_t> rivals(Values exact, int64_t row) const {
    std::vector<std::pair<float, int64_t>> all;
    for (int64_t c = 0; c < rows.size; ++c) {
      const float value = rows.at(exact, row, c);
      if (std::isfinite(value) && (!of_probabilities || value > 1e-20F))
        all.emplace_back(-value, c);
    }
    const int64_t count = std::min(kRivals, std::ssize(all));
    std::ranges::partial_sort(all, all.begin() + count);
    std::vector<int64_t> best;
    for (int64_t i = 0; i < count; ++i) best.push_back(all[i].second);
    return best;
  }

  // The variance of the rivals' errors about their common part.
  Tally operator()(Values actual, Values exact) const {
    Tally tally;
    for (int64_t row = 0; row < rows.count; row += rows.stride()) {
      std::vector<int64_t> best = rivals(exact, row);
      while (best.size() > 1 && at(exact, row, best[0]) - at(exact, row, best.back()) > reach)
        best.pop_back();
      if (best.size() < 2) continue;
      double sum = 0, squares = 0;
      for (const int64_t c : best) {
        const double error = at(actual, row, c) - at(exact, row, c);
        sum += error;
        squares += error * error;
      }
      tally.part += std::max(squares - sum * sum / static_cast<double>(best.size()), 0.0);
      tally.whole += static_cast<double>(best.size() - 1);
    }
    return tally;
  }
};

// For each line of CTC steps: the least margin to a class that would change what it reads.
std::vector<double> line_margins(const Logits& logits, int64_t steps, int64_t blank,
                                 const std::vector<Values>& samples) {
  std::vector<double> margins;
  for (const Values exact : samples) {
    for (int64_t first = 0; first < logits.rows.count; first += steps) {
      std::vector<std::vector<int64_t>> best;
      for (int64_t step = 0; step < steps; ++step)
        best.push_back(logits.rivals(exact, first + step));
      const auto top = [&](int64_t step) {
        return step < 0 || step >= steps || best[step].empty() ? blank : best[step][0];
      };
      const auto reading = [&](int64_t step, int64_t middle) {
        std::vector<int64_t> classes{top(step - 1), middle, top(step + 1)};
        classes.erase(std::unique(classes.begin(), classes.end()), classes.end());
        std::erase(classes, blank);
        return classes;
      };
      double least = HUGE_VAL;
      for (int64_t step = 0; step < steps; ++step) {
        for (const int64_t rival : best[step]) {
          if (reading(step, rival) != reading(step, top(step)))
            least = std::min(least, logits.at(exact, first + step, top(step)) -
                                        logits.at(exact, first + step, rival));
        }
      }
      if (std::isfinite(least)) margins.push_back(least);
    }
  }
  return margins;
}

std::optional<Logits> find_logits(const ir::Graph& graph, ir::ValueId output,
                                  const std::vector<Values>& samples) {
  const Shape& shape = graph[output].shape;
  const bool is_map = shape.rank() == 4;
  const Rows last(shape, shape.rank() - 1), first(shape, std::min(1, shape.rank() - 1));
  for (const Rows& rows : {last, first}) {
    if (sums_to_one(rows, samples)) return Logits{rows, true};
  }
  // A picture that is enlarged has three channels at most.
  if (is_map && first.size > 3 && is_upsampled(graph, output)) return Logits{first, false};
  const Rows& rows = is_map ? first : last;
  const bool may_be = is_map ? first.step == 1 : rows.count <= kLongestSequence;
  return may_be && has_winners(rows, samples) ? std::optional(Logits{rows, false}) : std::nullopt;
}

}  // namespace

std::optional<Measure> class_measure(const ir::Graph& graph, ir::ValueId output,
                                     const std::vector<Values>& samples) {
  const std::optional<Logits> logits = find_logits(graph, output, samples);
  if (!logits) return std::nullopt;
  const Shape& shape = graph[output].shape;
  const Rows& rows = logits->rows;
  const bool is_map = shape.rank() == 4 && rows.count > shape[0];
  if (!is_map && rows.count > kLongestSequence) return std::nullopt;
  std::vector<double> margins;
  std::map<int64_t, size_t> wins;
  for (const Values exact : samples) {
    for (int64_t row = 0; row < rows.count; row += rows.stride()) {
      const std::vector<int64_t> best = logits->rivals(exact, row);
      if (best.size() < 2) continue;
      margins.push_back(logits->at(exact, row, best[0]) - logits->at(exact, row, best[1]));
      ++wins[best[0]];
    }
  }
  Measure measure{"of the top classes change", kPictureLimits, *logits};
  if (is_map) measure = {"of the pixels change their class", kPixelLimits, *logits};
  if (shape.rank() == 3 && rows.count > shape[0] && !wins.empty()) {
    measure.unit = "of the steps change their class";
    // Mostly the first or last class, the blank: a line of text, which one wrong step spoils.
    const auto [usual, count] =
        *std::ranges::max_element(wins, {}, [](const auto& entry) { return entry.second; });
    if (3 * count > margins.size() && (usual == 0 || usual == rows.size - 1)) {
      margins = line_margins(*logits, rows.count / (shape[1] == 1 ? 1 : shape[0]), usual, samples);
      // The doubtful steps are far noisier than the blank ones.
      Logits doubtful = *logits;
      doubtful.reach = margins.empty() ? 0 : std::ranges::max(margins);
      measure = {"of the lines change", kLineLimits, doubtful};
    }
  }
  const auto count = static_cast<double>(margins.size());
  const double close = std::reduce(margins.begin(), margins.end()) / count / 2;
  if (!std::isnormal(close)) return std::nullopt;
  const auto close_calls = static_cast<double>(
      std::ranges::count_if(margins, [&](double margin) { return margin < close; }));
  // A normal difference of deviation sqrt(2) * s passes margins of this density s / sqrt(pi) times.
  const double changes = (close_calls + 1) / (count + 1) / close / std::sqrt(std::numbers::pi);
  measure.figure = [changes](double variance) { return changes * std::sqrt(variance); };
  return measure;
}

}  // namespace knap::quantize
