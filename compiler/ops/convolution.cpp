#include "compiler/ops/window.h"

namespace knap::ops {
namespace {

Values conv(const SourceNode& node) {
  const Shape& weights = node.shape(1);
  require(node.shape(0).rank() == 4 && weights.rank() == 4, "only two spatial axes are supported");
  const Window window = read_window(node, node.shape(0), weights.part(2, 4).vector());
  fb::ConvT op;
  op.strides = window.strides;
  op.dilations = window.dilations;
  op.pads = window.pads;
  op.groups = node.integer("group", 1);
  const ValueId bias =
      node.has_input(2) ? node.constant_input(2) : ir::filled(node.graph, {weights[0]}, 0);
  return {node.graph.add(std::move(op), {node.input(0), node.constant_input(1), bias})};
}

}  // namespace

Operators convolution_operators() {
  return {
      {"Conv", conv, "two spatial axes, constant weights"},
  };
}

}  // namespace knap::ops
