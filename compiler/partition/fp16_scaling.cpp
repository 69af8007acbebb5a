#include "compiler/partition/fp16_scaling.h"

#include <cmath>

#include "compiler/passes/match.h"
#include "runtime/core/half.h"

namespace knap::partition {
namespace {

using namespace passes;

using Exponents = std::vector<int>;

// A tensor whose largest channel is of a size between these has room for estimates that miss.
constexpr double kLeastTensorSize = 0x1p-7, kMostTensorSize = 0x1p12;
constexpr double kLeastChannelSize = 0x1p-11;
constexpr double kMiddleSize = 8;

template <class Number>
bool is_zero(const std::vector<Number>& numbers) {
  return std::ranges::count(numbers, Number{0}) == std::ssize(numbers);
}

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

  std::optional<HalfScaling> run(const HalfForm* given) {
    const auto is_finite = [](float weight) { return std::isfinite(weight); };
    if (sizes_.evidence == LayerSizes::Evidence::kAmbiguous ||
        !std::ranges::all_of(graph_[conv_.inputs[1]].elements<float>(), is_finite))
      return std::nullopt;
    scaling_.keeps_bias = !bias_swamps_products();
    input_ = given != nullptr ? given->exponents
                              : exponents_for(sizes_.input, sizes_.input_counts_from,
                                              [](size_t) { return kLeastChannelSize; });
    input_.resize(sizes_.input.size());
    scale_output();
    if (sizes_.evidence != LayerSizes::Evidence::kSamples) keep_tiny_weights();
    if (std::ranges::max(scaled_columns()) > kLargestHalf) return std::nullopt;
    scaling_.inputs.resize(conv_.inputs.size());
    scaling_.inputs[0] = HalfForm::of(input_);
    scaling_.output = HalfForm::of(output_);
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
      const double size = std::ldexp(sizes_.input[in], input_[in]);
      if (largest > 0) squares[out] += taps * size * size;
    });
    const auto least = [&](size_t k) {
      return std::max(kLeastChannelSize, kSmallestNormalHalf * std::sqrt(squares[k]) / 4);
    };
    const fb::Function& activation = conv_.as<fb::ConvT>()->activation;
    output_ = exponents_for(scaling_.keeps_bias ? sizes_.sums : sizes_.products,
                            sizes_.sums_count_from, least);
    const bool is_relu = activation.kind() == fb::UnaryKind::Clip && activation.alpha() == 0 &&
                         std::isinf(activation.beta());
    const bool commutes = is_relu || activation.kind() == fb::UnaryKind::Identity ||
                          activation.kind() == fb::UnaryKind::LeakyRelu;
    scaling_.keeps_activation = scaling_.keeps_bias && (commutes || is_zero(output_));
  }

  // For each input channel, its largest weight as the layer would hold it.
  std::vector<double> scaled_columns() const {
    std::vector<double> gains, columns(sizes_.input.size());
    for (const int exponent : output_) gains.push_back(std::ldexp(1., exponent));
    for_filter_slices(graph_, conv_, [&](int64_t out, int64_t in, double largest) {
      columns[in] = std::max(columns[in], largest * gains[out]);
    });
    for (size_t c = 0; c < columns.size(); ++c) columns[c] = std::ldexp(columns[c], -input_[c]);
    return columns;
  }

  // Weights that look negligible may be meant for a huge input. Shrinking the input in their place
  // is right either way.
  void keep_tiny_weights() {
    const std::vector<double> columns = scaled_columns();
    const double largest = std::ranges::max(columns);
    // In an ordinary layer, a few tiny columns have only decayed.
    const bool is_ordinary = is_zero(input_) && is_zero(output_);
    const bool goes_by_column = sizes_.evidence == LayerSizes::Evidence::kNone || !is_ordinary;
    for (size_t c = 0; c < columns.size(); ++c) {
      const double weight = goes_by_column ? columns[c] : largest;
      if (weight > 0 && weight < (is_ordinary ? kSmallestNormalHalf : kLeastChannelSize))
        input_[c] = std::max(input_[c] - exponent_towards(weight, 0x1p-6), -126);
    }
  }

  const Graph& graph_;
  const Node& conv_;
  const LayerSizes& sizes_;
  Exponents input_, output_;
  HalfScaling scaling_;
};

}  // namespace

HalfForm HalfForm::of(std::vector<int> exponents, std::vector<float> zeros) {
  if (is_zero(exponents)) exponents.clear();
  if (is_zero(zeros)) zeros.clear();
  return {std::move(exponents), std::move(zeros)};
}

std::optional<HalfScaling> scale_layer(const Graph& graph, const Node& conv,
                                       const LayerSizes& sizes, const HalfForm* given) {
  const auto scaling = given != nullptr ? LayerScaler(graph, conv, sizes).run(given) : std::nullopt;
  return scaling ? scaling : LayerScaler(graph, conv, sizes).run(nullptr);
}

std::pair<ValueId, ValueId> scaled_parameters(Graph& graph, const Node& conv,
                                              const HalfScaling& scaling) {
  const HalfForm& input = scaling.inputs[0];
  const Shape& shape = graph[conv.inputs[1]].shape;
  const int64_t taps = shape.count(2, 4);
  ValueId weights = conv.inputs[1];
  if (!scaling.is_unscaled()) {
    std::vector<float> filters = ir::floats_of(graph, weights);
    auto weight = filters.begin();
    for_filter_slices(graph, conv, [&](int64_t out, int64_t in, double) {
      for (int64_t tap = 0; tap < taps; ++tap, ++weight)
        *weight = std::ldexp(*weight, scaling.output.exponent(out) - input.exponent(in));
    });
    weights = ir::constant(graph, shape, filters);
  }
  weights = ir::cast(graph, weights, Type::F16);

  std::vector<double> bias;
  const bool adds_first = conv.as<fb::ConvT>()->residual == fb::Residual::BeforeActivation;
  for (int64_t k = 0; k < shape[0]; ++k) {
    const double real = scaling.keeps_bias ? graph[conv.inputs[2]].elements<float>()[k] : 0;
    bias.push_back(std::ldexp(real, scaling.output.exponent(k)) -
                   (adds_first ? scaling.inputs[3].zero(k) : 0));
  }
  // With the weights as they are rounded, the input's zeros cancel exactly.
  if (!input.zeros.empty()) {
    const uint16_t* weight = graph[weights].elements<uint16_t>().data();
    for_filter_slices(graph, conv, [&](int64_t out, int64_t in, double) {
      for (int64_t tap = 0; tap < taps; ++tap)
        bias[out] -= half_to_float(*weight++) * input.zero(in);
    });
  }
  return {weights, ir::constant(graph, std::vector<float>(bias.begin(), bias.end()))};
}

}  // namespace knap::partition
