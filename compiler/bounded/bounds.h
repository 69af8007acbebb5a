// Tracks, during import, the values whose size depends on the data. Each is padded to a bound, and
// its padding may hold anything. See docs/bounded-results.md.
#pragma once

#include "compiler/bounded/intervals.h"
#include "compiler/import/source_node.h"

namespace knap::bounded {

using import::Integers;
using import::SourceNode;
using import::Values;
using ir::ValueId;

// One axis.
struct Extent {
  int64_t bound;
  std::optional<ValueId> count;  // an I64 scalar; without one the axis is full
};
using Extents = std::vector<Extent>;

using Builder = Values (*)(const SourceNode& node);

class Bounds {
 public:
  explicit Bounds(ir::Graph& graph) : graph_(graph), intervals_(graph) {}

  // Imports a node through its operator's builder, and refuses it if padding would spoil it.
  Values build(const SourceNode& node, const std::string& op, Builder builder);
  // A subgraph's results. The node that called it has to pass on those that are bounded.
  void watch(const Values& results);
  // The choice between two values, if either is bounded.
  std::optional<ValueId> choose(ValueId flag, ValueId chosen, ValueId otherwise);
  // What the model's output reads.
  ValueId trimmed(ValueId output, ValueId source);

  bool is_bounded(ValueId value) const { return extents_.contains(value); }
  Extents extents(ValueId value) const;
  // `padded` under a new id, since builders may give back their input.
  ValueId mark(ValueId padded, const Extents& extents);
  ValueId count_of(const Extent& extent);
  // As an I64 list.
  ValueId counts_of(const Extents& extents);
  // Whether a run-time list of numbers is computed from the size of a bounded value.
  bool holds_counts(ValueId list);
  // That list's elements. Those that are fixed have no count, and may be negative.
  Extents sizes_in(ValueId list);
  // The run fails unless the two are equal.
  Extent agreed(const Extent& a, const Extent& b);
  // `count`, in a run that fails unless `holds`.
  ValueId checked(ValueId count, ValueId holds, const std::string& message);
  // `value` with `fill` in the padding of one axis, or of all.
  ValueId masked(ValueId value, const Extents& extents, double fill, std::optional<int> axis = {});

 private:
  ValueId simplified(ValueId value);
  Values build_unbounded(const SourceNode& node, const std::string& op, Builder builder);

  ir::Graph& graph_;
  Intervals intervals_;
  std::unordered_map<ValueId, Extents> extents_;
  Values watched_;
};

// Refuses the node, with the way out, unless `holds`.
void require_paddable(bool holds, const std::string& what);

}  // namespace knap::bounded
