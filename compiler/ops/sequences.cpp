// Sequences whose lengths are known at compile time. They leave nothing in the graph.
#include "compiler/import/sequences.h"

#include "compiler/import/element_type.h"
#include "compiler/ops/term.h"

namespace knap::ops {
namespace {

Values listed(const SourceNode& node, size_t index = 0) {
  return node.sequences().elements(node.input(index));
}

// Like the node's first input.
Values as_sequence(const SourceNode& node, Values elements) {
  return {node.sequences().add(std::move(elements), node.type(0))};
}

// Input `index`, counted from the front. It may be up to `last`.
int64_t position_in(const SourceNode& node, size_t index, const Values& list, int64_t last) {
  const int64_t written = node.has_input(index) ? single_integer(node, index) : last;
  const int64_t position = written < 0 ? written + std::ssize(list) : written;
  require(position >= 0 && position <= last, "position ", written, " is outside a sequence of ",
          list.size(), "; check the shapes given with --input-shape");
  return position;
}

Term stacked(ir::Graph& graph, Values parts, int64_t written_axis) {
  for (ValueId& part : parts) {
    const Shape from = graph[part].shape;
    const int axis = normalize_axis(written_axis, from.rank() + 1);
    Shape shape = from.part(0, axis);
    shape.push_back(1);
    shape.append(from.part(axis, from.rank()));
    part = ir::reshape(graph, part, shape);
  }
  return join(graph, parts, normalize_axis(written_axis, graph[parts[0]].shape.rank()));
}

Values sequence_empty(const SourceNode& node) {
  const Type type = import::element_type(node.integer("dtype", 1));
  return {node.sequences().add({}, is_float(type) ? Type::F32 : type)};
}

Values sequence_construct(const SourceNode& node) { return as_sequence(node, node.inputs()); }

Values sequence_length(const SourceNode& node) {
  return {ir::constant<int64_t>(node.graph, {}, {std::ssize(listed(node))})};
}

Values sequence_insert(const SourceNode& node) {
  Values list = listed(node);
  list.insert(list.begin() + position_in(node, 2, list, std::ssize(list)), node.input(1));
  // Exporters leave an empty sequence's type at its default.
  return {node.sequences().add(std::move(list), node.type(1))};
}

Values sequence_erase(const SourceNode& node) {
  Values list = listed(node);
  list.erase(list.begin() + position_in(node, 1, list, std::ssize(list) - 1));
  return as_sequence(node, std::move(list));
}

Values sequence_at(const SourceNode& node) {
  ir::Graph& graph = node.graph;
  const Values& list = node.sequences().elements(node.input(0));
  const auto is_like_first = [&](ValueId x) { return graph[x].shape == graph[list[0]].shape; };
  if (graph[node.input(1)].is_constant() || list.empty() ||
      !std::ranges::all_of(list, is_like_first))
    return {list[position_in(node, 1, list, std::ssize(list) - 1)]};
  return {stacked(graph, list, 0).gather(Term(node, 1).reshape({}))};
}

Values concat_from_sequence(const SourceNode& node) {
  const Values list = listed(node);
  require(!list.empty(), "its sequence is empty; check the shapes given with --input-shape");
  const int64_t axis = node.integer("axis");
  if (node.integer("new_axis", 0) != 0) return {stacked(node.graph, list, axis)};
  return {join(node.graph, list, normalize_axis(axis, node.graph[list[0]].shape.rank()))};
}

Integers split_sizes(const SourceNode& node, int64_t total) {
  if (node.has_input(1) && node.shape(1).rank() > 0) return node.integers_input(1);
  const int64_t each = node.has_input(1) ? single_integer(node, 1) : 1;
  require(each > 0, "it splits into parts of ", each, "; export it with a size above 0");
  node.graph.budget.spend_on_table(total / each);
  Integers sizes(total / each, each);
  if (total % each > 0) sizes.push_back(total % each);
  return sizes;
}

Values split_to_sequence(const SourceNode& node) {
  const Term x(node, 0);
  const int axis = normalize_axis(node.integer("axis", 0), x.rank());
  const int64_t total = x.shape()[axis];
  const bool drops_axis = !node.has_input(1) && node.integer("keepdims", 1) == 0;
  Shape without = x.shape().part(0, axis);
  without.append(x.shape().part(axis + 1, x.rank()));
  const std::string misfit = join_text("its parts do not add up to ", total,
                                       "; check the shapes given with --input-shape");
  Values parts;
  int64_t start = 0;
  for (const int64_t size : split_sizes(node, total)) {
    require(size >= 0 && size <= total - start, misfit);
    const Term part = x.slice(axis, start, size);
    parts.push_back(drops_axis ? part.reshape(without) : part);
    start += size;
  }
  require(start == total, misfit);
  return as_sequence(node, std::move(parts));
}

Values sequence_map(const SourceNode& node) {
  import::Sequences& sequences = node.sequences();
  const size_t length = listed(node).size();
  std::vector<Values> results(node.output_count());
  for (size_t turn = 0; turn < length; ++turn) {
    Values arguments = node.inputs();
    for (ValueId& argument : arguments) {
      if (!sequences.contains(argument)) continue;
      require(sequences.elements(argument).size() == length,
              "its sequences differ in length; check the shapes given with --input-shape");
      argument = sequences.elements(argument)[turn];
    }
    const Values given = node.call("body", arguments);
    require(given.size() >= results.size(), "its body gives too few outputs");
    for (size_t i = 0; i < results.size(); ++i) results[i].push_back(given[i]);
  }
  Values outputs;
  for (const Values& list : results)
    outputs.push_back(sequences.add(list, list.empty() ? node.type(0) : node.graph[list[0]].type));
  return outputs;
}

}  // namespace

Operators sequence_operators() {
  constexpr const char* kKnown = "the position is known at compile time";
  return {
      {"ConcatFromSequence", concat_from_sequence},
      {"SequenceAt", sequence_at, "with a run-time position, all elements have one shape"},
      {"SequenceConstruct", sequence_construct},
      {"SequenceEmpty", sequence_empty},
      {"SequenceErase", sequence_erase, kKnown},
      {"SequenceInsert", sequence_insert, kKnown},
      {"SequenceLength", sequence_length},
      {"SequenceMap", sequence_map},
      {"SplitToSequence", split_to_sequence},
  };
}

}  // namespace knap::ops
