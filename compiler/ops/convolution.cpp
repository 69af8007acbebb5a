// Convolutions become the runtime's 2-D Conv where they can, and a matrix product otherwise.
#include "compiler/ops/convolution.h"

namespace knap::ops {
namespace {

ValueId add_bias(ir::Graph& graph, ValueId y, std::optional<ValueId> bias) {
  if (!bias) return y;
  Shape shape = Shape::filled(graph[y].shape.rank() - 1, 1);
  shape[0] = graph[y].shape[1];
  return ir::binary(graph, fb::BinaryKind::Add, y, ir::reshape(graph, *bias, shape));
}

// Over the window's last two axes.
ValueId conv_2d(ir::Graph& graph, const Window& window, int64_t groups, const Values& inputs) {
  const size_t axes = window.kernel.size();
  fb::ConvT op;
  op.strides = {window.strides[axes - 2], window.strides[axes - 1]};
  op.dilations = {window.dilations[axes - 2], window.dilations[axes - 1]};
  op.pads = {window.pads[axes - 2], window.pads[axes - 1], window.pads[2 * axes - 2],
             window.pads[2 * axes - 1]};
  op.groups = groups;
  return graph.add(std::move(op), inputs);
}

// The output's depth joins the batch, and the kernel's depth the channels.
ValueId conv_3d(ir::Graph& graph, const Window& window, int64_t groups, const Values& inputs) {
  const Shape in = graph[inputs[0]].shape;
  const Shape w = graph[inputs[1]].shape;
  const Integers& out = window.output;
  ValueId x = ir::remap(graph, inputs[0], {{}, {}, tap_positions(graph, window, 0, in[2]), {}, {}});
  x = ir::reshape(graph, x, {in[0], in[1] * w[2], out[0], in[3], in[4]});
  x = ir::reshape(graph, ir::transpose(graph, x, {0, 2, 1, 3, 4}),
                  {in[0] * out[0], in[1] * w[2], in[3], in[4]});
  const ValueId weights = ir::reshape(graph, inputs[1], {w[0], w[1] * w[2], w[3], w[4]});
  const ValueId y = conv_2d(graph, window, groups, {x, weights, inputs[2]});
  return ir::transpose(graph, ir::reshape(graph, y, {in[0], out[0], w[0], out[1], out[2]}),
                       {0, 2, 1, 3, 4});
}

void check_operands(const ir::Graph& graph, int64_t groups, ValueId x, ValueId weights,
                    std::optional<ValueId> bias) {
  const Shape& w = graph[weights].shape;
  require(groups > 0 && w[0] % groups == 0 && graph[x].shape[1] % groups == 0 &&
              graph[x].shape[1] / groups == w[1] && graph[x].type == graph[weights].type,
          "weights ", TensorType(graph[weights]), " in ", groups, " group(s) do not fit input ",
          TensorType(graph[x]));
  if (bias) {
    require(graph[*bias].shape == Shape{w[0]}, "bias ", graph[*bias].shape,
            " does not fit weights ", w);
  }
}

Values conv(const SourceNode& node) {
  return {convolve(node, node.input(0), node.input(1), optional_input(node, 2))};
}

}  // namespace

Integers kernel_of(const SourceNode& node, const Shape& x, const Shape& weights) {
  require(x.rank() >= 3 && weights.rank() == x.rank() && weights.count() > 0, "weights ", weights,
          " do not fit input ", x);
  Integers kernel = weights.part(2, weights.rank()).vector();
  require(node.integers("kernel_shape", kernel) == kernel, "its kernel_shape does not fit weights ",
          weights);
  return kernel;
}

ValueId convolve(const SourceNode& node, ValueId x, ValueId weights, std::optional<ValueId> bias) {
  const Shape& shape = node.graph[x].shape;
  const Window window = read_window(node, shape, kernel_of(node, shape, node.graph[weights].shape));
  return convolve(node.graph, window, node.integer("group", 1), x, weights, bias);
}

ValueId convolve(ir::Graph& graph, const Window& window, int64_t groups, ValueId x, ValueId weights,
                 std::optional<ValueId> bias) {
  check_operands(graph, groups, x, weights, bias);
  const size_t axes = window.kernel.size();
  // The runtime's Conv packs its weights at load, and is never folded.
  if (!graph[weights].is_constant() || graph[x].is_constant() || graph[x].type != Type::F32 ||
      axes > 3) {
    return convolve_columns(graph, window, groups, unfold(graph, x, window), weights, bias);
  }
  if (bias && !graph[*bias].is_constant())
    return add_bias(graph, convolve(graph, window, groups, x, weights, {}), bias);
  const ValueId offsets = bias ? *bias : ir::zero_bias(graph, graph[weights].shape[0]);
  if (axes == 3) return conv_3d(graph, window, groups, {x, weights, offsets});
  if (axes == 2) return conv_2d(graph, window, groups, {x, weights, offsets});
  return from_row(graph, conv_2d(graph, as_row(window), groups,
                                 {as_row(graph, x), as_row(graph, weights), offsets}));
}

ValueId convolve_columns(ir::Graph& graph, const Window& window, int64_t groups, ValueId columns,
                         ValueId weights, std::optional<ValueId> bias) {
  check_operands(graph, groups, columns, weights, bias);
  const Shape in = graph[columns].shape;
  const Shape w = graph[weights].shape;
  const int64_t depth = w.count(1, w.rank());
  const ValueId y = ir::mat_mul(graph, ir::reshape(graph, weights, {groups, w[0] / groups, depth}),
                                ir::reshape(graph, columns, {in[0], groups, depth, in[3]}));
  Shape shape{in[0], w[0]};
  shape.append(window.output);
  return add_bias(graph, ir::reshape(graph, y, shape), bias);
}

Operators convolution_operators() {
  return {
      {"Conv", conv},
  };
}

}  // namespace knap::ops
