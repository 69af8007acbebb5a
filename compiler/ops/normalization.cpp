#include "compiler/ops/table.h"

namespace knap::ops {
namespace {

using fb::BinaryKind;

// As a product and a sum, which later fold into a convolution before them.
Values batch_normalization(const SourceNode& node) {
  require(node.integer("training_mode", 0) == 0,
          "it is in training mode; export the model in evaluation mode");
  ir::Graph& graph = node.graph;
  const auto per_channel = [&](size_t index) {
    Shape shape = node.shape(index);
    while (shape.rank() < node.shape(0).rank() - 1) shape.push_back(1);
    return ir::reshape(graph, node.input(index), shape);
  };
  const ValueId variance = ir::binary(graph, BinaryKind::Add, per_channel(4),
                                      ir::scalar(graph, node.real("epsilon", 1e-5F)));
  const ValueId gain = ir::binary(graph, BinaryKind::Div, per_channel(1),
                                  ir::unary(graph, variance, fb::UnaryKind::Sqrt));
  const ValueId offset = ir::binary(graph, BinaryKind::Sub, per_channel(2),
                                    ir::binary(graph, BinaryKind::Mul, per_channel(3), gain));
  return {ir::binary(graph, BinaryKind::Add,
                     ir::binary(graph, BinaryKind::Mul, node.input(0), gain), offset)};
}

template <bool Logarithm>
Values softmax(const SourceNode& node) {
  const Shape& shape = node.shape(0);
  const int axis = normalize_axis(node.integer("axis", node.opset < 13 ? 1 : -1), shape.rank());
  // Before opset 13 it runs over all axes from `axis` on.
  Shape seen = shape.part(0, axis);
  seen.append(node.opset < 13 ? Shape{shape.count(axis, shape.rank())}
                              : shape.part(axis, shape.rank()));
  const ValueId result = node.graph.add(fb::SoftmaxT{.axis = axis, .logarithm = Logarithm},
                                        {ir::reshape(node.graph, node.input(0), seen)});
  return {ir::reshape(node.graph, result, shape)};
}

}  // namespace

Operators normalization_operators() {
  return {
      {"BatchNormalization", batch_normalization},
      {"LogSoftmax", softmax<true>},
      {"Softmax", softmax<false>},
  };
}

}  // namespace knap::ops
