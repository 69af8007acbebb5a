// ONNX's sequences, which exist only during import. Each is a list of values, for which an empty
// constant of their type stands wherever a name needs a value.
#pragma once

#include "compiler/import/source_node.h"

namespace knap::import {

class Sequences {
 public:
  explicit Sequences(ir::Graph& graph) : graph_(graph) {}

  bool any() const { return !lists_.empty(); }
  bool contains(ValueId value) const { return lists_.contains(value); }
  ValueId add(Values elements, Type type);
  // Refuses a tensor.
  const Values& elements(ValueId sequence) const;
  // Follows ir::Graph::replace().
  void replace(ValueId from, ValueId to);

 private:
  ir::Graph& graph_;
  std::unordered_map<ValueId, Values> lists_;
};

}  // namespace knap::import
