// Operators that make a bounded value, and those that index with one or into one.
#include "compiler/bounded/rules.h"

namespace knap::bounded {
namespace {

// The builders in ops/selection.cpp give the count after their outputs.
ValueId counted(const Step& step, ValueId padded, Extents extents, int axis, ValueId count) {
  extents[axis] = {step.term(padded).shape()[axis], count};
  return step.bounds.mark(padded, extents);
}

ValueId masked_input(const Step& step, size_t input, double fill) {
  return step.bounds.masked(step.node.input(input), step.extents(input), fill);
}

Values non_max_suppression(const Step& step) {
  const SourceNode& node = step.node;
  step.allow_padding_in(2);
  const Extents boxes = step.extents(0);
  Extents scores = step.extents(1);
  require(boxes.size() == 3 && scores.size() == 3, "boxes ", node.shape(0), " do not fit scores ",
          node.shape(1));
  scores[0] = step.bounds.agreed(boxes[0], scores[0]);
  scores[2] = step.bounds.agreed(boxes[1], scores[2]);
  const Term all = Term(node, 1).slice(2, 0, scores[2].bound);
  SourceNode padded = node.with_input(0, Term(node, 0).slice(1, 0, scores[2].bound));
  padded.replace_input(1,
                       step.bounds.masked(all, scores, std::numeric_limits<double>::quiet_NaN()));
  const Values y = step.builder(padded);
  return {counted(step, y[0], step.bounds.extents(y[0]), 0, y[1])};
}

Values non_zero(const Step& step) {
  const Values y = step.builder(step.node.with_input(0, masked_input(step, 0, 0)));
  return {counted(step, y[0], step.bounds.extents(y[0]), 1, y[1])};
}

Values compress(const Step& step) {
  const SourceNode& node = step.node;
  const bool flattens = !node.has("axis") && node.shape(0).rank() != 1;
  require_paddable(!flattens || !step.bounds.is_bounded(node.input(0)), "flatten one");
  const Extents data = flattens ? Extents{{node.shape(0).count()}} : step.extents(0);
  const int axis = flattens ? 0 : step.axis(0);
  require(node.shape(1).rank() == 1, "its condition has shape ", node.shape(1), ", not one axis");
  const Extent usable{std::min(node.shape(1)[0], data[axis].bound), data[axis].count};
  const Term condition = step.term(masked_input(step, 1, 0)).slice(0, 0, usable.bound);
  const Values y = step.builder(node.with_input(1, step.bounds.masked(condition, {usable}, 0)));
  return {counted(step, y[0], data, axis, y[1])};
}

Values unique(const Step& step) {
  step.allow_padding_in(0);
  Values y = step.builder(step.node);
  for (const int i : {0, 1, 3}) {
    const int axis = i == 0 && step.node.has("axis") ? step.axis(0) : 0;
    y[i] = counted(step, y[i], step.bounds.extents(y[i]), axis, y[4]);
  }
  y.pop_back();
  return y;
}

// Input 1 as indices into axes of these sizes, which repeat along its last axis. Negative ones
// count from the real end, those in the data's padding fail the run, and padded ones are 0.
ValueId safe_indices(const Step& step, const Extents& sizes) {
  Term indices = Term(step.node, 1).cast(Type::I64);
  if (counted_axes(sizes) > 0) {
    const Term counts =
        sizes.size() == 1 ? step.count(sizes[0]) : step.term(step.bounds.counts_of(sizes));
    const Term zero = step.integer(0);
    const Term outside = step.integer(kMaxElements);
    indices = choose(less(indices, zero), indices + counts, indices);
    indices = choose(less(indices, zero), outside, choose(less(indices, counts), indices, outside));
    indices = step.term(step.bounds.masked(indices, step.extents(1), 0));
    const fb::CheckIndexT check{
        .sizes = {kMaxElements},
        .message = "an index is outside a result whose size depends on the data"};
    return step.node.graph.add(check, {indices});
  }
  return step.bounds.masked(indices, step.extents(1), 0);
}

Values gather(const Step& step) {
  Extents extents = step.extents(0);
  const int axis = step.axis(0);
  const Values y = step.builder(step.node.with_input(1, safe_indices(step, {extents[axis]})));
  const Extents indices = step.extents(1);
  extents.insert(extents.erase(extents.begin() + axis), indices.begin(), indices.end());
  return step.marked(y, extents);
}

Values gather_nd(const Step& step) {
  const Extents data = step.extents(0);
  Extents extents = step.extents(1);
  const int64_t batch = step.node.integer("batch_dims", 0);
  require(!extents.empty() && batch >= 0 && batch <= std::ssize(data) - extents.back().bound,
          "indices ", step.node.shape(1), " do not fit data ", step.node.shape(0));
  const auto first = data.begin() + batch;
  const auto end = first + extents.back().bound;
  require_paddable(!extents.back().count && counted_axes({data.begin(), first}) == 0,
                   "work along that axis");
  extents.pop_back();
  extents.insert(extents.end(), end, data.end());
  return step.marked(step.builder(step.node.with_input(1, safe_indices(step, {first, end}))),
                     extents);
}

Values gather_elements(const Step& step) {
  const Extents data = step.extents(0);
  const Extents extents = step.extents(1);
  const int axis = step.axis(0);
  const Values y = step.builder(step.node.with_input(1, safe_indices(step, {data[axis]})));
  for (int i = 0; i < std::ssize(data); ++i)
    require_paddable(i == axis || !data[i].count || data[i].count == extents[i].count,
                     "match it with indices of another size");
  return step.marked(y, extents);
}

Values roi_align(const Step& step) {
  const SourceNode& node = step.node;
  require_paddable(!step.bounds.is_bounded(node.input(0)) && node.shape(1).rank() == 2 &&
                       node.shape(2).rank() == 1,
                   "take these inputs");
  const Extent regions = step.bounds.agreed(step.extents(1)[0], step.extents(2)[0]);
  SourceNode padded = node;
  for (const size_t i : {1, 2})
    padded.replace_input(i, step.term(masked_input(step, i, 0)).slice(0, 0, regions.bound));
  const Values y = step.builder(padded);
  Extents extents = step.bounds.extents(y[0]);
  extents[0] = regions;
  return step.marked(y, extents);
}

}  // namespace

Rules selection_rules() {
  return {
      {"Compress", {.apply = compress, .is_source = true}},
      {"Gather", {gather}},
      {"GatherElements", {gather_elements}},
      {"GatherND", {gather_nd}},
      {"NonMaxSuppression", {.apply = non_max_suppression, .is_source = true}},
      {"NonZero", {.apply = non_zero, .is_source = true}},
      {"RoiAlign", {roi_align}},
      {"Unique", {.apply = unique, .is_source = true}},
  };
}

}  // namespace knap::bounded
