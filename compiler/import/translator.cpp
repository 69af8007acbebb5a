#include "compiler/import/translator.h"

#include <bit>
#include <cmath>

#include "compiler/import/support.h"
#include "compiler/import/tensors.h"
#include "compiler/ir/costs.h"
#include "compiler/ops/table.h"

namespace knap::import {
namespace {

// Each use of a subgraph goes through its names and attributes, but not through its weights.
int64_t steps_to_read(const onnx::GraphProto& body) {
  int64_t steps = 0;
  const auto text = [&](const std::string& name) { steps += 64 + std::ssize(name); };
  for (const auto& input : body.input()) text(input.name());
  for (const auto& output : body.output()) text(output.name());
  for (const auto& dense : body.initializer()) text(dense.name());
  for (const auto& sparse : body.sparse_initializer()) text(sparse.values().name());
  for (const auto& node : body.node()) {
    for (const std::string* name : {&node.name(), &node.op_type(), &node.domain()}) text(*name);
    std::ranges::for_each(node.input(), text);
    std::ranges::for_each(node.output(), text);
    for (const auto& attribute : node.attribute()) {
      text(attribute.s());
      std::ranges::for_each(attribute.strings(), text);
      steps += int64_t{16} * (attribute.ints_size() + attribute.floats_size());
    }
  }
  return steps;
}

bool holds_non_finite(const ir::Value& value) {
  constexpr uint16_t kHalfExponent = 0x7c00;
  const auto is_odd = [](auto number) { return !std::isfinite(number); };
  if (!value.is_constant()) return false;
  if (value.type == Type::F32) return std::ranges::any_of(value.elements<float>(), is_odd);
  if (value.type == Type::F64) return std::ranges::any_of(value.elements<double>(), is_odd);
  return value.type == Type::F16 &&
         std::ranges::any_of(value.elements<uint16_t>(),
                             [](uint16_t bits) { return (bits & kHalfExponent) == kHalfExponent; });
}

}  // namespace

void Translator::set_limits(const ir::Limits& limits) {
  graph.budget = ir::Budget(limits);
  count_new_files();
}

void Translator::count_new_files() {
  graph.budget.add_file_bytes(file.bytes - std::exchange(counted_file_bytes_, file.bytes));
}

void Translator::pay_for_new_nodes() {
  for (; paid_nodes_ < graph.node_count(); ++paid_nodes_) {
    const ir::Node& node = graph[static_cast<ir::NodeId>(paid_nodes_)];
    if (node.outputs.empty()) continue;
    const Types outputs = ir::types_of(graph, node.outputs);
    for (const TensorType& output : outputs) graph.budget.check_tensor(output);
    graph.budget.spend_loaded_bytes(
        ir::bytes_to_load(node.op, ir::types_of(graph, node.inputs), outputs));
  }
}

void Translator::translate(const onnx::GraphProto& source, Scope& scope, const Nodes& nodes) {
  // A subgraph's nodes count as the node that holds it.
  std::unordered_map<const onnx::NodeProto*, uint32_t> places;
  if (!subgraphs_.contains(&source)) {
    for (const onnx::NodeProto& node : source.node())
      places.emplace(&node, file.written_places.at(places.size()));
  }
  for (const onnx::NodeProto* node : nodes) {
    if (!places.empty()) source_ = ir::SourceNodes(places.at(node));
    try {
      in_context([&] { return describe(*node); }, [&] { import_node(*node, scope); });
    } catch (const std::bad_alloc&) {
      fail(KNAP_ERROR_MEMORY, describe(*node),
           ": out of memory; free some, or use a smaller model or input size");
    }
  }
  if (observer) observer(source, scope, nodes);
}

void Translator::import_node(const onnx::NodeProto& node, Scope& scope) {
  if (!is_supported(file, node)) throw UnsupportedNodeReached{};
  graph.set_origin({label_of(node), ++position_, source_});
  non_finite_input_.reset();
  const SourceNode source(graph, scope, node, opset_of(file, node));
  refuse_stray_sequences(node, source);
  const auto* kernel = kernel_outputs(file, node);
  const Values outputs =
      kernel != nullptr
          ? call_kernel(source, node, *kernel)
          : bounds.build(source, node.op_type(),
                         ops::find_operator(domain_of(node.domain()), node.op_type())->build);
  pay_for_new_nodes();
  for (int i = 0; i < node.output_size(); ++i) {
    if (node.output(i).empty()) continue;
    require(i < std::ssize(outputs), "its output ", i, " is not supported");
    scope.bind(node.output(i), outputs[i]);
    if (non_finite_input_ && graph[outputs[i]].is_constant() && is_float(graph[outputs[i]].type))
      non_finite_.emplace(outputs[i], *non_finite_input_);
  }
}

void Translator::refuse_stray_sequences(const onnx::NodeProto& node,
                                        const SourceNode& source) const {
  if (!sequences.any()) return;
  const std::string name = operator_name(node);
  if (name.starts_with("Sequence") || name == "ConcatFromSequence" || name == "Identity" ||
      name == "Loop")
    return;
  for (size_t i = 0; i < source.input_count(); ++i) {
    require(!source.has_input(i) || !sequences.contains(source.input(i)), "its input ", i,
            " is a sequence where it needs a tensor; export the model again");
  }
}

std::optional<Packing> Translator::packing(ValueId value) const {
  return packings_.contains(value) ? std::optional(packings_.at(value)) : std::nullopt;
}

Integers Translator::next_noise_key(const onnx::NodeProto& node) {
  const onnx::AttributeProto* own = find_attribute(node, "seed");
  if (own == nullptr) return {seed, noise_uses_[nullptr]++};
  return {seed, noise_uses_[&node]++, std::bit_cast<int32_t>(own->f())};
}

void Translator::note_if_non_finite(ValueId input) {
  const auto stored = non_finite_.find(input);
  if (stored == non_finite_.end()) return;
  non_finite_input_ = stored->second;
  ir::Origin origin = graph.origin();
  origin.non_finite_weight = graph[stored->second].name;
  graph.set_origin(std::move(origin));
}

Values Translator::call(const onnx::GraphProto& body, Scope& outer, const Values& arguments,
                        const std::string& caller) {
  expanded_nodes_ += 1 + body.node_size();
  if (expanded_nodes_ > kMaxExpandedNodes) {
    fail(kRefusal, "the model's loops unroll past the limit of ", kMaxExpandedNodes,
         " nodes; export the loop's body alone and repeat it in the application");
  }
  Subgraph& known = subgraphs_[&body];
  if (known.steps == 0) known.steps = steps_to_read(body);
  graph.budget.spend_steps(known.steps);
  // Before IR version 4, initializers are listed after the real inputs.
  require(body.input_size() >= std::ssize(arguments), "its subgraph takes ", body.input_size(),
          " input(s), but is given ", arguments.size());
  Scope scope(*this, body, &outer);
  for (int i = 0; i < std::ssize(arguments); ++i) scope.bind(body.input(i).name(), arguments[i]);
  std::vector<std::string> names;
  for (const auto& output : body.output()) names.push_back(output.name());
  if (!known.schedule) known.schedule = scope.schedule(names, log);
  translate(body, scope, *known.schedule);
  Values results;
  for (const std::string& name : names) results.push_back(scope.resolve(name));
  graph.set_origin({caller, ++position_, source_});
  bounds.watch(results);
  return results;
}

ValueId Translator::tensor(const onnx::TensorProto& stored) {
  if (tensors_.contains(&stored)) return tensors_.at(&stored);
  const StoredTensor read = read_tensor(stored, file);
  count_new_files();
  // Any number of tensors may point at the same external bytes.
  graph.budget.spend_bytes(read.type.bytes());
  const ValueId value = tensors_[&stored] = add_stored(graph, read);
  if (const auto narrow = packing_of(read.onnx_type)) packings_.emplace(value, *narrow);
  if (holds_non_finite(graph[value])) non_finite_.emplace(value, value);
  return value;
}

ValueId Translator::tensor(const onnx::SparseTensorProto& stored) {
  if (tensors_.contains(&stored)) return tensors_.at(&stored);
  const int64_t bytes = read_tensor(stored.values(), file).type.bytes();
  count_new_files();
  in_context([&] { return join_text("sparse tensor '", stored.values().name(), "'"); },
             [&] { graph.budget.spend_bytes(bytes + dense_type(stored).bytes()); });
  return tensors_[&stored] = add_stored(graph, read_tensor(stored, file));
}

}  // namespace knap::import
