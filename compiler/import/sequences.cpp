#include "compiler/import/sequences.h"

namespace knap::import {

ValueId Sequences::add(Values elements, Type type) {
  graph_.budget.spend_bytes(std::ssize(elements), sizeof(ValueId));
  graph_.budget.spend_steps(std::ssize(elements), 4);
  for (const ValueId element : elements) {
    require(!contains(element), "it puts a sequence into a sequence; export it with one level");
    require(graph_[element].type == type, "it puts ", graph_[element].type, " into a sequence of ",
            type, "; export the model again");
  }
  const ValueId sequence = graph_.add_constant({type, {0}}, ir::allocate(0).first);
  lists_[sequence] = std::move(elements);
  return sequence;
}

const Values& Sequences::elements(ValueId sequence) const {
  require(contains(sequence),
          "it reads a tensor where it needs a sequence; export the model again");
  return lists_.at(sequence);
}

void Sequences::replace(ValueId from, ValueId to) {
  for (auto& [sequence, list] : lists_) {
    graph_.budget.spend_steps(std::ssize(list) + 8);
    std::ranges::replace(list, from, to);
  }
}

}  // namespace knap::import
