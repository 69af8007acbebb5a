#include "compiler/ops/window.h"

namespace knap::ops {
namespace {

using fb::BinaryKind;

ValueId pool(ir::Graph& graph, ValueId x, fb::PoolKind kind, const Window& window) {
  // As a row, it stays in the layout of the convolutions around it.
  if (window.kernel.size() == 1)
    return from_row(graph, pool(graph, as_row(graph, x), kind, as_row(window)));
  const fb::PoolT op{.kind = kind,
                     .kernel = window.kernel,
                     .strides = window.strides,
                     .dilations = window.dilations,
                     .pads = window.pads,
                     .output = window.output};
  return ir::cast(graph, graph.add(op, {ir::cast(graph, x, Type::F32)}), graph[x].type);
}

Window local_window(const SourceNode& node) {
  return read_window(node, node.shape(0), node.integers("kernel_shape"));
}

Window global_window(const SourceNode& node) {
  const Shape& shape = node.shape(0);
  return read_window(node, shape, shape.part(std::min(shape.rank(), 2), shape.rank()).vector());
}

// Where in the flattened input each window's first maximum is.
ValueId max_positions(const SourceNode& node, const Window& window) {
  ir::Graph& graph = node.graph;
  const Shape& x = node.shape(0);
  Shape plane{1, 1};
  Shape order{0, 1};
  const bool by_columns = node.integer("storage_order", 0) != 0;
  for (int axis = 2; axis < x.rank(); ++axis) {
    order.push_back(by_columns ? x.rank() + 1 - axis : axis);
    plane.push_back(x[order.back()]);
  }
  const ValueId numbers = ir::transpose(graph, numbered(graph, plane), order);
  const ValueId table = unfold(graph, numbers, window, std::nullopt);
  const int64_t windows = graph[table].shape[3];
  const auto times = [&](ValueId value, int64_t factor) {
    return ir::binary(graph, BinaryKind::Mul, value, ir::constant<int64_t>(graph, {factor}));
  };
  const ValueId taps =
      unfold(graph, ir::cast(graph, node.input(0), Type::F32), window, std::nullopt);
  const ValueId best = graph.add(fb::ReduceT{.kind = fb::ReduceKind::ArgMax, .axis = 2}, {taps});
  const ValueId entry =
      ir::binary(graph, BinaryKind::Add, times(best, windows), numbered(graph, {windows}));
  const ValueId in_plane =
      ir::gather(graph, ir::reshape(graph, table, {graph[table].shape.count()}), entry, 0);
  const ValueId starts = times(numbered(graph, {x[0], x[1], 1, 1}), plane.count());
  return ir::binary(graph, BinaryKind::Add, in_plane, starts);
}

Values max_pool(const SourceNode& node) {
  const Window window = local_window(node);
  const ValueId y = pool(node.graph, node.input(0), fb::PoolKind::Max, window);
  if (!node.wants_output(1)) return {y};
  return {y, ir::reshape(node.graph, max_positions(node, window), node.graph[y].shape)};
}

Values average_pool(const SourceNode& node) {
  const bool count_pads = node.integer("count_include_pad", 0) != 0;
  return {pool(node.graph, node.input(0),
               count_pads ? fb::PoolKind::AverageWithPadding : fb::PoolKind::Average,
               local_window(node))};
}

template <fb::PoolKind Kind>
Values global_pool(const SourceNode& node) {
  return {pool(node.graph, node.input(0), Kind, global_window(node))};
}

template <Window (*Read)(const SourceNode&)>
Values lp_pool(const SourceNode& node) {
  ir::Graph& graph = node.graph;
  const auto p = static_cast<double>(node.integer("p", 2));
  require(p > 0, "its p is not positive");
  Window window = Read(node);
  // With room for a window that ceil_mode adds, every average divides by the whole kernel.
  const size_t axes = window.kernel.size();
  double taps = 1;
  for (size_t i = 0; i < axes; ++i) {
    window.pads[axes + i] += window.strides[i] - 1;
    taps *= static_cast<double>(window.kernel[i]);
  }
  const ValueId powers =
      ir::binary(graph, BinaryKind::Pow, ir::unary(graph, node.input(0), fb::UnaryKind::Abs),
                 ir::scalar(graph, p));
  const ValueId means = pool(graph, powers, fb::PoolKind::AverageWithPadding, window);
  const ValueId sums = ir::binary(graph, BinaryKind::Mul, means, ir::scalar(graph, taps));
  return {ir::binary(graph, BinaryKind::Pow, sums, ir::scalar(graph, 1 / p))};
}

Values max_unpool(const SourceNode& node) {
  ir::Graph& graph = node.graph;
  const Shape& x = node.shape(0);
  require(node.shape(1) == x, "indices ", node.shape(1), " do not fit input ", x);
  const Window window = read_window_attributes(node, x, node.integers("kernel_shape"));
  const int axes = x.rank() - 2;
  Shape shape = x;
  for (int i = 0; i < axes; ++i) {
    shape[i + 2] = (x[i + 2] - 1) * window.strides[i] + window.kernel[i] - window.pads[i] -
                   window.pads[axes + i];
  }
  check_shape(shape);
  const ValueId rows = graph.add(fb::CheckIndexT{.sizes = {shape.count()}},
                                 {ir::reshape(graph, node.input(1), {x.count()})});
  ValueId y = graph.add(fb::ScatterT{}, {ir::filled(graph, {shape.count(), 1}, 0), rows,
                                         ir::reshape(graph, node.input(0), {x.count(), 1})});
  y = ir::reshape(graph, y, shape);
  if (!node.has_input(2)) return {y};
  const Shape wanted = node.integers_input(2);
  check_shape(wanted);
  if (wanted != shape) {
    node.warn(join_text("its indices are read as positions in ", shape,
                        ", as ONNX's reference does; ONNX Runtime reads them in ", wanted));
  }
  std::vector<std::vector<int32_t>> sources(x.rank());
  for (int axis = 0; axis < x.rank(); ++axis) {
    require(wanted.rank() == x.rank() && wanted[axis] >= shape[axis], "its output_shape ", wanted,
            " cannot hold ", shape);
    graph.budget.spend_on_table(wanted[axis]);
    for (int32_t i = 0; i < wanted[axis]; ++i) sources[axis].push_back(i < shape[axis] ? i : -1);
  }
  return {ir::remap(graph, y, sources)};
}

}  // namespace

Operators pooling_operators() {
  return {
      {"AveragePool", average_pool},
      {"GlobalAveragePool", global_pool<fb::PoolKind::Average>},
      {"GlobalLpPool", lp_pool<global_window>},
      {"GlobalMaxPool", global_pool<fb::PoolKind::Max>},
      {"LpPool", lp_pool<local_window>},
      {"MaxPool", max_pool},
      {"MaxUnpool", max_unpool, "a larger output_shape pads the result, as in ONNX's reference"},
  };
}

}  // namespace knap::ops
