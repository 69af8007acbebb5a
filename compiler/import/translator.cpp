#include "compiler/import/translator.h"

#include "compiler/import/support.h"
#include "compiler/import/tensors.h"
#include "compiler/ops/table.h"

namespace knap::import {

void Translator::translate(const onnx::GraphProto& source, Scope& scope, const Nodes& nodes) {
  for (const onnx::NodeProto* node : nodes)
    in_context([&] { return describe(*node); }, [&] { import_node(*node, scope); });
  if (observer) observer(source, scope, nodes);
}

void Translator::import_node(const onnx::NodeProto& node, Scope& scope) {
  if (!is_supported(file, node)) throw UnsupportedNodeReached{};
  graph.set_origin({label_of(node), ++position_});
  const SourceNode source(graph, scope, node, opset_of(file, node));
  const Values outputs = bounds.build(
      source, node.op_type(), ops::find_operator(domain_of(node.domain()), node.op_type())->build);
  for (int i = 0; i < node.output_size(); ++i) {
    if (node.output(i).empty()) continue;
    require(i < std::ssize(outputs), "its output ", i, " is not supported");
    scope.bind(node.output(i), outputs[i]);
  }
}

Values Translator::call(const onnx::GraphProto& body, Scope& outer, const Values& arguments,
                        const std::string& caller) {
  expanded_nodes_ += 1 + body.node_size();
  if (expanded_nodes_ > kMaxExpandedNodes) {
    fail(kRefusal, "the model's loops unroll to more than ", kMaxExpandedNodes,
         " nodes; export the loop's body alone and repeat it in the application");
  }
  // Before IR version 4, initializers are listed after the real inputs.
  require(body.input_size() >= std::ssize(arguments), "its subgraph takes ", body.input_size(),
          " input(s), but is given ", arguments.size());
  Scope scope(*this, body, &outer);
  for (int i = 0; i < std::ssize(arguments); ++i) scope.bind(body.input(i).name(), arguments[i]);
  std::vector<std::string> names;
  for (const auto& output : body.output()) names.push_back(output.name());
  if (!schedules_.contains(&body)) schedules_.emplace(&body, scope.schedule(names, log));
  translate(body, scope, schedules_.at(&body));
  Values results;
  for (const std::string& name : names) results.push_back(scope.resolve(name));
  graph.set_origin({caller, ++position_});
  bounds.watch(results);
  return results;
}

ValueId Translator::tensor(const onnx::TensorProto& stored) {
  if (!tensors_.contains(&stored)) tensors_.emplace(&stored, import_tensor(graph, stored, file));
  return tensors_.at(&stored);
}

ValueId Translator::tensor(const onnx::SparseTensorProto& stored) {
  if (!tensors_.contains(&stored))
    tensors_.emplace(&stored, add_stored(graph, read_tensor(stored, file)));
  return tensors_.at(&stored);
}

}  // namespace knap::import
