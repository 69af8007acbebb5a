// Matrix products. With constant weights they are pointwise convolutions, which every target has.
#include "compiler/ops/table.h"

namespace knap::ops {
namespace {

using fb::BinaryKind;

// Rows become pixels and columns channels. `weights` is outputs x inputs.
ValueId dense_layer(ir::Graph& graph, ValueId x, ValueId weights) {
  const Shape shape = graph[x].shape;
  const int64_t outputs = graph[weights].shape[0];
  const int64_t inputs = graph[weights].shape[1];
  require(shape.rank() > 0 && shape.back() == inputs, "shapes ", shape, " and ",
          Shape{inputs, outputs}, " cannot be multiplied");
  Shape result = shape.part(0, shape.rank() - 1);
  const ValueId pixels =
      ir::transpose(graph, ir::reshape(graph, x, {1, result.count(), 1, inputs}), {0, 3, 1, 2});
  fb::ConvT op;
  op.strides = op.dilations = {1, 1};
  op.pads = {0, 0, 0, 0};
  const ValueId product =
      graph.add(std::move(op), {pixels, ir::reshape(graph, weights, {outputs, inputs, 1, 1}),
                                ir::filled(graph, {outputs}, 0)});
  result.push_back(outputs);
  return ir::reshape(graph, ir::transpose(graph, product, {0, 2, 3, 1}), result);
}

ValueId matrix(const SourceNode& node, ValueId value, bool transposed) {
  require(node.graph[value].shape.rank() == 2, "shape ", node.graph[value].shape,
          " is not that of a matrix");
  return transposed ? ir::transpose(node.graph, value, {1, 0}) : value;
}

Values mat_mul(const SourceNode& node) {
  return {dense_layer(node.graph, node.input(0), matrix(node, node.constant_input(1), true))};
}

Values gemm(const SourceNode& node) {
  ir::Graph& graph = node.graph;
  const auto scaled = [&](ValueId value, const char* factor) {
    return node.real(factor, 1) == 1
               ? value
               : ir::binary(graph, BinaryKind::Mul, value,
                            ir::scalar(graph, node.real(factor), graph[value].type));
  };
  const ValueId product = dense_layer(
      graph, matrix(node, node.input(0), node.integer("transA", 0) != 0),
      scaled(matrix(node, node.constant_input(1), node.integer("transB", 0) == 0), "alpha"));
  return {node.has_input(2)
              ? ir::binary(graph, BinaryKind::Add, product, scaled(node.input(2), "beta"))
              : product};
}

}  // namespace

Operators matmul_operators() {
  return {
      {"Gemm", gemm, "constant weights"},
      {"MatMul", mat_mul, "constant weights"},
  };
}

}  // namespace knap::ops
