// The part of a graph that the NPU could hold, and rewrites that are tried out on it.
#pragma once

#include "compiler/forms/forms.h"
#include "compiler/ir/linear.h"
#include "compiler/passes/match.h"

namespace knap::forms {

using namespace passes;

class Zone {
 public:
  explicit Zone(const Request& request);

  // Whether the value is INT8, or is float and comes from FP16 layers with nothing in between that
  // has to leave the NPU.
  bool holds(ValueId value);
  bool holds_halves(ValueId value) { return graph[value].type == Type::F32 && holds(value); }
  // For values that the graph had at first.
  bool feeds_layer(ValueId value) const { return needed_.contains(value); }
  int64_t lanes(ValueId value) const { return lanes_of(precision(value)); }
  partition::Offer offer(const Node& node) const;

  // Keeps the nodes that `build` adds if it gives a value, and the NPU takes all layers among them.
  Replacement attempt(FunctionRef<Replacement()> build);
  // As ir::rewrite, with each call of the rule an attempt.
  void rewrite(FunctionRef<Replacement(const Node&)> rule);

  Graph& graph;
  const Target& target;
  partition::Fp16Wishes& wishes;

 private:
  Type precision(ValueId value) const {
    return graph[value].type == Type::I8 ? Type::I8 : Type::F16;
  }

  std::set<ValueId> needed_;
  std::map<ValueId, bool> held_;
};

}  // namespace knap::forms
