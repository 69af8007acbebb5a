#include "compiler/import/summary.h"

#include "compiler/import/functions.h"
#include "compiler/import/inputs.h"
#include "compiler/import/support.h"

namespace knap::import {
namespace {

std::string type_name(const onnx::TypeProto& type) {
  if (!type.has_tensor_type()) return type.value_case() == 0 ? "no type" : "not a tensor";
  const int number = type.tensor_type().elem_type();
  try {
    return to_text(element_type(number));
  } catch (const Error&) {
    return onnx::TensorProto::DataType_IsValid(number) ? onnx::TensorProto::DataType_Name(number)
                                                       : join_text("type ", number);
  }
}

Summary::Port port_of(const onnx::ValueInfoProto& info) {
  return {info.name(), type_name(info.type()), declared_shape(info)};
}

void count_nodes(const OnnxFile& file, const onnx::GraphProto& graph, Summary& summary) {
  for (const auto& node : graph.node()) {
    const std::string operation = operator_name(node);
    ++summary.operators[operation];
    if (!is_supported(file, node))
      summary.unsupported.push_back({label_of(node), operation, opset_of(file, node)});
    for (const auto& attribute : node.attribute()) count_nodes(file, attribute.g(), summary);
  }
}

}  // namespace

Summary summarize_onnx(const std::string& path, const ir::Limits& limits) {
  OnnxFile file = in_context([&] { return path; }, [&] { return read_onnx_file(path); });
  Summary summary{.ir_version = file.model->ir_version(), .producer = file.model->producer_name()};
  if (!file.model->producer_version().empty())
    summary.producer += " " + file.model->producer_version();
  for (const auto& [domain, version] : file.opsets)
    summary.opsets[domain.empty() ? "ai.onnx" : domain] = version;
  for (const auto* input : real_inputs(file.model->graph()))
    summary.inputs.push_back(port_of(*input));
  for (const auto& output : file.model->graph().output())
    summary.outputs.push_back(port_of(output));
  bool inlined = false;
  try {
    inline_functions(file);
    inlined = true;
    Log quiet;
    Translator translator(file, quiet);
    translate_model(translator, {.limits = limits});
  } catch (const Error& error) {
    summary.problem = error.what();
  }
  // Inlining that stopped part way has left the graph incomplete.
  if (!inlined) file = read_onnx_file(path);
  count_nodes(file, file.model->graph(), summary);
  return summary;
}

}  // namespace knap::import
