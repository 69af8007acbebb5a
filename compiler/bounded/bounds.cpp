#include "compiler/bounded/rules.h"

namespace knap::bounded {
namespace {

const Rule* find_rule(const std::string& op) {
  static const Rules kRules = [] {
    Rules all = shape_rules();
    all.merge(arithmetic_rules());
    all.merge(selection_rules());
    return all;
  }();
  const auto found = kRules.find(op);
  return found == kRules.end() ? nullptr : &found->second;
}

bool any_input(const SourceNode& node, FunctionRef<bool(ValueId)> test) {
  for (size_t i = 0; i < node.input_count(); ++i) {
    if (node.has_input(i) && test(node.input(i))) return true;
  }
  return false;
}

Term padded_to(Term x, const Shape& shape) {
  for (int axis = 0; axis < shape.rank(); ++axis) {
    Shape rest = x.shape();
    rest[axis] = shape[axis] - rest[axis];
    if (rest[axis] > 0) x = ops::join(x.graph(), {x, x.number(0).expand(rest)}, axis);
  }
  return x;
}

}  // namespace

void require_paddable(bool holds, const std::string& what) {
  if (holds) return;
  fail(import::kRefusal, "it follows a result whose size depends on the data, and cannot ", what,
       "; cut the graph before this node with --output, and do the rest in the application");
}

Values Bounds::build(const SourceNode& node, const std::string& op, Builder builder) {
  const Rule* rule = find_rule(op);
  const bool is_source = rule != nullptr && rule->is_source;
  if (is_source ||
      (!extents_.empty() && any_input(node, [&](ValueId x) { return is_bounded(x); }))) {
    require_paddable(rule != nullptr, "work on one");
    return rule->apply({*this, node, builder});
  }
  if (!extents_.empty() && rule != nullptr && rule->size_input &&
      node.has_input(*rule->size_input) && holds_counts(node.input(*rule->size_input)))
    return rule->apply({*this, node, builder});
  return build_unbounded(node, op, builder);
}

Values Bounds::build_unbounded(const SourceNode& node, const std::string& op, Builder builder) {
  const Values outer = std::exchange(watched_, {});
  Values outputs;
  try {
    outputs = builder(node);
  } catch (const Error& error) {
    watched_ = outer;
    // The builder's advice, to fix the model's inputs, would not help.
    require_paddable(error.status() != import::kRefusal || op == "If" ||
                         !any_input(node, [&](ValueId x) { return holds_counts(x); }),
                     "take that size as an input");
    throw;
  }
  for (const ValueId result : std::exchange(watched_, outer))
    require_paddable(std::ranges::count(outputs, result) > 0, "take one out of its subgraph");
  if (!extents_.empty()) {
    for (ValueId& output : outputs) output = simplified(output);
  }
  return outputs;
}

// The fixed sizes that are picked out of a bounded value's shape are constants again.
ValueId Bounds::simplified(ValueId value) {
  if (graph_[value].is_constant() || is_bounded(value)) return value;
  Integers numbers;
  for (const Interval& element : intervals_.of(value)) {
    if (!element.is_fixed() || std::abs(element.low) > kMaxElements) return value;
    numbers.push_back(static_cast<int64_t>(element.low));
  }
  if (numbers.empty()) return value;
  return ir::cast(graph_, ir::constant(graph_, graph_[value].shape, numbers), graph_[value].type);
}

void Bounds::watch(const Values& results) {
  std::ranges::copy_if(results, std::back_inserter(watched_),
                       [&](ValueId result) { return is_bounded(result); });
}

std::optional<ValueId> Bounds::choose(ValueId flag, ValueId chosen, ValueId otherwise) {
  if (!is_bounded(chosen) && !is_bounded(otherwise)) return std::nullopt;
  Extents merged = extents(chosen);
  const Extents other = extents(otherwise);
  require_paddable(merged.size() == other.size(), "choose between two ranks");
  for (size_t axis = 0; axis < merged.size(); ++axis) {
    Extent& extent = merged[axis];
    if (extent.count == other[axis].count && extent.bound == other[axis].bound) continue;
    extent = {std::max(extent.bound, other[axis].bound),
              ir::select(graph_, flag, count_of(extent), count_of(other[axis]))};
  }
  std::erase_if(watched_, [&](ValueId value) { return value == chosen || value == otherwise; });
  const Shape shape = bounds_of(merged);
  return mark(ir::select(graph_, flag, padded_to({graph_, chosen}, shape),
                         padded_to({graph_, otherwise}, shape)),
              merged);
}

ValueId Bounds::trimmed(ValueId output, ValueId source) {
  return is_bounded(source) ? graph_.add(fb::TrimT{}, {output, counts_of(extents(source))})
                            : output;
}

Extents Bounds::extents(ValueId value) const {
  if (is_bounded(value)) return extents_.at(value);
  Extents full;
  for (const int64_t size : graph_[value].shape) full.push_back({size});
  return full;
}

ValueId Bounds::mark(ValueId padded, const Extents& extents) {
  Extents open = extents;
  Shape real = bounds_of(extents);
  require_paddable(graph_[padded].shape == real, "work on one of this shape");
  for (int axis = 0; axis < real.rank(); ++axis) {
    Extent& extent = open[axis];
    if (!extent.count) continue;
    if (extent.bound > 0 && !graph_[*extent.count].is_constant()) {
      intervals_.add_count(*extent.count, extent.bound);
      continue;
    }
    if (extent.bound > 0) real[axis] = ir::integers_of(graph_, *extent.count)[0];
    extent = {real[axis]};
  }
  padded =
      ir::slice(graph_, padded, Shape::filled(real.rank(), 0), Shape::filled(real.rank(), 1), real);
  if (counted_axes(open) == 0) return padded;
  const ValueId value = graph_.add(fb::ReshapeT{.shape = real.vector()}, {padded});
  extents_[value] = open;
  return value;
}

ValueId Bounds::count_of(const Extent& extent) {
  return extent.count ? *extent.count : ir::constant<int64_t>(graph_, {}, {extent.bound});
}

ValueId Bounds::counts_of(const Extents& extents) {
  Values counts;
  for (const Extent& extent : extents) counts.push_back(ir::reshape(graph_, count_of(extent), {1}));
  return counts.empty() ? ir::constant(graph_, Integers{})
                        : simplified(ir::concat(graph_, counts, 0));
}

bool Bounds::holds_counts(ValueId list) {
  return std::ranges::any_of(intervals_.of(list), &Interval::from_count);
}

Extents Bounds::sizes_in(ValueId list) {
  Extents sizes;
  if (graph_[list].is_constant()) {
    for (const int64_t size : ir::integers_of(graph_, list)) sizes.push_back({size});
    return sizes;
  }
  const Term flat = Term(graph_, list).cast(Type::I64).reshape({graph_[list].shape.count()});
  for (const Interval& size : intervals_.of(list)) {
    require_paddable(size.is_fixed() || (size.low >= 0 && size.high < kMaxElements),
                     "find an upper bound for its own size");
    const int64_t index = std::ssize(sizes);
    sizes.push_back({static_cast<int64_t>(std::clamp(size.high, -0x1p62, 0x1p62))});
    if (!size.is_fixed())
      sizes.back().count = size.count ? *size.count : flat.slice(0, index, 1).reshape({});
  }
  require_paddable(std::ssize(sizes) == flat.shape()[0], "read these sizes");
  return sizes;
}

ValueId Bounds::checked(ValueId count, ValueId holds, const std::string& message) {
  const Term number(graph_, count);
  const Term fails = ops::choose({graph_, holds}, number.number(0), number.number(1));
  return number +
         Term(graph_, graph_.add(fb::CheckIndexT{.sizes = {1}, .message = message}, {fails}));
}

Extent Bounds::agreed(const Extent& a, const Extent& b) {
  const int64_t bound = std::min(a.bound, b.bound);
  if (a.count == b.count) {
    require(a.count || a.bound == b.bound, "sizes ", a.bound, " and ", b.bound, " do not match");
    return {bound, a.count};
  }
  const ValueId same = ir::binary(graph_, fb::BinaryKind::Equal, count_of(a), count_of(b));
  return {bound,
          checked(count_of(a), same,
                  "two sizes that depend on the data differ, and such a size is never broadcast")};
}

ValueId Bounds::masked(ValueId value, const Extents& extents, double fill,
                       std::optional<int> axis) {
  Term x(graph_, value);
  for (int i = 0; i < x.rank(); ++i) {
    if (!extents[i].count || axis.value_or(i) != i) continue;
    const Term is_real =
        less(ops::positions(graph_, extents[i].bound, i, x.rank()), {graph_, *extents[i].count});
    x = ops::choose(is_real, x, x.number(fill));
  }
  return x;
}

}  // namespace knap::bounded
