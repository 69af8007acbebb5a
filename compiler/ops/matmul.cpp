#include "compiler/ops/matmul.h"

namespace knap::ops {
namespace {

using fb::BinaryKind;

// Rows become pixels and columns channels. `weights` is outputs x inputs.
ValueId dense_layer(ir::Graph& graph, ValueId x, ValueId weights) {
  const Shape shape = graph[x].shape;
  const int64_t outputs = graph[weights].shape[0];
  const int64_t inputs = graph[weights].shape[1];
  Shape result = shape.part(0, shape.rank() - 1);
  const ValueId pixels =
      ir::transpose(graph, ir::reshape(graph, x, {1, result.count(), 1, inputs}), {0, 3, 1, 2});
  fb::ConvT op;
  op.strides = op.dilations = {1, 1};
  op.pads = {0, 0, 0, 0};
  const ValueId product =
      graph.add(std::move(op), {pixels, ir::reshape(graph, weights, {outputs, inputs, 1, 1}),
                                ir::zero_bias(graph, outputs)});
  result.push_back(outputs);
  return ir::reshape(graph, ir::transpose(graph, product, {0, 2, 3, 1}), result);
}

// `b` is stored transposed if `b_by_outputs`, as convolutions want it.
ValueId product(ir::Graph& graph, ValueId a, ValueId b, bool b_by_outputs) {
  const ir::Value& x = graph[a];
  const ir::Value& w = graph[b];
  const bool dense = w.is_constant() && !x.is_constant() && w.type == Type::F32 &&
                     x.type == Type::F32 && w.shape.rank() == 2 && x.shape.rank() > 0 &&
                     x.shape.back() == w.shape[b_by_outputs ? 1 : 0] && x.shape.count() > 0 &&
                     w.shape.count() > 0;
  if (dense != b_by_outputs) b = ir::transpose(graph, b, {1, 0});
  return dense ? dense_layer(graph, a, b) : ir::mat_mul(graph, a, b);
}

ValueId scaled(const SourceNode& node, ValueId value, const char* factor) {
  if (node.real(factor, 1) == 1) return value;
  ir::Graph& graph = node.graph;
  return ir::cast(graph,
                  ir::binary(graph, BinaryKind::Mul, ir::cast(graph, value, Type::F32),
                             ir::scalar(graph, node.real(factor))),
                  graph[value].type);
}

Values mat_mul(const SourceNode& node) {
  return {multiply_matrices(node.graph, node.input(0), node.input(1))};
}

Values gemm(const SourceNode& node) {
  const ValueId result = gemm_product(node, node.input(0), node.input(1));
  return {node.has_input(2)
              ? ir::binary(node.graph, BinaryKind::Add, result, scaled(node, node.input(2), "beta"))
              : result};
}

}  // namespace

ValueId multiply_matrices(ir::Graph& graph, ValueId a, ValueId b) {
  return product(graph, a, b, false);
}

ValueId multiply_by_rows(ir::Graph& graph, ValueId a, ValueId b) {
  return product(graph, a, b, true);
}

ValueId gemm_product(const SourceNode& node, ValueId a, ValueId b) {
  for (const ValueId matrix : {a, b}) {
    require(node.graph[matrix].shape.rank() == 2, "shape ", node.graph[matrix].shape,
            " is not that of a matrix");
  }
  if (node.integer("transA", 0) != 0) a = ir::transpose(node.graph, a, {1, 0});
  return scaled(node, product(node.graph, a, b, node.integer("transB", 0) != 0), "alpha");
}

Operators matmul_operators() {
  return {
      {"Gemm", gemm},
      {"MatMul", mat_mul},
  };
}

}  // namespace knap::ops
