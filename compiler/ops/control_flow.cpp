// If, Loop and Scan. The program stays a straight line: loops are unrolled, and where a condition
// is only known at run time, both sides are compiled and one is chosen. The runtime finds out
// which steps it can leave out.
#include "compiler/bounded/bounds.h"
#include "compiler/import/sequences.h"
#include "compiler/ops/table.h"

namespace knap::ops {
namespace {

constexpr int64_t kMaxTurns = 10'000;
// Exceptions are slow, and a loop may meet a failing branch on each turn.
constexpr int64_t kStepsToFail = 50'000;

ValueId as_flag(ir::Graph& graph, ValueId value) {
  require(graph[value].shape.count() == 1, "its condition is ", graph[value], ", not one value");
  return ir::cast(graph, ir::reshape(graph, value, {}), Type::Bool);
}

std::optional<bool> known(ir::Graph& graph, ValueId flag) {
  if (!graph[flag].is_constant()) return std::nullopt;
  return graph[flag].elements<uint8_t>()[0] != 0;
}

ValueId negated(ir::Graph& graph, ValueId flag) {
  return ir::select(graph, flag, ir::scalar(graph, 0, Type::Bool),
                    ir::scalar(graph, 1, Type::Bool));
}

// Which input holds the indices of a node that fails a run when they are out of range.
std::optional<size_t> fallible_input(ir::Graph& graph, const ir::Node& node) {
  std::vector<int64_t> sizes;
  size_t input = 1;
  if (const auto* gather = node.as<fb::GatherT>()) {
    sizes = {graph[node.inputs[0]].shape[gather->axis]};
  } else if (node.as<fb::ScatterT>() != nullptr) {
    sizes = {graph[node.inputs[0]].shape[0]};
  } else if (const auto* check = node.as<fb::CheckIndexT>()) {
    sizes = check->sizes;
    input = 0;
  }
  if (sizes.empty() || graph[node.inputs[input]].shape.count() == 0) return std::nullopt;
  const int64_t size = std::ranges::min(sizes);
  require(size > 0, "'", node.origin.name, "' indexes an empty tensor");
  const ir::Value& indices = graph[node.inputs[input]];
  const auto is_inside = [&](int64_t index) { return index >= 0 && index < size; };
  if (indices.is_constant()) graph.budget.spend_steps(indices.shape.count());
  if (indices.is_constant() && std::ranges::all_of(indices.elements<int64_t>(), is_inside))
    return std::nullopt;
  return input;
}

// The subgraph may run whether or not it is `taken`, so its indices are 0 when it is not.
Values call_guarded(const SourceNode& node, const std::string& name, const Values& arguments,
                    ValueId taken) {
  ir::Graph& graph = node.graph;
  const size_t first = graph.node_count();
  Values results = node.call(name, arguments);
  for (size_t id = first, end = graph.node_count(); id < end; ++id) {
    const ir::Node& inner = graph[static_cast<ir::NodeId>(id)];
    const auto input = inner.outputs.empty() ? std::nullopt : fallible_input(graph, inner);
    if (!input) continue;
    graph.set_origin(inner.origin);
    Values inputs = inner.inputs;
    inputs[*input] = ir::select(graph, taken, inputs[*input], ir::scalar(graph, 0, Type::I64));
    const ValueId unguarded = inner.outputs[0];
    const ValueId guarded = graph.add_node(inner.op, inputs)[0];
    graph.replace(unguarded, guarded);
    node.sequences().replace(unguarded, guarded);
    std::ranges::replace(results, unguarded, guarded);
  }
  return results;
}

Values choose(const SourceNode& node, ValueId flag, const Values& chosen, const Values& otherwise,
              const char* sides) {
  ir::Graph& graph = node.graph;
  require(chosen.size() == otherwise.size(), sides, " give different numbers of values");
  Values results;
  for (size_t i = 0; i < chosen.size(); ++i) {
    if (import::Sequences& lists = node.sequences();
        lists.contains(chosen[i]) || lists.contains(otherwise[i])) {
      const Values& a = lists.elements(chosen[i]);
      const Values& b = lists.elements(otherwise[i]);
      if (a.size() != b.size()) {
        fail(import::kRefusal, sides, " give sequences of ", a.size(), " and ", b.size(),
             ", so its condition must be known at compile time, but ", node.how_to_fix(flag));
      }
      results.push_back(lists.add(choose(node, flag, a, b, sides), graph[chosen[i]].type));
      continue;
    }
    if (const auto padded = node.bounds().choose(flag, chosen[i], otherwise[i])) {
      results.push_back(*padded);
      continue;
    }
    const ir::Value& a = graph[chosen[i]];
    const ir::Value& b = graph[otherwise[i]];
    if (a.type != b.type || a.shape != b.shape) {
      fail(import::kRefusal, sides, " give ", a, " and ", b,
           ", so its condition must be known at compile time, but ", node.how_to_fix(flag));
    }
    const bool same =
        chosen[i] == otherwise[i] || ir::same_constant(graph, chosen[i], otherwise[i]);
    results.push_back(same ? chosen[i] : ir::select(graph, flag, chosen[i], otherwise[i]));
  }
  return results;
}

struct Branch {
  const char* name;
  ValueId taken;
  Values results;
  std::string problem;  // why it cannot be compiled
};

Branch try_branch(const SourceNode& node, const char* name, ValueId taken) {
  try {
    return {name, taken, call_guarded(node, name, {}, taken), ""};
  } catch (const Error& error) {
    if (error.status() != KNAP_ERROR_MODEL && error.status() != KNAP_ERROR_INPUT) throw;
    node.graph.budget.spend_steps(kStepsToFail + 64 * std::ssize(std::string_view(error.what())));
    return {name, taken, {}, error.what()};
  }
}

// Exporters leave branches for other input sizes, such as another sample rate's.
Values fail_if_taken(const SourceNode& node, const Branch& broken, Values results) {
  ir::Graph& graph = node.graph;
  const std::string cause = join_text("cannot be compiled at these shapes (", broken.problem, ")");
  node.warn(join_text("a run that takes its ", broken.name, " will fail, as that ", cause));
  const fb::CheckIndexT check{
      .sizes = {1},
      .message = join_text("these inputs take the ", broken.name, " of an If, which ", cause,
                           "; compile the model with the shapes that go with them")};
  const ValueId passed =
      ir::cast(graph, graph.add(check, {ir::cast(graph, broken.taken, Type::I64)}), Type::Bool);
  // Reading the check keeps it in the program.
  const auto read_check = [&](ValueId& value) { value = ir::select(graph, passed, value, value); };
  for (ValueId& result : results) {
    if (!node.sequences().contains(result)) {
      read_check(result);
      continue;
    }
    Values elements = node.sequences().elements(result);
    std::ranges::for_each(elements, read_check);
    result = node.sequences().add(elements, graph[result].type);
  }
  return results;
}

Values if_else(const SourceNode& node) {
  const ValueId flag = as_flag(node.graph, node.input(0));
  if (const auto decided = known(node.graph, flag))
    return node.call(*decided ? "then_branch" : "else_branch", {});
  const Branch yes = try_branch(node, "then_branch", flag);
  const Branch no = try_branch(node, "else_branch", negated(node.graph, flag));
  require(yes.problem.empty() || no.problem.empty(),
          "neither branch can be compiled: ", yes.problem, "; and ", no.problem);
  if (!yes.problem.empty()) return fail_if_taken(node, yes, no.results);
  if (!no.problem.empty()) return fail_if_taken(node, no, yes.results);
  return choose(node, flag, yes.results, no.results, "its branches");
}

void check_turns(int64_t turns) {
  if (turns <= kMaxTurns) return;
  fail(import::kRefusal, "it can take more than ", kMaxTurns,
       " turns, which is the limit for unrolling; export it with a lower maximum, or export its "
       "body alone and repeat that in the application");
}

// Along a new axis. With no parts, `sample` gives their type.
ValueId stack(ir::Graph& graph, Values parts, ValueId sample, int64_t written_axis) {
  const Shape part = graph[sample].shape;
  const int axis = normalize_axis(written_axis, part.rank() + 1);
  Shape shape = part.part(0, axis);
  shape.push_back(parts.empty() ? 0 : 1);
  shape.append(part.part(axis, part.rank()));
  if (parts.empty()) return ir::filled(graph, shape, 0, graph[sample].type);
  for (ValueId& value : parts) {
    require(graph[value].shape == part, "a scan output changes shape between turns, from ",
            graph[value].shape, " to ", part);
    value = ir::reshape(graph, value, shape);
  }
  return ir::concat(graph, parts, axis);
}

// Position `index` of the axis, without that axis. Zeros if the axis is empty.
ValueId pick(ir::Graph& graph, ValueId x, int axis, int64_t index) {
  const Shape from = graph[x].shape;
  Shape shape = from.part(0, axis);
  shape.append(from.part(axis + 1, from.rank()));
  if (from[axis] == 0) return ir::filled(graph, shape, 0, graph[x].type);
  return ir::reshape(graph, ir::slice_axis(graph, x, axis, index, 1), shape);
}

// Column `index` of the turns' results.
Values column(const std::vector<Values>& turns, size_t index) {
  Values values;
  for (const Values& results : turns) values.push_back(results[index]);
  return values;
}

Values loop(const SourceNode& node) {
  ir::Graph& graph = node.graph;
  int64_t limit = std::numeric_limits<int64_t>::max();
  if (node.has_input(0)) {
    const Integers count = node.integers_input(0);
    require(count.size() == 1, "its trip count is not one number");
    limit = count[0];
  }
  // The body's condition counts even without this input, as it does in ONNX Runtime.
  ValueId condition = node.has_input(1) ? node.input(1) : ir::scalar(graph, 1, Type::Bool);
  ValueId active = as_flag(graph, condition);
  Values carried;
  for (size_t index = 2; index < node.input_count(); ++index) carried.push_back(node.input(index));
  const size_t scans = node.output_count() - std::min(node.output_count(), carried.size());
  const auto run_body = [&](int64_t turn) {
    Values arguments{ir::constant<int64_t>(graph, {}, {turn}), condition};
    arguments.insert(arguments.end(), carried.begin(), carried.end());
    const Values results = known(graph, active) ? node.call("body", arguments)
                                                : call_guarded(node, "body", arguments, active);
    require(results.size() > carried.size() + scans, "its body gives too few outputs");
    return results;
  };

  std::vector<Values> turns;
  for (int64_t turn = 0; turn < limit && known(graph, active).value_or(true); ++turn) {
    const bool certain = known(graph, active).has_value();
    if (!certain && (scans > 0 || limit > kMaxTurns)) {
      fail(import::kRefusal,
           scans > 0 ? "it has scan outputs" : join_text("it has no maximum up to ", kMaxTurns),
           ", so its number of turns must be known at compile time, but ", node.how_to_fix(active));
    }
    check_turns(turn + 1);
    const Values& results = turns.emplace_back(run_body(turn));
    // A body that hands its condition on will never stop early.
    if (certain && results[0] == condition) check_turns(limit);
    const Values next(results.begin() + 1, results.begin() + 1 + std::ssize(carried));
    carried = certain ? next : choose(node, active, next, carried, "its turns");
    condition = results[0];
    const ValueId goes_on = as_flag(graph, condition);
    active = certain || !known(graph, goes_on).value_or(true)
                 ? goes_on
                 : ir::select(graph, active, goes_on, active);
  }
  if (scans == 0) return carried;
  const Values sample = turns.empty() ? run_body(0) : turns.back();
  for (size_t index = 1 + carried.size(), end = index + scans; index < end; ++index)
    carried.push_back(stack(graph, column(turns, index), sample[index], 0));
  return carried;
}

int64_t entry_or_zero(const Integers& list, size_t index) {
  return index < list.size() ? list[index] : 0;
}

// `inputs` are the states, then the sequences.
Values scan_once(const SourceNode& node, const Values& inputs, size_t states) {
  ir::Graph& graph = node.graph;
  const Integers backward = node.integers(node.opset < 9 ? "directions" : "scan_input_directions");
  std::vector<int> axes;
  int64_t length = 0;
  for (size_t i = states; i < inputs.size(); ++i) {
    const Shape& shape = graph[inputs[i]].shape;
    axes.push_back(
        normalize_axis(entry_or_zero(node.integers("scan_input_axes"), i - states), shape.rank()));
    require(i == states || shape[axes.back()] == length, "its sequences differ in length");
    length = shape[axes.back()];
  }
  check_turns(length);
  Values carried(inputs.begin(), inputs.begin() + static_cast<ptrdiff_t>(states));
  const auto run_body = [&](int64_t turn) {
    Values arguments = carried;
    for (size_t i = 0; i < axes.size(); ++i) {
      const int64_t index = entry_or_zero(backward, i) != 0 ? length - 1 - turn : turn;
      arguments.push_back(pick(graph, inputs[states + i], axes[i], index));
    }
    const Values results = node.call("body", arguments);
    require(results.size() >= states, "its body gives too few outputs");
    return results;
  };
  std::vector<Values> turns;
  for (int64_t turn = 0; turn < length; ++turn)
    std::copy_n(turns.emplace_back(run_body(turn)).begin(), states, carried.begin());
  const Values sample = turns.empty() ? run_body(0) : turns.back();
  for (size_t i = 0; states + i < sample.size(); ++i) {
    Values parts = column(turns, states + i);
    if (entry_or_zero(node.integers("scan_output_directions"), i) != 0) std::ranges::reverse(parts);
    carried.push_back(stack(graph, parts, sample[states + i],
                            entry_or_zero(node.integers("scan_output_axes"), i)));
  }
  return carried;
}

// Opset 8 has a batch axis on everything, and a length for each sequence, past which come zeros.
Values scan_batch(const SourceNode& node, const Values& inputs, size_t states) {
  ir::Graph& graph = node.graph;
  const Shape sequences = graph[inputs.back()].shape;
  require(sequences.rank() >= 2 && sequences[0] > 0, "its sequences need a batch and a time axis");
  check_turns(sequences[0] * std::max<int64_t>(sequences[1], 1));
  const Integers lengths =
      node.has_input(0) ? node.integers_input(0) : Integers(sequences[0], sequences[1]);
  require(std::ssize(lengths) == sequences[0], "it needs one length for each sequence");
  std::vector<Values> batch;
  for (const int64_t length : lengths) {
    require(length >= 0 && length <= sequences[1], "length ", length, " is outside its sequences");
    Values item;
    for (const ValueId input : inputs) {
      require(graph[input].shape.rank() > 0 && graph[input].shape[0] == sequences[0],
              "its inputs differ in batch size");
      const ValueId one = pick(graph, input, 0, std::ssize(batch));
      item.push_back(item.size() < states ? one : ir::slice_axis(graph, one, 0, 0, length));
    }
    Values& results = batch.emplace_back(scan_once(node, item, states));
    for (size_t i = states; i < results.size() && length < sequences[1]; ++i) {
      Shape rest = graph[results[i]].shape;
      rest[0] = sequences[1] - length;
      results[i] =
          ir::concat(graph, {results[i], ir::filled(graph, rest, 0, graph[results[i]].type)}, 0);
    }
  }
  Values outputs;
  for (size_t i = 0; i < batch[0].size(); ++i)
    outputs.push_back(stack(graph, column(batch, i), batch[0][i], 0));
  return outputs;
}

Values scan(const SourceNode& node) {
  const bool batched = node.opset < 9;
  Values inputs;
  for (size_t i = batched ? 1 : 0; i < node.input_count(); ++i) inputs.push_back(node.input(i));
  const int64_t sequences = node.integer("num_scan_inputs");
  require(sequences > 0 && sequences <= std::ssize(inputs), "num_scan_inputs is ", sequences,
          ", but it has ", inputs.size(), " input(s)");
  return (batched ? scan_batch : scan_once)(node, inputs, inputs.size() - sequences);
}

}  // namespace

Operators control_flow_operators() {
  return {
      {"If", if_else, "With a run-time condition, both branches must give the same shapes"},
      {"Loop", loop, "A known maximum of up to 10,000 turns; with scan outputs, a known count"},
      {"Scan", scan, "Up to 10,000 turns"},
  };
}

}  // namespace knap::ops
