// Convolutions that the NPU refuses or is slow at, as ones that suit it.
#include "compiler/forms/zone.h"
#include "runtime/ops/conv_driver.h"

namespace knap::forms {
namespace {

constexpr int64_t kLongestShift = 15, kLongestUndilatedSide = 7;

class ConvFitter {
 public:
  ConvFitter(Zone& zone, const Node& conv)
      : zone_(zone),
        graph_(zone.graph),
        conv_(conv),
        op_(*conv.as<fb::ConvT>()),
        x_(conv.inputs[0]),
        shape_(graph_[conv.inputs[1]].shape) {}

  // A depthwise layer computes a group twice as wide as a direct one, however few its channels.
  Replacement as_direct_if_quicker() {
    if (!is_depthwise(op_, shape_) || shape_[0] == 1 || shape_[0] > 2 * zone_.lanes(x_))
      return std::nullopt;
    const Replacement direct = with_merged_groups();
    return direct && zone_.offer(*graph_.producer(*direct)).microseconds <
                         zone_.offer(conv_).microseconds
               ? direct
               : std::nullopt;
  }

  Replacement fitted() {
    if (op_.groups > 1) {
      const Replacement merged = is_depthwise(op_, shape_)
                                     ? Replacement()
                                     : zone_.attempt([&] { return with_merged_groups(); });
      return merged ? merged : with_zeros_between_taps();
    }
    Replacement result;
    if (std::ranges::max(op_.dilations) > 1)
      result = zone_.attempt([&] { return from_shifted_taps(); });
    if (!result) result = zone_.attempt([&] { return with_zeros_between_taps(); });
    if (!result && std::ranges::max(op_.dilations) > 1) {
      shifts_.clear();
      shifts_by_dilating_ = false;
      result = zone_.attempt([&] { return from_shifted_taps(); });
    }
    if (!result) result = zone_.attempt([&] { return from_patches(); });
    return result ? result : in_parts(x_, op_, conv_.inputs[1], conv_.inputs[2]);
  }

 private:
  bool is_int8() const { return graph_[x_].type == Type::I8; }

  ValueId layer(ValueId x, const fb::ConvT& op, ValueId weights, ValueId bias) {
    graph_.set_sum_units(weights, graph_[conv_.inputs[1]].sum_units);
    const ValueId result = graph_.add(op, {x, weights, bias});
    graph_.set_quant(result, graph_[conv_.outputs[0]].quant);
    return result;
  }

  // The value holds each of the input's channels `repeats` times, and then all of that again.
  ValueId with_input_scales(ValueId value, int64_t repeats) {
    const ir::Quant given = graph_[x_].quant;
    ir::Quant quant;
    for (int64_t c = 0; given.scales.size() > 1 && c < graph_[value].shape[1]; ++c) {
      quant.scales.push_back(given.scale(c / repeats % shape_[1]));
      quant.zeros.push_back(given.zero(c / repeats % shape_[1]));
    }
    graph_.set_quant(value, quant.empty() ? given : quant);
    return value;
  }

  // Neighbours join, with zeros between their weights, until each group starts on a block.
  Replacement with_merged_groups() {
    const int64_t lanes = zone_.lanes(x_), outputs = shape_[0] / op_.groups;
    int64_t merged = 1;
    while (merged < op_.groups && (op_.groups % merged != 0 || merged * shape_[1] % lanes != 0 ||
                                   merged * outputs % (2 * lanes) != 0))
      ++merged;
    if (merged * shape_.count() > kMaxElements / 16) return std::nullopt;
    const ValueId by_group = ir::reshape(
        graph_, conv_.inputs[1], {op_.groups / merged, merged, outputs, 1, shape_.count(1, 4)});
    std::vector<ValueId> rows;
    for (int64_t group = 0; group < merged; ++group) {
      std::vector<int32_t> places(merged, -1);
      places[group] = 0;
      rows.push_back(ir::remap(graph_, ir::slice_axis(graph_, by_group, 1, group, 1),
                               {{}, {}, {}, places, {}}));
    }
    const ValueId weights = ir::reshape(graph_, ir::concat(graph_, rows, 1),
                                        {shape_[0], merged * shape_[1], shape_[2], shape_[3]});
    fb::ConvT op = op_;
    op.groups /= merged;
    return graph_[weights].is_constant() ? Replacement(layer(x_, op, weights, conv_.inputs[2]))
                                         : std::nullopt;
  }

  Replacement with_zeros_between_taps() {
    std::vector<std::vector<int32_t>> places(4);
    for (int axis = 2; axis < 4; ++axis) {
      const int64_t dilation = op_.dilations[axis - 2], side = (shape_[axis] - 1) * dilation + 1;
      if (side > kLongestUndilatedSide || std::ranges::max(op_.dilations) == 1) return std::nullopt;
      for (int64_t at = 0; at < side; ++at)
        places[axis].push_back(at % dilation == 0 ? static_cast<int32_t>(at / dilation) : -1);
    }
    fb::ConvT op = op_;
    op.dilations = {1, 1};
    const ValueId weights = ir::remap(graph_, conv_.inputs[1], places);
    return graph_[weights].is_constant() ? Replacement(layer(x_, op, weights, conv_.inputs[2]))
                                         : std::nullopt;
  }

  // Windows that do not overlap are gathered into channels, which the CPU does.
  Replacement from_patches() {
    const Shape in = graph_[x_].shape, out = graph_[conv_.outputs[0]].shape;
    if (Shape(op_.strides) != shape_.part(2, 4) || std::ranges::max(op_.pads) > 0 ||
        std::ranges::max(op_.dilations) > 1 || shape_.count(2, 4) == 1)
      return std::nullopt;
    ValueId x = ir::slice(graph_, x_, {0, 0, 0, 0}, {1, 1, 1, 1},
                          {in[0], in[1], out[2] * shape_[2], out[3] * shape_[3]});
    x = ir::reshape(graph_, x, {in[0], in[1], out[2], shape_[2], out[3], shape_[3]});
    // With the channels last, whole rows of a patch move together.
    x = ir::reshape(graph_, ir::transpose(graph_, x, {0, 2, 4, 1, 3, 5}),
                    {in[0], out[2], out[3], shape_.count(1, 4)});
    x = with_input_scales(ir::transpose(graph_, x, {0, 3, 1, 2}), shape_.count(2, 4));
    return pointwise(x, conv_.inputs[1], conv_.inputs[2]);
  }

  Replacement pointwise(ValueId x, ValueId weights, ValueId bias) {
    fb::ConvT op = op_;
    op.strides = op.dilations = {1, 1};
    op.pads = {0, 0, 0, 0};
    weights = ir::reshape(graph_, weights, {shape_[0], graph_[x].shape[1], 1, 1});
    // A deep FP16 layer that barely fits would stream its weights for every few pixels.
    return is_int8() || graph_[x].shape[1] <= 2 * kComfortableDepth
               ? layer(x, op, weights, bias)
               : in_parts(x, op, weights, bias);
  }

  // out[i] = in[i + distance], with padding beyond the ends.
  ValueId shifted(ValueId x, int axis, int64_t distance) {
    if (distance == 0) return x;
    if (shifts_.contains({x, axis, distance})) return shifts_[{x, axis, distance}];
    const int64_t longest = shifts_by_dilating_ ? kLongestShift : kLongestUndilatedSide - 1;
    const int64_t step = distance / ceil_div(std::abs(distance), longest);
    const int64_t channels = graph_[x].shape[1],
                  taps = shifts_by_dilating_ ? 2 : std::abs(step) + 1;
    fb::ConvT op = ir::plain_conv(channels);
    op.pads[step < 0 ? axis : axis + 2] = std::abs(step);
    op.dilations[axis] = std::abs(step) / (taps - 1);
    std::vector<float> weights(taps * channels);
    for (int64_t c = 0; c < channels; ++c) weights[taps * c + (step < 0 ? 0 : taps - 1)] = 1;
    const ValueId result =
        ir::linear_layer(graph_, shifted(x, axis, distance - step), op,
                         {{channels, 1, axis == 0 ? taps : 1, axis == 0 ? 1 : taps},
                          weights,
                          std::vector<float>(channels)},
                         graph_[x].quant);
    return shifts_[{x, axis, distance}] = result;
  }

  // A copy of the input for each tap that ever meets it, and one layer over all copies.
  Replacement from_shifted_taps() {
    const Shape in = graph_[x_].shape;
    if (in.part(2, 4) != graph_[conv_.outputs[0]].shape.part(2, 4) ||
        std::ranges::max(op_.strides) > 1 || shape_.count(2, 4) > 49 ||
        (is_int8() && graph_[x_].quant.empty()))
      return std::nullopt;
    std::vector<ValueId> copies;
    std::vector<int32_t> taps;
    for (int32_t tap = 0; tap < shape_.count(2, 4); ++tap) {
      const int64_t down = tap / shape_[3] * op_.dilations[0] - op_.pads[0];
      const int64_t right = tap % shape_[3] * op_.dilations[1] - op_.pads[1];
      if (std::abs(down) >= in[2] || std::abs(right) >= in[3]) continue;
      copies.push_back(shifted(shifted(x_, 0, down), 1, right));
      taps.push_back(tap);
    }
    if (taps.empty()) return std::nullopt;
    const ValueId by_tap =
        ir::reshape(graph_, conv_.inputs[1], {shape_[0], shape_[1], shape_.count(2, 4)});
    const ValueId joined = with_input_scales(ir::concat(graph_, copies, 1), 1);
    return pointwise(joined,
                     ir::transpose(graph_, ir::remap(graph_, by_tap, {{}, {}, taps}), {0, 2, 1}),
                     is_int8() ? bias_without_other_taps(taps) : conv_.inputs[2]);
  }

  // They read only padding.
  ValueId bias_without_other_taps(const std::vector<int32_t>& kept) {
    const std::span<const int32_t> given = graph_[conv_.inputs[2]].elements<int32_t>();
    const std::span<const int8_t> weights = graph_[conv_.inputs[1]].elements<int8_t>();
    std::vector<int32_t> bias(given.begin(), given.end());
    for (int64_t i = 0; i < std::ssize(weights); ++i) {
      if (!std::ranges::binary_search(kept, i % shape_.count(2, 4)))
        bias[i / shape_.count(1, 4)] += weights[i] * op_.pad_value;
    }
    return ir::constant(graph_, bias);
  }

  // In FP16, a sum of layers over ranges of the input's channels.
  Replacement in_parts(ValueId x, fb::ConvT op, ValueId weights, ValueId bias) {
    constexpr int64_t kSlice = 32, kMostParts = 64;
    if (is_int8()) return std::nullopt;
    const Shape shape = graph_[weights].shape;
    const fb::Function activation = std::exchange(op.activation, {});
    for (int64_t parts = std::max<int64_t>(ceil_div(shape.count(1, 4), kComfortableDepth), 2);
         parts <= kMostParts && parts * kSlice <= 2 * shape[1]; parts *= 2) {
      const int64_t size = round_up(ceil_div(shape[1], parts), kSlice);
      const Replacement sum = zone_.attempt([&] {
        Replacement total;
        for (int64_t first = 0; first < shape[1]; first += size) {
          const int64_t count = std::min(size, shape[1] - first);
          const ValueId part = graph_.add(op, {ir::slice_axis(graph_, x, 1, first, count),
                                               ir::slice_axis(graph_, weights, 1, first, count),
                                               total ? ir::zero_bias(graph_, shape[0]) : bias});
          total = total ? ir::binary(graph_, fb::BinaryKind::Add, *total, part) : part;
        }
        return total;
      });
      if (!sum) continue;
      return activation.kind() == fb::UnaryKind::Identity
                 ? *sum
                 : graph_.add(fb::UnaryT{.function = activation}, {*sum});
    }
    return std::nullopt;
  }

  static constexpr int64_t kComfortableDepth = 2048;

  Zone& zone_;
  Graph& graph_;
  const Node& conv_;
  const fb::ConvT& op_;
  ValueId x_;
  Shape shape_;  // of the weights
  std::map<std::tuple<ValueId, int, int64_t>, ValueId> shifts_;
  bool shifts_by_dilating_ = true;
};

}  // namespace

void fit_convolutions(const Request& request) {
  Zone zone(request);
  zone.rewrite([&](const Node& node) -> Replacement {
    if (node.as<fb::ConvT>() == nullptr || zone.graph[node.inputs[0]].shape.count() == 0 ||
        !(zone.graph[node.outputs[0]].type == Type::I8 || zone.wishes.include(node)) ||
        sums_integers(zone.graph, node))
      return std::nullopt;
    if (zone.offer(node).is_for_npu()) return ConvFitter(zone, node).as_direct_if_quicker();
    // Its parts have other channels than those that were measured.
    const partition::LayerKey key = partition::layer_key(zone.graph, node);
    const Replacement result = ConvFitter(zone, node).fitted();
    if (result && node.as<fb::ConvT>()->groups == 1) zone.wishes.measured.erase(key);
    return result;
  });
}

}  // namespace knap::forms
