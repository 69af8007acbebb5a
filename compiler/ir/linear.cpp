#include "compiler/ir/linear.h"

#include <cmath>

#include "compiler/ir/builder.h"
#include "compiler/ir/int8_weights.h"

namespace knap::ir {

fb::ConvT plain_conv(int64_t groups) {
  fb::ConvT op;
  op.strides = op.dilations = {1, 1};
  op.pads = {0, 0, 0, 0};
  op.groups = groups;
  return op;
}

ValueId linear_layer(Graph& graph, ValueId x, fb::ConvT op, const Filters& filters,
                     const Quant& to) {
  std::vector<float> bias(filters.bias.begin(), filters.bias.end());
  if (graph[x].type != Type::I8) {
    const std::vector<float> weights(filters.weights.begin(), filters.weights.end());
    return graph.add(op, {x, constant(graph, filters.shape, weights), constant(graph, bias)});
  }
  op.pad_value = static_cast<int8_t>(std::nearbyint(graph[x].quant.zero(0)));
  // Targets round all channels as the first, so the others' differences go into bias and units.
  for (int64_t c = 0; c < std::ssize(bias); ++c) bias[c] += (to.zero(c) - to.zero(0)) * to.scale(c);
  QuantizedWeights rounded =
      quantize_weights(filters.shape, filters.weights, bias, op.groups, graph[x].quant);
  for (int64_t c = 0; c < std::ssize(rounded.units); ++c)
    rounded.units[c] *= to.scale(0) / to.scale(c);
  const ValueId bytes = constant(graph, filters.shape, rounded.weights);
  graph.set_sum_units(bytes, rounded.units);
  const ValueId result = graph.add(op, {x, bytes, constant(graph, rounded.bias)});
  graph.set_quant(result, to);
  return result;
}

ValueId channel_line(Graph& graph, ValueId x, std::span<const float> gains,
                     std::span<const float> offsets, const Quant& to) {
  const int64_t channels = graph[x].shape[1];
  return linear_layer(graph, x, plain_conv(channels), {{channels, 1, 1, 1}, gains, offsets}, to);
}

ValueId identity_layer(Graph& graph, ValueId x) {
  const int64_t channels = graph[x].shape[1];
  return channel_line(graph, x, std::vector<float>(channels, 1), std::vector<float>(channels),
                      graph[x].quant);
}

}  // namespace knap::ir
