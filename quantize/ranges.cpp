#include "quantize/ranges.h"

#include <cmath>

namespace knap::quantize {
namespace {

constexpr float kSteps = 255;

double squared_error(const std::vector<Histogram::Bin>& bins, Range range) {
  const double step = (range.high - range.low) / kSteps;
  double error = 0;
  for (const auto& [value, count] : bins) {
    const double clipped = value - std::clamp(value, range.low, range.high);
    // Values close to zero round to it, with less than the usual error.
    error += count * (clipped * clipped + std::min<double>(step * step / 12, value * value));
  }
  return error;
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

Range choose_range(const Histogram& histogram, Range useful) {
  std::vector<Histogram::Bin> bins = histogram.bins();
  if (bins.empty()) return {0, 0};
  const auto held = [&](float value) { return std::min(std::max(value, useful.low), useful.high); };
  for (Histogram::Bin& bin : bins) bin.value = held(bin.value);
  const Range whole{std::min(held(histogram.lowest()), 0.F),
                    std::max(held(histogram.highest()), 0.F)};
  Range best = whole;
  double least = squared_error(bins, best);
  for (float Range::*end : {&Range::high, &Range::low, &Range::high}) {
    for (int shrink = 0; shrink < 100; ++shrink) {
      Range tried = best;
      tried.*end = whole.*end * std::pow(0.97F, static_cast<float>(shrink));
      const double error = squared_error(bins, tried);
      if (error >= least) continue;
      least = error;
      best = tried;
    }
  }
  return best;
}

Range useful_range(const ir::Graph& graph, ir::ValueId value) {
  Range all{ir::kInfinity, -ir::kInfinity};
  for (std::vector<ir::ValueId> pending{value}; !pending.empty();) {
    const ir::Value& next = graph[pending.back()];
    pending.pop_back();
    if (next.output_uses > 0) return {};
    for (const ir::NodeId id : next.readers) {
      const ir::Node& reader = graph[id];
      if (op_def(reader.op).view != nullptr) {
        pending.push_back(reader.outputs[0]);
        continue;
      }
      const Range useful = reader.as<fb::UnaryT>() != nullptr
                               ? useful_range(reader.as<fb::UnaryT>()->function)
                               : Range{};
      all = {std::min(all.low, useful.low), std::max(all.high, useful.high)};
    }
  }
  return all;
}

}  // namespace knap::quantize
