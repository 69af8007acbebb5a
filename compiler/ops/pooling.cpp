#include "compiler/ops/window.h"

namespace knap::ops {
namespace {

ValueId pool(const SourceNode& node, fb::PoolKind kind, const Integers& kernel) {
  const Window window = read_window(node, node.shape(0), kernel);
  const fb::PoolT op{.kind = kind,
                     .kernel = window.kernel,
                     .strides = window.strides,
                     .dilations = window.dilations,
                     .pads = window.pads,
                     .output = window.output};
  return ir::cast(node.graph, node.graph.add(op, {ir::cast(node.graph, node.input(0), Type::F32)}),
                  node.type(0));
}

Values max_pool(const SourceNode& node) {
  return {pool(node, fb::PoolKind::Max, node.integers("kernel_shape"))};
}

Values average_pool(const SourceNode& node) {
  const bool count_pads = node.integer("count_include_pad", 0) != 0;
  return {pool(node, count_pads ? fb::PoolKind::AverageWithPadding : fb::PoolKind::Average,
               node.integers("kernel_shape"))};
}

template <fb::PoolKind Kind>
Values global_pool(const SourceNode& node) {
  const Shape& shape = node.shape(0);
  return {pool(node, Kind, shape.part(std::min(shape.rank(), 2), shape.rank()).vector())};
}

}  // namespace

Operators pooling_operators() {
  return {
      {"AveragePool", average_pool},
      {"GlobalAveragePool", global_pool<fb::PoolKind::Average>},
      {"GlobalMaxPool", global_pool<fb::PoolKind::Max>},
      {"MaxPool", max_pool, "no indices output"},
  };
}

}  // namespace knap::ops
