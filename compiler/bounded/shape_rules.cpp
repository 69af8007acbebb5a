// Operators that read, make or change the shape of a bounded value.
#include "compiler/bounded/rules.h"

namespace knap::bounded {
namespace {

using fb::BinaryKind;

Values shape(const Step& step) {
  const Extents all = step.extents(0);
  const int64_t rank = std::ssize(all);
  const int64_t start = step.node.integer("start", 0);
  const auto first = all.begin() + std::clamp<int64_t>(start < 0 ? start + rank : start, 0, rank);
  const int64_t length = step.term(step.builder(step.node)[0]).shape()[0];
  return {step.bounds.counts_of({first, first + length})};
}

Values size(const Step& step) {
  Term product = step.integer(1);
  for (const Extent& extent : step.extents(0)) product = product * step.count(extent);
  return {product};
}

int counted_axis(const Extents& extents) {
  const auto is_counted = [](const Extent& extent) { return extent.count.has_value(); };
  return static_cast<int>(std::ranges::find_if(extents, is_counted) - extents.begin());
}

// The run fails unless the real elements fill it.
Values reshape_to_fixed(const Step& step, const Shape& target) {
  check_shape(target);
  Extents extents = step.extents(0);
  const int axis = counted_axis(extents);
  const Shape& shape = step.node.shape(0);
  const int64_t others = shape.count() / std::max<int64_t>(shape[axis], 1);
  require_paddable(others > 0 && target.count() % others == 0 && target.count() <= shape.count(),
                   "reshape it to that size");
  extents[axis] = step.bounds.agreed(extents[axis], {target.count() / others});
  // The mask hides nothing, but keeps the check alive.
  const ValueId real =
      step.bounds.masked(Term(step.node, 0).slice(axis, 0, extents[axis].bound), extents, 0);
  return {step.term(real).reshape(target)};
}

// `target` may hold one -1. The real elements have to stay in front of the padding.
Values reshape_to(const Step& step, Extents target) {
  const Extents from = step.extents(0);
  require_paddable(counted_axes(from) == 1 && counted_axes(target) <= 1,
                   "reshape more or less than one such axis");
  const Shape& shape = step.node.shape(0);
  const int source = counted_axis(from);
  const int free = static_cast<int>(std::ranges::find(target, -1, &Extent::bound) - target.begin());
  const int rank = static_cast<int>(target.size());
  const int axis = counted_axes(target) == 1 ? counted_axis(target) : free;
  if (axis == rank) return reshape_to_fixed(step, bounds_of(target));
  const Extent stated = std::exchange(target[axis], {1});
  if (free < rank && free != axis) {
    target[free] = {1};
    check_shape(bounds_of(target));
    target[free] = {shape.count() / shape[source] /
                    std::max<int64_t>(bounds_of(target).count(), 1)};
  }
  const Shape to = bounds_of(target);
  check_shape(to);
  const int64_t inner = shape.count(source + 1, shape.rank());
  const int64_t new_inner = to.count(axis + 1, rank);
  require_paddable(
      to.count(0, axis) == shape.count(0, source) && new_inner > 0 && inner % new_inner == 0,
      "reshape it across that axis");
  const int64_t factor = inner / new_inner;
  target[axis] = from[source];
  if (factor != 1)
    target[axis] = {shape[source] * factor, step.count(from[source]) * step.integer(factor)};
  if (stated.count) target[axis].count = step.bounds.agreed(target[axis], stated).count;
  return step.marked({Term(step.node, 0).reshape(bounds_of(target))}, target);
}

Values reshape(const Step& step) {
  step.allow_padding_in(1);
  const Extents from = step.extents(0);
  Extents target = step.bounds.sizes_in(step.node.input(1));
  for (size_t i = 0; i < std::min(target.size(), from.size()); ++i) {
    if (target[i].bound == 0 && step.node.integer("allowzero", 0) == 0) target[i] = from[i];
  }
  return reshape_to(step, target);
}

Values flatten(const Step& step) {
  const Shape flat = step.term(step.builder(step.node)[0]).shape();
  const int64_t axis = step.node.integer("axis", 1);
  const bool in_rows =
      counted_axis(step.extents(0)) < (axis < 0 ? axis + step.node.shape(0).rank() : axis);
  return reshape_to(step, {{in_rows ? -1 : flat[0]}, {in_rows ? flat[1] : -1}});
}

std::set<int> named_axes(const Step& step, int rank) {
  step.allow_padding_in(1);
  std::set<int> axes;
  for (const int64_t axis : step.node.integers_or_input("axes", 1, 13))
    axes.insert(normalize_axis(axis, rank));
  return axes;
}

Values squeeze(const Step& step) {
  const Extents from = step.extents(0);
  const std::set<int> axes = named_axes(step, step.node.shape(0).rank());
  Extents kept;
  for (int axis = 0; axis < std::ssize(from); ++axis) {
    // Without axes, the rank would depend on whether the count is 1.
    require_paddable(!from[axis].count || (!axes.empty() && !axes.contains(axis)),
                     "squeeze that axis");
    if (!axes.contains(axis)) kept.push_back(from[axis]);
  }
  return step.marked(step.builder(step.node), kept);
}

Values unsqueeze(const Step& step) {
  const Values y = step.builder(step.node);
  Extents extents = step.extents(0);
  for (const int axis : named_axes(step, step.term(y[0]).rank()))
    extents.insert(extents.begin() + axis, Extent{1});
  return step.marked(y, extents);
}

Values transpose(const Step& step) {
  const Values y = step.builder(step.node);
  const Extents from = step.extents(0);
  Extents extents(from.rbegin(), from.rend());
  const Integers order = step.node.integers("perm");
  for (size_t i = 0; i < order.size(); ++i) extents[i] = from[order[i]];
  return step.marked(y, extents);
}

// For operators that only change the sizes of full axes.
Values with_same_counts(const Step& step) {
  step.allow_padding_in(1);
  Values outputs = step.builder(step.node);
  for (ValueId& output : outputs) {
    Extents extents = step.extents(0);
    for (int axis = 0; axis < std::ssize(extents); ++axis) {
      if (!extents[axis].count) extents[axis].bound = step.term(output).shape()[axis];
    }
    output = step.bounds.mark(output, extents);
  }
  return outputs;
}

Values split(const Step& step) {
  require_paddable(!step.extents(0)[step.axis(0)].count, "split that axis");
  return with_same_counts(step);
}

Values slice(const Step& step) {
  const SourceNode& node = step.node;
  step.allow_padding_in(1);
  const bool has_inputs = node.opset >= 10;
  const Integers starts = node.integers_or_input("starts", 1, 10);
  const Extents ends = step.bounds.sizes_in(
      has_inputs ? node.input(2) : ir::constant(node.graph, node.integers("ends")));
  const Integers axes = node.integers_or_input("axes", 3, 10);
  const Integers strides = node.integers_or_input("steps", 4, 10);
  const ValueId farthest = ir::constant(node.graph, bounds_of(ends).vector());
  const Term y = step.term(step.builder(has_inputs ? node.with_input(2, farthest) : node)[0]);
  Extents extents = step.extents(0);
  for (size_t i = 0; i < starts.size(); ++i) {
    const int axis = normalize_axis(axes.empty() ? static_cast<int64_t>(i) : axes[i], y.rank());
    const Extent whole = extents[axis];
    extents[axis].bound = y.shape()[axis];
    if (!whole.count && !ends[i].count) continue;
    const int64_t stride = strides.empty() ? 1 : std::min(strides[i], kMaxElements);
    require_paddable(starts[i] >= 0 && stride > 0, "slice that axis from its end");
    if (!ends[i].count && stride == 1 && y.shape()[axis] == whole.bound) continue;
    const Term end = ends[i].bound < 0
                         ? step.count(whole) + step.count(ends[i])
                         : step.count(whole).combine(BinaryKind::Min, step.count(ends[i]));
    const Term length = (end - step.integer(std::min(starts[i], kMaxElements)))
                            .combine(BinaryKind::Max, step.integer(0));
    extents[axis].count =
        stride == 1 ? length : (length + step.integer(stride - 1)) / step.integer(stride);
  }
  return step.marked({y}, extents);
}

Values concat(const Step& step) {
  ir::Graph& graph = step.node.graph;
  Values parts = step.node.inputs();
  std::erase_if(parts, [&](ValueId part) { return graph[part].shape == Shape{0}; });
  Extents extents = step.bounds.extents(parts[0]);
  const int axis = normalize_axis(step.node.integer("axis"), graph[parts[0]].shape.rank());
  Extents lengths;
  for (const ValueId part : parts) {
    const Extents own = step.bounds.extents(part);
    require(own.size() == extents.size(), "its inputs differ in rank");
    for (int i = 0; i < std::ssize(own); ++i) {
      if (i != axis) extents[i] = step.bounds.agreed(extents[i], own[i]);
    }
    lengths.push_back(own[axis]);
  }
  for (ValueId& part : parts) {
    for (int i = 0; i < std::ssize(extents); ++i) {
      if (i != axis) part = ir::slice_axis(graph, part, i, 0, extents[i].bound);
    }
  }
  const Term joined = ops::join(graph, parts, axis);
  extents[axis] = {joined.shape()[axis]};
  if (counted_axes(lengths) == 0) return step.marked({joined}, extents);
  // Each position skips the padding of the parts that end before it.
  const Term positions = ops::positions(graph, extents[axis].bound);
  Term sources = positions;
  Term total = step.count(lengths[0]);
  for (size_t i = 1; i < lengths.size(); ++i) {
    const Term gap = step.integer(lengths[i - 1].bound) - step.count(lengths[i - 1]);
    sources = choose(less(positions, total), sources, sources + gap);
    total = total + step.count(lengths[i]);
  }
  extents[axis].count = total;
  return step.marked(
      {joined.gather(step.term(step.bounds.masked(sources, {extents[axis]}, 0)), axis)}, extents);
}

Values constant_of_shape(const Step& step) {
  step.allow_padding_in(0);
  const Extents extents = step.bounds.sizes_in(step.node.input(0));
  const ValueId largest = ir::constant(step.node.graph, bounds_of(extents).vector());
  return step.marked(step.builder(step.node.with_input(0, largest)), extents);
}

Values expand(const Step& step) {
  step.allow_padding_in(1);
  Extents own = step.extents(0);
  Extents extents = step.bounds.sizes_in(step.node.input(1));
  while (extents.size() < own.size()) extents.insert(extents.begin(), Extent{1});
  while (own.size() < extents.size()) own.insert(own.begin(), Extent{1});
  Term x = Term(step.node, 0).reshape(bounds_of(own));
  for (int axis = 0; axis < x.rank(); ++axis) {
    if (stretches(own[axis])) continue;
    extents[axis] =
        stretches(extents[axis]) ? own[axis] : step.bounds.agreed(own[axis], extents[axis]);
    x = x.slice(axis, 0, extents[axis].bound);
  }
  return step.marked({x.expand(bounds_of(extents))}, extents);
}

Values range(const Step& step) {
  step.allow_padding_in(0);
  const SourceNode& node = step.node;
  require_paddable(node.integers_input(0) == Integers{0} && node.integers_input(2) == Integers{1},
                   "count other than from 0 in steps of 1");
  const Extents extents = step.bounds.sizes_in(node.input(1));
  require(extents.size() == 1, "its limit is not one number");
  return step.marked({ops::positions(node.graph, extents[0].bound).cast(node.type(1))}, extents);
}

Values pad(const Step& step) {
  const SourceNode& node = step.node;
  step.allow_padding_in(1);
  const bool has_value = node.has_input(2) && node.shape(2).count() > 0;
  require_paddable(node.has_input(1) && !node.has_input(3) &&
                       node.text("mode", "constant") == "constant" &&
                       (!has_value || node.graph[node.input(2)].is_constant()),
                   "pad one other than with a constant, on all axes");
  const double fill = has_value ? ir::floats_of(node.graph, node.input(2))[0] : 0;
  Extents extents = step.extents(0);
  const Extents pads = step.bounds.sizes_in(node.input(1));
  require(pads.size() == 2 * extents.size(), "it has ", pads.size(), " pads for ", extents.size(),
          " axes");
  Term x = step.term(step.bounds.masked(node.input(0), extents, fill));
  for (int axis = 0; axis < x.rank(); ++axis) {
    const Extent &before = pads[axis], &after = pads[axis + extents.size()];
    require_paddable(!before.count && std::min(before.bound, after.bound) >= 0,
                     "crop one, or pad it in front by such a size");
    require(std::max(before.bound, after.bound) < kMaxElements, "its pads are too large");
    const auto filling = [&](const Extent& amount) {
      Shape shape = x.shape();
      shape[axis] = amount.bound;
      return x.number(fill).expand(shape);
    };
    if (before.bound + after.bound == 0) continue;
    x = ops::join(node.graph, {filling(before), x, filling(after)}, axis);
    Extent& extent = extents[axis];
    if (extent.count || after.count)
      extent.count = step.count(extent) + step.count(before) + step.count(after);
    extent.bound = x.shape()[axis];
  }
  return step.marked({x}, extents);
}

}  // namespace

Rules shape_rules() {
  return {
      {"Concat", {concat}},       {"ConstantOfShape", {constant_of_shape, 0}},
      {"Expand", {expand, 1}},    {"Flatten", {flatten}},
      {"Range", {range, 1}},      {"Reshape", {reshape, 1}},
      {"Shape", {shape}},         {"Size", {size}},
      {"Slice", {slice, 2}},      {"Split", {split}},
      {"Squeeze", {squeeze}},     {"Transpose", {transpose}},
      {"Unsqueeze", {unsqueeze}}, {"Pad", {pad, 1}},
  };
}

}  // namespace knap::bounded
