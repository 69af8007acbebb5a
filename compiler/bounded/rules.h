// How each ONNX operator treats padded inputs. One without a rule refuses them.
#pragma once

#include <map>

#include "compiler/bounded/bounds.h"
#include "compiler/ops/term.h"

namespace knap::bounded {

using import::normalize_axis;
using ops::Term;

// A node on its way through a rule.
struct Step {
  Bounds& bounds;
  const SourceNode& node;
  Builder builder;

  Extents extents(size_t input) const { return bounds.extents(node.input(input)); }
  Term term(ValueId value) const { return {node.graph, value}; }
  Term count(const Extent& extent) const { return term(bounds.count_of(extent)); }
  Term integer(int64_t value) const { return term(ir::constant<int64_t>(node.graph, {}, {value})); }
  int axis(int64_t fallback) const {
    return normalize_axis(node.integer("axis", fallback), node.shape(0).rank());
  }
  Values marked(Values values, const Extents& extents) const {
    for (ValueId& value : values) value = bounds.mark(value, extents);
    return values;
  }
  // For a rule that only expects padding in the first `inputs`.
  void allow_padding_in(size_t inputs) const {
    for (size_t i = inputs; i < node.input_count(); ++i)
      require_paddable(!node.has_input(i) || !bounds.is_bounded(node.input(i)),
                       join_text("take one as input ", i));
  }
};

struct Rule {
  Values (*apply)(const Step& step);
  // An input that gives the result's size. The rule also applies when that holds counts.
  std::optional<size_t> size_input;
  // The result is bounded whatever the inputs are.
  bool is_source = false;
};
using Rules = std::map<std::string, Rule>;

Rules arithmetic_rules();
Rules selection_rules();
Rules shape_rules();

inline Shape bounds_of(const Extents& extents) {
  Shape shape;
  for (const Extent& extent : extents) shape.push_back(extent.bound);
  return shape;
}

inline bool stretches(const Extent& extent) { return extent.bound == 1 && !extent.count; }

inline int64_t counted_axes(const Extents& extents) {
  return std::ranges::count_if(extents, [](const Extent& axis) { return axis.count.has_value(); });
}

}  // namespace knap::bounded
