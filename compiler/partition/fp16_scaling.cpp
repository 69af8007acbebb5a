#include "compiler/partition/fp16_scaling.h"

#include <cmath>

#include "compiler/passes/match.h"

namespace knap::partition {
namespace {

using namespace passes;

constexpr double kLargestHalf = 65504;
constexpr double kSmallestNormalHalf = 0x1p-14;
// A tensor whose largest channel is of a size between these has room for estimates that miss.
constexpr double kLeastTensorSize = 0x1p-7, kMostTensorSize = 0x1p12;
constexpr double kLeastChannelSize = 0x1p-11;
constexpr double kMiddleSize = 8;

// Held to where the factor and its reciprocal are normal floats.
int exponent_towards(double size, double target) {
  return std::clamp(std::ilogb(target) - std::ilogb(size), -126, 126);
}

// All zero if the tensor fits, and no channel that counts is smaller than `least(channel)`.
// Otherwise each channel moves to the middle of the range, for the most room on both sides.
Exponents exponents_for(const std::vector<double>& sizes, const std::vector<double>& counts_from,
                        FunctionRef<double(size_t channel)> least) {
  const double largest = std::ranges::max(sizes);
  const auto size_of = [&](size_t c) { return std::max(sizes[c], counts_from[c]); };
  bool fits = largest >= kLeastTensorSize && largest <= kMostTensorSize;
  for (size_t c = 0; c < sizes.size(); ++c) fits &= sizes[c] == 0 || size_of(c) >= least(c);
  Exponents exponents(sizes.size());
  for (size_t c = 0; !fits && largest > 0 && c < sizes.size(); ++c) {
    exponents[c] = exponent_towards(sizes[c] > 0 ? std::min(size_of(c), largest) : largest,
                                    std::max(kMiddleSize, 16 * least(c)));
  }
  return exponents;
}

class LayerScaler {
 public:
  LayerScaler(const Graph& graph, const Node& conv, const LayerSizes& sizes)
      : graph_(graph), conv_(conv), sizes_(sizes) {}

  // `given` are the exponents of an input that is FP16 already.
  std::optional<HalfScaling> run(const Exponents* given) {
    const auto is_finite = [](float weight) { return std::isfinite(weight); };
    if (sizes_.evidence == LayerSizes::Evidence::kAmbiguous ||
        !std::ranges::all_of(graph_[conv_.inputs[1]].elements<float>(), is_finite))
      return std::nullopt;
    scaling_.keeps_bias = !bias_swamps_products();
    scaling_.input = given != nullptr ? *given
                                      : exponents_for(sizes_.input, sizes_.input_counts_from,
                                                      [](size_t) { return kLeastChannelSize; });
    scale_output();
    if (sizes_.evidence != LayerSizes::Evidence::kSamples) keep_tiny_weights();
    if (std::ranges::max(scaled_columns()) > kLargestHalf) return std::nullopt;
    return scaling_;
  }

 private:
  bool bias_swamps_products() const {
    const std::span<const float> bias = graph_[conv_.inputs[2]].elements<float>();
    for (size_t k = 0; k < bias.size(); ++k) {
      if (!std::isfinite(bias[k]) || std::abs(bias[k]) > std::max(0x1p11, 64 * sizes_.products[k]))
        return true;
    }
    return false;
  }

  void scale_output() {
    // Subnormal weights are rounded to fixed steps, so their errors grow with the input.
    const auto taps = static_cast<double>(graph_[conv_.inputs[1]].shape.count(2, 4));
    std::vector<double> squares(sizes_.sums.size());
    for_filter_slices(graph_, conv_, [&](int64_t out, int64_t in, double largest) {
      const double size = std::ldexp(sizes_.input[in], scaling_.input[in]);
      if (largest > 0) squares[out] += taps * size * size;
    });
    const auto least = [&](size_t k) {
      return std::max(kLeastChannelSize, kSmallestNormalHalf * std::sqrt(squares[k]) / 4);
    };
    const fb::Function& activation = conv_.as<fb::ConvT>()->activation;
    const bool clips = activation.kind() == fb::UnaryKind::Clip && activation.alpha() == 0;
    scaling_.output = exponents_for(scaling_.keeps_bias ? sizes_.sums : sizes_.products,
                                    sizes_.sums_count_from, least);
    const bool commutes = clips && std::isinf(activation.beta());
    scaling_.keeps_activation = activation.kind() == fb::UnaryKind::Identity ||
                                (scaling_.keeps_bias && (commutes || is_unscaled(scaling_.output)));
  }

  // For each input channel, its largest weight as the layer would hold it.
  std::vector<double> scaled_columns() const {
    std::vector<double> gains, columns(sizes_.input.size());
    for (const int exponent : scaling_.output) gains.push_back(std::ldexp(1., exponent));
    for_filter_slices(graph_, conv_, [&](int64_t out, int64_t in, double largest) {
      columns[in] = std::max(columns[in], largest * gains[out]);
    });
    for (size_t c = 0; c < columns.size(); ++c)
      columns[c] = std::ldexp(columns[c], -scaling_.input[c]);
    return columns;
  }

  // Weights that look negligible may be meant for a huge input. Shrinking the input in their place
  // is right either way.
  void keep_tiny_weights() {
    const std::vector<double> columns = scaled_columns();
    const double largest = std::ranges::max(columns);
    // In an ordinary layer, a few tiny columns have only decayed.
    const bool is_ordinary = scaling_.is_plain();
    const bool goes_by_column = sizes_.evidence == LayerSizes::Evidence::kNone || !is_ordinary;
    for (size_t c = 0; c < columns.size(); ++c) {
      const double weight = goes_by_column ? columns[c] : largest;
      if (weight > 0 && weight < (is_ordinary ? kSmallestNormalHalf : kLeastChannelSize))
        scaling_.input[c] = std::max(scaling_.input[c] - exponent_towards(weight, 0x1p-6), -126);
    }
  }

  const Graph& graph_;
  const Node& conv_;
  const LayerSizes& sizes_;
  HalfScaling scaling_;
};

}  // namespace

HalfScalings choose_fp16_scaling(const Graph& graph, const MeasuredPeaks& measured,
                                 FunctionRef<bool(const Node&)> wanted) {
  HalfScalings scalings;
  std::optional<std::map<ValueId, LayerSizes>> sizes;
  for (const ir::NodeId id : graph.order()) {
    const Node& node = graph[id];
    if (node.as<fb::ConvT>() == nullptr || graph[node.outputs[0]].type != Type::F32 ||
        sums_integers(graph, node) || !wanted(node))
      continue;
    if (!sizes) sizes = estimate_sizes(graph, measured);
    LayerScaler scaler(graph, node, sizes->at(node.outputs[0]));
    std::optional<HalfScaling> scaling;
    const auto before = scalings.find(node.inputs[0]);
    if (before != scalings.end() && before->second.ends_in_halves())
      scaling = scaler.run(&before->second.output);
    if (!scaling) scaling = scaler.run(nullptr);
    if (scaling) scalings[node.outputs[0]] = std::move(*scaling);
  }
  return scalings;
}

std::pair<ValueId, ValueId> scaled_parameters(Graph& graph, const Node& conv,
                                              const HalfScaling& scaling) {
  ValueId weights = conv.inputs[1], bias = conv.inputs[2];
  if (!scaling.is_plain()) {
    const Shape& shape = graph[weights].shape;
    const int64_t taps = shape.count(2, 4);
    std::vector<float> filters = ir::floats_of(graph, weights),
                       offsets = ir::floats_of(graph, bias);
    auto weight = filters.begin();
    for_filter_slices(graph, conv, [&](int64_t out, int64_t in, double) {
      for (int64_t tap = 0; tap < taps; ++tap, ++weight)
        *weight = std::ldexp(*weight, scaling.output[out] - scaling.input[in]);
    });
    for (size_t k = 0; k < offsets.size(); ++k)
      offsets[k] = std::ldexp(offsets[k], scaling.output[k]);
    weights = ir::constant(graph, shape, filters);
    bias = ir::constant(graph, offsets);
  }
  return {ir::cast(graph, weights, Type::F16),
          scaling.keeps_bias ? bias : ir::zero_bias(graph, std::ssize(scaling.output))};
}

}  // namespace knap::partition
