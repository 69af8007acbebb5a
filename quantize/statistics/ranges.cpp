#include "quantize/statistics/ranges.h"

#include <cmath>

namespace knap::quantize {
namespace {

constexpr float kSteps = 255;

double squared_error(const std::vector<Histogram::Bin>& bins, Range range, double clipping_weight) {
  // This close to zero the bins are far narrower than a step, so the rounding is known. That counts
  // where values pile up, as in SiLU's dip.
  constexpr double kExactSteps = 16;
  const fb::Quant quant = quant_for(range);
  double error = 0;
  for (const auto& [value, count] : bins) {
    const double steps = value / quant.scale();
    const double level =
        std::clamp(std::nearbyint(steps), -128.0 - quant.zero(), 127.0 - quant.zero());
    const double off = std::abs(steps - level);
    const double rounding = std::abs(steps) < kExactSteps ? off * off : 1.0 / 12;
    error += count * (off > 0.5 ? 0.25 + clipping_weight * (off * off - 0.25) : rounding);
  }
  return error * quant.scale() * quant.scale();
}

// Kullback-Leibler, from the clipped distribution to the one that 256 levels give without the
// outliers, on eight cells a level.
double divergence(const std::vector<Histogram::Bin>& bins, Range range) {
  constexpr int kCellsPerLevel = 8;
  constexpr int kCells = 256 * kCellsPerLevel;
  std::vector<double> clipped(kCells);
  std::vector<double> inside(kCells / kCellsPerLevel);
  double total = 0;
  for (const auto& [value, count] : bins) {
    if (value == 0) continue;  // always exact, and after a ReLU it would drown the rest
    const auto cell = static_cast<int>(
        std::clamp<float>((value - range.low) / (range.high - range.low) * kCells, 0, kCells - 1));
    clipped[cell] += count;
    total += count;
    if (value >= range.low && value <= range.high) inside[cell / kCellsPerLevel] += count;
  }
  double sum = 0;
  for (auto level = clipped.begin(); level != clipped.end(); level += kCellsPerLevel) {
    const auto used = static_cast<double>(
        std::count_if(level, level + kCellsPerLevel, [](double count) { return count > 0; }));
    const double spread =
        std::max(inside[(level - clipped.begin()) / kCellsPerLevel], 1e-3) / std::max(used, 1.0);
    for (const double count : std::span(level, kCellsPerLevel))
      sum += count > 0 ? count * std::log(count / spread) : 0;
  }
  return sum / std::max(total, 1.0);
}

Range without_outliers(const std::vector<Histogram::Bin>& bins) {
  constexpr double kLeftOut = 1e-5;
  double total = 0;
  for (const Histogram::Bin& bin : bins) total += bin.count;
  const auto edge = [&](auto bin) {
    for (double passed = bin->count; passed <= kLeftOut * total; passed += bin->count) ++bin;
    return bin->value;
  };
  return {edge(bins.begin()), edge(bins.rbegin())};
}

Range useful_range(const fb::Function& function) {
  switch (function.kind()) {
    case fb::UnaryKind::Clip:
      return {function.alpha(), function.beta()};
    // Small probabilities are ranked and thresholded, while those near one are all alike.
    case fb::UnaryKind::Sigmoid:
      return {-9, 6};
    case fb::UnaryKind::Tanh:
      return {-4, 4};
    case fb::UnaryKind::Silu:
      return {-9, ir::kInfinity};
    case fb::UnaryKind::HardSwish:
      return {-3, ir::kInfinity};
    case fb::UnaryKind::Gelu:
      return {-4, ir::kInfinity};
    case fb::UnaryKind::HardSigmoid:
      if (function.alpha() > 0)
        return {-function.beta() / function.alpha(), (1 - function.beta()) / function.alpha()};
      return {};
    default:
      return {};
  }
}

}  // namespace

fb::Quant quant_for(Range range) {
  const float low = std::min(range.low, 0.F);
  const float scale = std::max(std::max(range.high, 0.F) / kSteps - low / kSteps, 1e-12F);
  return {scale, static_cast<int32_t>(std::nearbyint(-low / scale)) - 128};
}

Range choose_range(const Histogram& histogram, Range useful, RangeMethod method,
                   double clipping_weight) {
  std::vector<Histogram::Bin> bins = histogram.bins();
  if (bins.empty()) return {0, 0};
  const auto held = [&](float value) { return std::min(std::max(value, useful.low), useful.high); };
  for (Histogram::Bin& bin : bins) bin.value = held(bin.value);
  const Range whole{std::min(held(histogram.lowest()), 0.F),
                    std::max(held(histogram.highest()), 0.F)};
  if (method == RangeMethod::kMinMax || whole.low == whole.high) return whole;
  if (method == RangeMethod::kPercentile) return without_outliers(bins);
  const auto cost = [&](Range range) {
    return method == RangeMethod::kKl ? divergence(bins, range)
                                      : squared_error(bins, range, clipping_weight);
  };
  Range best = whole;
  double least = cost(best);
  for (float Range::*end : {&Range::high, &Range::low, &Range::high}) {
    // A little past the data too, as that can put a level where the values are.
    for (int shrink = method == RangeMethod::kMse ? -15 : 0; shrink < 150; ++shrink) {
      Range tried = best;
      tried.*end = whole.*end * std::pow(0.98F, static_cast<float>(shrink));
      const double error = cost(tried);
      if (error >= least) continue;
      least = error;
      best = tried;
    }
  }
  return best;
}

std::vector<fb::Function> functions_behind(const ir::Graph& graph, ir::ValueId value) {
  std::vector<fb::Function> functions;
  for (std::vector<ir::ValueId> pending{value}; !pending.empty();) {
    const ir::Value& next = graph[pending.back()];
    pending.pop_back();
    if (next.output_uses > 0) functions.emplace_back();
    for (const ir::NodeId id : next.readers) {
      const ir::Node& reader = graph[id];
      if (op_def(reader.op).view != nullptr) {
        pending.push_back(reader.outputs[0]);
        continue;
      }
      const auto* unary = reader.as<fb::UnaryT>();
      functions.push_back(unary != nullptr ? unary->function : fb::Function{});
    }
  }
  return functions;
}

Range useful_range(const ir::Graph& graph, ir::ValueId value) {
  Range all{ir::kInfinity, -ir::kInfinity};
  for (const fb::Function& function : functions_behind(graph, value)) {
    const Range useful = useful_range(function);
    all = {std::min(all.low, useful.low), std::max(all.high, useful.high)};
  }
  return all;
}

}  // namespace knap::quantize
