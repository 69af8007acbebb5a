#include "compiler/partition/value_sizes.h"

#include <cmath>

#include "compiler/passes/match.h"

namespace knap::partition {
namespace {

using namespace passes;

using Sizes = std::vector<double>;

constexpr double kPeakOverSize = 4;
constexpr double kLargestSize = 1e36;
// No layer has more channels, and a list is kept for each value.
constexpr int64_t kMaxChannels = 1 << 16;

struct Estimate {
  Sizes channels{1};  // one for all, or one for each
  // Nothing is known of how the channels compare.
  bool is_guess = true;

  double operator[](int64_t channel) const { return channels[channels.size() == 1 ? 0 : channel]; }
};

double root_mean_square(const Sizes& sizes) {
  double squares = 0;
  for (const double size : sizes) squares += size * size;
  return std::sqrt(squares / static_cast<double>(sizes.size()));
}

// Errs on the small side, since a run is sure to notice an overflow.
Estimate merged(const Estimate& estimate) {
  double smallest = kLargestSize, largest = 0;
  for (const double size : estimate.channels) {
    if (size > 0) smallest = std::min(smallest, size);
    largest = std::max(largest, size);
  }
  return {{std::min(std::max(1., smallest), largest)}};
}

// Such a function's result is about as large as at its input's size, and it magnifies no error.
bool is_gentle(const fb::Function& function) {
  using enum fb::UnaryKind;
  constexpr std::array kOthers{Affine, Neg, Abs, Softplus, Elu, Mish, GeluTanh};
  return function.kind() < Exp || std::ranges::count(kOthers, function.kind()) > 0;
}

double steepness(const fb::Function& function) {
  return function.kind() == fb::UnaryKind::Affine ? std::abs(function.alpha()) : 1;
}

Estimate through(const fb::Function& function, Estimate estimate) {
  if (!is_gentle(function)) return {};
  std::vector<float> ends;
  for (const double size : estimate.channels)
    ends.insert(ends.end(), {static_cast<float>(size), static_cast<float>(-size)});
  ends = ir::evaluate(function, std::move(ends));
  for (size_t c = 0; c < estimate.channels.size(); ++c) {
    estimate.channels[c] =
        std::fmin(std::max(std::abs(ends[2 * c]), std::abs(ends[2 * c + 1])), kLargestSize);
  }
  return estimate;
}

// Calls `visit(out, in, weights)` with each filter's weights for one input channel.
template <class Visit>
void for_taps(const Graph& graph, const Node& conv, const Visit& visit) {
  const ir::Value& weights = graph[conv.inputs[1]];
  const int64_t filters = weights.shape[0], group_in = weights.shape[1];
  const int64_t group_out = filters / conv.as<fb::ConvT>()->groups;
  const int64_t taps = weights.shape.count(2, 4);
  const std::span<const float> all = weights.elements<float>();
  for (int64_t out = 0; out < filters; ++out) {
    for (int64_t c = 0; c < group_in; ++c)
      visit(out, out / group_out * group_in + c, all.subspan((out * group_in + c) * taps, taps));
  }
}

double squares_of(std::span<const float> values) {
  double squares = 0;
  for (const double value : values) squares += std::isfinite(value) ? value * value : 0;
  return squares;
}

class SizeEstimator {
 public:
  SizeEstimator(const Graph& graph, const MeasuredPeaks& measured)
      : graph_(graph), measured_(measured) {}

  std::map<ValueId, LayerSizes> run() {
    const std::vector<ir::NodeId> order = graph_.order();
    for (const ir::NodeId id : order) {
      const Node& node = graph_[id];
      if (graph_[node.outputs[0]].type == Type::F32) estimates_[node.outputs[0]] = forward(node);
    }
    for (const ir::Port& port : graph_.outputs()) thresholds_[port.value] = {0};
    for (auto id = order.rbegin(); id != order.rend(); ++id) backward(graph_[*id]);
    return std::move(layers_);
  }

 private:
  int64_t channels_of(ValueId value) const {
    const Shape& shape = graph_[value].shape;
    return shape.rank() == 4 && shape[1] > 0 && shape[1] <= kMaxChannels ? shape[1] : 1;
  }

  const Estimate& estimate_of(ValueId id) {
    const auto [entry, is_new] = estimates_.try_emplace(id);
    const ir::Value& value = graph_[id];
    if (is_new && value.is_constant() && value.type == Type::F32 && value.shape.count() > 0) {
      // The axis that meets the channels of a tensor with four.
      const int axis = value.shape.rank() - 3;
      const int64_t channels =
          (axis == 0 || axis == 1) && value.shape[axis] <= kMaxChannels ? value.shape[axis] : 1;
      const int64_t run = value.shape.count(channels > 1 ? axis + 1 : 0, value.shape.rank());
      entry->second = {{}, false};
      for (int64_t c = 0; c < channels; ++c) {
        entry->second.channels.push_back(std::sqrt(
            squares_of(value.elements<float>().subspan(c * run, run)) / static_cast<double>(run)));
      }
    }
    return entry->second;
  }

  // For an operand that has the result's channels, or that they share.
  Estimate operand(const Node& node, size_t index) {
    const Estimate& estimate = estimate_of(node.inputs[index]);
    const auto count = std::ssize(estimate.channels);
    return count == 1 || count == channels_of(node.outputs[0]) ? estimate : merged(estimate);
  }

  // For an operator that moves, picks or averages values within their channels: the channel of
  // the result that each channel of this input ends in, or -1 for none.
  std::optional<std::vector<int64_t>> destinations(const Node& node, size_t index) const {
    const auto is_listed = [&](ValueId id) {
      return graph_[id].shape.rank() == 4 && graph_[id].shape[1] == channels_of(id);
    };
    if (!is_listed(node.inputs[index]) || !is_listed(node.outputs[0])) return std::nullopt;
    const int64_t in = channels_of(node.inputs[index]), out = channels_of(node.outputs[0]);
    std::vector<int64_t> to(in, -1);
    if (const auto* slice = node.as<fb::SliceT>()) {
      for (int64_t c = 0; c < out; ++c) to[slice->starts[1] + c * slice->steps[1]] = c;
      return to;
    }
    if (const auto* shuffle = node.as<fb::DepthToSpaceT>()) {
      const int64_t group = in / (shuffle->rows * shuffle->columns);
      for (int64_t c = 0; c < in; ++c) to[c] = c % group < out ? c % group : -1;
      return to;
    }
    int64_t first = 0;
    if (const auto* concat = node.as<fb::ConcatT>()) {
      for (size_t i = 0; concat->axis == 1 && i < index; ++i)
        first += graph_[node.inputs[i]].shape[1];
    } else if (in != out || !keeps_channels(node)) {
      return std::nullopt;
    }
    for (int64_t c = 0; c < in; ++c) to[c] = first + c;
    return to;
  }

  static bool keeps_channels(const Node& node) {
    if (const auto* remap = node.as<fb::RemapT>()) return remap->axes[1]->source.empty();
    if (const auto* mix = node.as<fb::InterpolateT>()) return mix->axis != 1;
    if (const auto* transpose = node.as<fb::TransposeT>()) return transpose->order[1] == 1;
    return node.as<fb::PoolT>() != nullptr;
  }

  static bool only_moves(const Node& node) {
    using enum fb::Op;
    constexpr std::array kKinds{Concat, Remap, Interpolate, Pool, DepthToSpace};
    return op_def(node.op).view != nullptr || std::ranges::count(kKinds, node.op.type) > 0;
  }

  Estimate forward(const Node& node) {
    if (node.as<fb::ConvT>() != nullptr) return convolution(node);
    if (const auto* unary = node.as<fb::UnaryT>())
      return through(unary->function, operand(node, 0));
    if (const auto* binary = node.as<fb::BinaryT>()) return arithmetic(node, binary->kind);
    if (const auto* dequantize = node.as<fb::DequantizeT>())
      return {{256 / kPeakOverSize * dequantize->quant.scale()}, false};
    if (node.as<fb::CastT>() != nullptr && graph_[node.inputs[0]].type == Type::U8)
      return {{256 / kPeakOverSize}};
    if (const auto* lookup = node.as<fb::LookupT>())
      return {{std::sqrt(squares_of(lookup->floats) / 256)}, false};
    if (const auto* image = node.as<fb::ImageT>())
      return {{128. / std::abs(image->deviation.at(0))}, false};
    return only_moves(node) ? moved(node) : Estimate{};
  }

  Estimate moved(const Node& node) {
    Estimate result{Sizes(channels_of(node.outputs[0]), 0.), false};
    for (size_t i = 0; i < node.inputs.size(); ++i) {
      const auto to = destinations(node, i);
      const Estimate& whole = estimate_of(node.inputs[i]);
      const Estimate part = to ? whole : merged(whole);
      result.is_guess |= part.is_guess;
      for (int64_t c = 0; to && c < std::ssize(*to); ++c) {
        if ((*to)[c] >= 0) result.channels[(*to)[c]] = std::max(result.channels[(*to)[c]], part[c]);
      }
      if (to) continue;
      for (double& size : result.channels) size = std::max(size, part[0]);
    }
    return result;
  }

  bool is_linear(const Node& node, fb::BinaryKind kind) const {
    using enum fb::BinaryKind;
    return kind == Add || kind == Sub || kind == Mul || kind == Prelu ||
           (kind == Div && graph_[node.inputs[1]].is_constant());
  }

  // What the operator multiplies one operand by, given the other's size.
  static double gain_of(fb::BinaryKind kind, double other) {
    if (kind == fb::BinaryKind::Div) return 1 / std::max(other, 1 / kLargestSize);
    return kind == fb::BinaryKind::Mul ? other : 1;
  }

  Estimate arithmetic(const Node& node, fb::BinaryKind kind) {
    if (!is_linear(node, kind)) return {};
    const Estimate a = operand(node, 0), b = operand(node, 1);
    const bool adds = kind == fb::BinaryKind::Add || kind == fb::BinaryKind::Sub;
    Estimate result{Sizes(channels_of(node.outputs[0])), a.is_guess || b.is_guess};
    for (int64_t c = 0; c < std::ssize(result.channels); ++c) {
      result.channels[c] =
          std::min(adds ? std::max(a[c], b[c]) : a[c] * gain_of(kind, b[c]), kLargestSize);
    }
    return result;
  }

  bool has_some_huge_columns(const Node& conv) const {
    Sizes columns(graph_[conv.inputs[0]].shape[1]);
    for_filter_slices(graph_, conv, [&](int64_t, int64_t in, double largest) {
      columns[in] = std::max(columns[in], largest);
    });
    const double largest = std::ranges::max(columns);
    return largest > 0x1p10 && std::ranges::any_of(columns, [&](double column) {
             return column > 0 && column < largest * 0x1p-12;
           });
  }

  Estimate convolution(const Node& node) {
    using enum LayerSizes::Evidence;
    const Estimate& source = estimate_of(node.inputs[0]);
    const auto peaks = measured_.find(layer_key(graph_, node));
    const bool is_measured = peaks != measured_.end();
    LayerSizes& layer = layers_[node.outputs[0]];
    layer.evidence = is_measured ? kSamples : (source.is_guess ? kNone : kWeights);
    for (int64_t c = 0; c < graph_[node.inputs[0]].shape[1]; ++c)
      layer.input.push_back(is_measured ? peaks->second.input[c] / kPeakOverSize : source[c]);
    const std::span<const float> bias = graph_[node.inputs[2]].elements<float>();
    layer.products.resize(bias.size());
    for_taps(graph_, node, [&](int64_t out, int64_t in, std::span<const float> weights) {
      layer.products[out] += squares_of(weights) * layer.input[in] * layer.input[in];
    });
    for (size_t k = 0; k < bias.size(); ++k) {
      layer.products[k] = std::min(std::sqrt(layer.products[k]), kLargestSize);
      layer.sums.push_back(
          is_measured ? peaks->second.sums[k] / kPeakOverSize
                      : std::max(layer.products[k], std::sqrt(squares_of(bias.subspan(k, 1)))));
    }
    for (size_t k = 0; node.inputs.size() > 3 && k < bias.size(); ++k)
      layer.sums[k] = std::max(layer.sums[k], operand(node, 3)[static_cast<int64_t>(k)]);
    if (layer.evidence == kNone && has_some_huge_columns(node)) {
      layer.evidence = kAmbiguous;
      return {};
    }
    const fb::ConvT& op = *node.as<fb::ConvT>();
    Sizes passed = layer.sums;
    const bool rectifies =
        op.activation.kind() == fb::UnaryKind::Clip && op.activation.alpha() == 0;
    for (size_t k = 0; rectifies && k < bias.size(); ++k) {
      if (bias[k] < 0 && node.inputs.size() == 3)
        passed[k] = std::min(passed[k], layer.products[k]);
    }
    const Estimate sums{is_measured ? passed : steadied(passed, layer.input),
                        layer.evidence == kNone && op.groups > 1};
    Estimate result = through(op.activation, sums);
    for (double& size : result.channels)
      size = std::max<double>(size * op.result_gain, std::abs(op.result_offset));
    return std::ssize(result.channels) > kMaxChannels ? merged(result) : result;
  }

  // Trained layers keep the size of their values, which an estimate from the weights misses by a
  // small factor each time. So an ordinary gain is taken for none, or the misses would multiply.
  static Sizes steadied(Sizes sizes, const Sizes& input) {
    const double in = root_mean_square(input), out = root_mean_square(sizes);
    if (out <= in / 64 || out >= in * 64) return sizes;
    for (double& size : sizes) size *= (in > 0x1p-8 && in < 0x1p8 ? 1 : in) / out;
    return sizes;
  }

  double threshold_of(ValueId value, int64_t channel) const {
    const auto entry = thresholds_.find(value);
    if (entry == thresholds_.end()) return 0;
    return entry->second[entry->second.size() == 1 ? 0 : channel];
  }

  // A value counts from the least size at which any of its readers notices it.
  void lower_thresholds(ValueId value, FunctionRef<double(int64_t channel)> threshold) {
    const int64_t channels = channels_of(value);
    Sizes& sizes = thresholds_.try_emplace(value, channels, kLargestSize).first->second;
    for (int64_t c = 0; c < std::ssize(sizes); ++c) sizes[c] = std::fmin(sizes[c], threshold(c));
  }

  void note_ambiguous(ValueId value) {
    if (estimate_of(value).is_guess) ambiguous_.insert(value);
  }

  void backward(const Node& node) {
    const ValueId output = node.outputs[0];
    const bool is_float = graph_[output].type == Type::F32;
    if (is_float && node.as<fb::ConvT>() != nullptr) return backward_convolution(node);
    const auto noticed = [&](int64_t c) {
      return std::max(estimate_of(output)[c], threshold_of(output, c));
    };
    const auto* unary = node.as<fb::UnaryT>();
    const auto* binary = node.as<fb::BinaryT>();
    for (size_t i = 0; i < node.inputs.size(); ++i) {
      const ValueId input = node.inputs[i];
      if (graph_[input].is_constant() || graph_[input].type != Type::F32) continue;
      if (ambiguous_.contains(output)) note_ambiguous(input);
      const bool is_aligned = is_float && channels_of(input) == channels_of(output);
      if (const auto* quantize = node.as<fb::QuantizeT>()) {
        lower_thresholds(input, [&](int64_t) { return quantize->quant.scale(); });
      } else if (unary != nullptr && is_gentle(unary->function)) {
        lower_thresholds(input, [&](int64_t c) { return noticed(c) / steepness(unary->function); });
      } else if (binary != nullptr && is_aligned && is_linear(node, binary->kind)) {
        const Estimate other = operand(node, 1 - i);
        lower_thresholds(input,
                         [&](int64_t c) { return noticed(c) / gain_of(binary->kind, other[c]); });
      } else if (const auto to = destinations(node, i)) {
        lower_thresholds(
            input, [&](int64_t c) { return (*to)[c] < 0 ? kLargestSize : noticed((*to)[c]); });
      } else {
        lower_thresholds(input, [](int64_t) { return 0.; });
      }
    }
  }

  void backward_convolution(const Node& node) {
    LayerSizes& layer = layers_.at(node.outputs[0]);
    const fb::Function& activation = node.as<fb::ConvT>()->activation;
    if (ambiguous_.contains(node.outputs[0])) layer.evidence = LayerSizes::Evidence::kAmbiguous;
    if (layer.evidence == LayerSizes::Evidence::kAmbiguous) note_ambiguous(node.inputs[0]);
    const double gain = steepness(activation) * node.as<fb::ConvT>()->result_gain;
    for (int64_t k = 0; k < std::ssize(layer.sums); ++k) {
      layer.sums_count_from.push_back(
          is_gentle(activation) ? std::fmin(threshold_of(node.outputs[0], k) / gain, kLargestSize)
                                : 0);
    }
    if (node.inputs.size() > 3) {
      lower_thresholds(node.inputs[3], [&](int64_t k) {
        return std::max(layer.sums[k], layer.sums_count_from[k]);
      });
    }
    layer.input_counts_from.assign(layer.input.size(), kLargestSize);
    for_filter_slices(graph_, node, [&](int64_t out, int64_t in, double largest) {
      double& from = layer.input_counts_from[in];
      if (largest > 0)
        from = std::min(from, std::max(layer.sums[out], layer.sums_count_from[out]) / largest);
    });
    const bool is_listed = channels_of(node.inputs[0]) == std::ssize(layer.input) &&
                           layer.evidence != LayerSizes::Evidence::kAmbiguous;
    lower_thresholds(node.inputs[0],
                     [&](int64_t c) { return is_listed ? layer.input_counts_from[c] : 0; });
  }

  const Graph& graph_;
  const MeasuredPeaks& measured_;
  std::map<ValueId, Estimate> estimates_;
  std::map<ValueId, Sizes> thresholds_;
  std::set<ValueId> ambiguous_;  // some of their channels may be tiny
  std::map<ValueId, LayerSizes> layers_;
};

}  // namespace

LayerKey layer_key(const Graph& graph, const Node& conv) {
  return {conv.origin.name, graph[conv.inputs[0]].shape[1], graph[conv.outputs[0]].shape[1]};
}

std::map<ValueId, LayerSizes> estimate_sizes(const Graph& graph, const MeasuredPeaks& measured) {
  return SizeEstimator(graph, measured).run();
}

void for_filter_slices(const Graph& graph, const Node& conv,
                       FunctionRef<void(int64_t out, int64_t in, double largest)> visit) {
  for_taps(graph, conv, [&](int64_t out, int64_t in, std::span<const float> weights) {
    float largest = 0;
    for (const float weight : weights) largest = std::max(largest, std::abs(weight));
    visit(out, in, largest);
  });
}

}  // namespace knap::partition
