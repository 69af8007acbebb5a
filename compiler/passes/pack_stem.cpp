#include "compiler/passes/match.h"

namespace knap::passes {
namespace {

// Weights over 2x2 squares, after `before` zero taps on each spatial axis.
ValueId weights_over_squares(Graph& graph, ValueId weights, const Shape& before) {
  const Shape shape = graph[weights].shape;
  std::vector<std::vector<int32_t>> sources(4);
  for (int axis = 2; axis < 4; ++axis) {
    for (int64_t tap = -before[axis - 2]; tap < shape[axis] || sources[axis].size() % 2 != 0;
         ++tap) {
      sources[axis].push_back(static_cast<int32_t>(tap >= 0 && tap < shape[axis] ? tap : -1));
    }
  }
  const int64_t rows = std::ssize(sources[2]) / 2;
  const int64_t columns = std::ssize(sources[3]) / 2;
  weights = ir::reshape(graph, ir::remap(graph, weights, sources),
                        {shape[0], shape[1], rows, 2, columns, 2});
  return ir::reshape(graph, ir::transpose(graph, weights, {0, 3, 5, 1, 2, 4}),
                     {shape[0], 4 * shape[1], rows, columns});
}

Replacement pack(Graph& graph, const Node& node, bool always) {
  const auto* source = graph.produced_by<fb::ImageT>(node.inputs[0]);
  if (node.as<fb::ConvT>() == nullptr || source == nullptr) return std::nullopt;
  fb::ImageT image = *source;
  fb::ConvT conv = *node.as<fb::ConvT>();
  std::vector<ValueId> inputs = node.inputs;
  // An INT8 convolution pads every channel with one value.
  if (std::ranges::count(image.mean, image.mean[0]) != std::ssize(image.mean))
    std::swap(image.pads, conv.pads);

  const Shape kernel = graph[inputs[1]].shape;
  const Shape before{conv.pads[0] % 2, conv.pads[1] % 2};
  // The tiles multiply four channels at a time.
  const int64_t packed_steps =
      ceil_div(kernel[2] + before[0], 2) * ceil_div(kernel[3] + before[1], 2) * kernel[1];
  const bool packs = conv.groups == 1 && Shape(conv.dilations) == Shape{1, 1} &&
                     conv.strides[0] % 2 == 0 && conv.strides[1] % 2 == 0 &&
                     (always || packed_steps <= kernel.count(2, 4));
  image.block = packs ? 2 : 1;
  if (image.block == source->block && image.pads == source->pads) return std::nullopt;
  const Node& image_node = *graph.producer(inputs[0]);
  graph.set_origin(image_node.origin);
  inputs[0] = graph.add(image, image_node.inputs);
  if (packs) {
    inputs[1] = weights_over_squares(graph, inputs[1], before);
    for (int axis = 0; axis < 2; ++axis) {
      conv.strides[axis] /= 2;
      conv.pads[axis] = ceil_div(conv.pads[axis], 2);
      const int64_t needed = (graph[node.outputs[0]].shape[axis + 2] - 1) * conv.strides[axis] +
                             graph[inputs[1]].shape[axis + 2];
      conv.pads[axis + 2] = needed - conv.pads[axis] - graph[inputs[0]].shape[axis + 2];
      // A half-filled last square can make room for a window that the original did not have.
      if (conv.pads[axis + 2] <= -conv.strides[axis]) return std::nullopt;
      conv.pads[axis + 2] = std::max<int64_t>(conv.pads[axis + 2], 0);
    }
  }
  return add_conv(graph, node, conv, inputs);
}

}  // namespace

void pack_stem(Graph& graph, bool always) {
  ir::rewrite(graph, [&](Graph& edited, const Node& node) { return pack(edited, node, always); });
}

}  // namespace knap::passes
