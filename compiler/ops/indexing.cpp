// Operators that pick elements by position.
#include "compiler/ops/term.h"
#include "runtime/ops/window.h"

namespace knap::ops {
namespace {

Integers axes_or_first(const Integers& axes, size_t count) {
  return axes.empty() ? counting(0, static_cast<int64_t>(count)) : axes;
}

// Each counted from the front, and none twice.
Integers distinct_axes(Integers axes, int rank) {
  for (auto axis = axes.begin(); axis != axes.end(); ++axis) {
    *axis = normalize_axis(*axis, rank);
    require(std::find(axes.begin(), axis, *axis) == axis, "it names axis ", *axis, " twice");
  }
  return axes;
}

Values slice(const SourceNode& node) {
  const Integers begins = node.integers_or_input("starts", 1, 10);
  const Integers ends = node.integers_or_input("ends", 2, 10);
  const Integers axes = distinct_axes(
      axes_or_first(node.integers_or_input("axes", 3, 10), begins.size()), node.shape(0).rank());
  Integers strides = node.integers_or_input("steps", 4, 10);
  if (strides.empty()) strides.assign(begins.size(), 1);
  require(ends.size() == begins.size() && axes.size() == begins.size() &&
              strides.size() == begins.size(),
          "its starts, ends, axes and steps differ in length");
  Shape shape = node.shape(0);
  Shape starts = Shape::filled(shape.rank(), 0);
  Shape steps = Shape::filled(shape.rank(), 1);
  for (size_t i = 0; i < axes.size(); ++i) {
    const int64_t axis = axes[i];
    const int64_t size = node.shape(0)[axis];
    const int64_t step = std::clamp(strides[i], 1 - kMaxElements, kMaxElements - 1);
    require(step != 0, "a step is 0");
    if (size == 0) continue;
    const auto bound = [&](int64_t index, int64_t lowest) {
      return std::clamp(index < 0 ? index + size : index, lowest, step > 0 ? size : size - 1);
    };
    starts[axis] = bound(begins[i], 0);
    steps[axis] = step;
    const int64_t distance = bound(ends[i], step > 0 ? 0 : -1) - starts[axis];
    shape[axis] = ceil_div(std::max<int64_t>(step > 0 ? distance : -distance, 0), std::abs(step));
  }
  return {ir::slice(node.graph, node.input(0), starts, steps, shape)};
}

Values gather(const SourceNode& node) {
  return {ir::gather(node.graph, node.input(0), node.input(1),
                     normalize_axis(node.integer("axis", 0), node.shape(0).rank()))};
}

// Which of `size` positions stands at `position`, which may lie outside them; -1 for the fill.
int64_t padded_source(const std::string& mode, int64_t position, int64_t size) {
  if (position >= 0 && position < size) return position;
  if (mode == "constant") return -1;
  require(size > 0, "it has no values to pad with");
  if (mode == "edge") return std::clamp<int64_t>(position, 0, size - 1);
  if (mode == "wrap") return (position % size + size) % size;
  require(mode == "reflect", "its mode '", mode, "' is unknown");
  const int64_t period = std::max<int64_t>(2 * size - 2, 1);
  const int64_t phase = std::abs(position) % period;
  return phase < size ? phase : period - phase;
}

Values pad(const SourceNode& node) {
  ir::Graph& graph = node.graph;
  const int rank = node.shape(0).rank();
  const Integers pads = node.integers_or_input("pads", 1, 11);
  const Integers axes =
      node.has_input(3) ? distinct_axes(node.integers_input(3), rank) : counting(0, rank);
  require_window(pads, 2 * axes.size(), -kMaxWindowValue, "pads");
  const std::string mode = node.text("mode", "constant");
  Shape shape = node.shape(0);
  std::vector<std::vector<int32_t>> sources(rank);
  for (size_t i = 0; i < axes.size(); ++i) {
    const int64_t axis = axes[i];
    const int64_t before = pads[i];
    const int64_t after = pads[i + axes.size()];
    if (before == 0 && after == 0) continue;
    // Negative amounts crop first.
    const int64_t cropped = std::max<int64_t>(-before, 0);
    const int64_t kept = shape[axis] - cropped + std::min<int64_t>(after, 0);
    shape[axis] += before + after;
    check_shape(shape);
    graph.budget.spend_on_table(shape[axis]);
    for (int64_t position = 0; position < shape[axis]; ++position) {
      const int64_t source = padded_source(mode, position - before - cropped, kept);
      sources[axis].push_back(static_cast<int32_t>(source < 0 ? -1 : source + cropped));
    }
  }
  if (shape.count() == 0) return {ir::filled(graph, shape, 0, node.type(0))};
  const bool has_value = node.has_input(2) && node.shape(2).count() > 0;
  const ValueId value = has_value
                            ? ir::reshape(graph, ir::cast(graph, node.input(2), node.type(0)), {})
                            : ir::scalar(graph, node.real("value", 0), node.type(0));
  uint64_t fill = 0;
  if (graph[value].is_constant()) std::memcpy(&fill, graph[value].data.get(), graph[value].bytes());
  const ValueId padded = ir::remap(graph, node.input(0), sources, fill);
  if (graph[value].is_constant()) return {padded};
  return {ir::select(graph,
                     ir::remap(graph, ir::filled(graph, node.shape(0), 1, Type::Bool), sources),
                     padded, value)};
}

Values center_crop_pad(const SourceNode& node) {
  const Integers sizes = node.integers_input(1);
  Shape shape = node.shape(0);
  const Integers axes =
      distinct_axes(axes_or_first(node.integers("axes"), shape.rank()), shape.rank());
  require(sizes.size() == axes.size(), "it has ", sizes.size(), " sizes for ", axes.size(),
          " axes");
  std::vector<std::vector<int32_t>> sources(shape.rank());
  for (size_t i = 0; i < axes.size(); ++i) {
    const int64_t axis = axes[i];
    const int64_t size = node.shape(0)[axis];
    shape[axis] = sizes[i];
    check_shape(shape);
    node.graph.budget.spend_on_table(sizes[i]);
    // Division towards zero leaves the odd element at the end, for crops and pads alike.
    const int64_t start = (size - sizes[i]) / 2;
    for (const int64_t position : counting(start, start + sizes[i]))
      sources[axis].push_back(static_cast<int32_t>(padded_source("constant", position, size)));
  }
  if (shape.count() == 0) return {ir::filled(node.graph, shape, 0, node.type(0))};
  return {ir::remap(node.graph, node.input(0), sources)};
}

Values trilu(const SourceNode& node) {
  const Term x = input_of_rank(node, 0, 2);
  const Term diagonals = positions(node.graph, x.shape().back()) -
                         positions(node.graph, x.shape()[x.rank() - 2], 0, 2);
  const Term k = node.has_input(1) ? Term(node, 1).reshape({}) : diagonals.number(0);
  const Term dropped = node.integer("upper", 1) != 0 ? less(diagonals, k) : less(k, diagonals);
  return {choose(dropped, x.number(0), x)};
}

Values one_hot(const SourceNode& node) {
  const Shape& from = node.shape(0);
  const int axis = normalize_axis(node.integer("axis", -1), from.rank() + 1);
  const int64_t depth = single_integer(node, 1);
  require(depth > 0, "its depth is ", depth);
  Shape shape = from.part(0, axis);
  shape.push_back(1);
  shape.append(from.part(axis, from.rank()));
  Term indices = Term(node, 0).cast(Type::I64).reshape(shape);
  if (node.opset >= 11)
    indices =
        choose(less(indices, indices.number(0)), indices + static_cast<double>(depth), indices);
  const Term values = input_of_shape(node, 2, {2});
  return {choose(equal(indices, positions(node.graph, depth, axis, shape.rank())),
                 values.slice(0, 1, 1), values.slice(0, 0, 1))};
}

}  // namespace

Operators indexing_operators() {
  return {
      {"CenterCropPad", center_crop_pad},
      {"Gather", gather},
      {"OneHot", one_hot},
      {"Pad", pad},
      {"Slice", slice},
      {"Trilu", trilu},
  };
}

}  // namespace knap::ops
