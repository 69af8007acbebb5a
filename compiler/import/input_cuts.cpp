#include "compiler/import/input_cuts.h"

#include "compiler/import/cut_points.h"
#include "compiler/import/inputs.h"

namespace knap::import {
namespace {

bool is_chosen(const Options& options, const std::string& name) {
  return options.inputs.empty() || std::ranges::count(options.inputs, name) > 0;
}

onnx::ValueInfoProto inner_input(const onnx::GraphProto& source, const std::string& name) {
  int type = onnx::TensorProto::FLOAT;
  for (const auto& info : source.value_info()) {
    if (info.name() == name) type = info.type().tensor_type().elem_type();
  }
  onnx::ValueInfoProto input;
  input.set_name(name);
  input.mutable_type()->mutable_tensor_type()->set_elem_type(type);
  return input;
}

}  // namespace

void cut_at_inputs(Scope& scope, const onnx::GraphProto& source, const Options& options) {
  const std::vector<std::string> own = names_of(real_inputs(source));
  for (const std::string& name : options.inputs) {
    require(std::ranges::count(options.inputs, name) == 1, "inputs names '", name,
            "' twice; keep one");
    if (std::ranges::count(own, name) > 0 || scope.cut_at(name)) continue;
    require(!scope.declares(name), "inputs names '", name,
            "', which holds weights; name an input of the model, or a node's result");
    const std::string similar = scope.suggestions(name);
    fail(KNAP_ERROR_MODEL, "inputs names '", name, "', which is not in the graph; ",
         similar.empty() ? "check the name" : "similar are " + similar);
  }
  if (const auto missing = missing_input(scope, source, options, output_names(source, options)))
    fail(KNAP_ERROR_MODEL, "the outputs also depend on '", *missing, "'; add it to inputs");
}

std::optional<std::string> missing_input(const Scope& scope, const onnx::GraphProto& source,
                                         const Options& options,
                                         const std::vector<std::string>& results) {
  if (options.inputs.empty()) return std::nullopt;
  const std::set<std::string> needed = scope.needed_for(results);
  for (const std::string& name : names_of(real_inputs(source))) {
    if (needed.contains(name) && !is_chosen(options, name) && !options.input_values.contains(name))
      return name;
  }
  return std::nullopt;
}

std::vector<onnx::ValueInfoProto> inputs_after_cut(const onnx::GraphProto& source,
                                                   const Options& options) {
  const std::vector<const onnx::ValueInfoProto*> own = real_inputs(source);
  std::vector<onnx::ValueInfoProto> inputs;
  for (const std::string& name : options.inputs) {
    const auto kept =
        std::ranges::find_if(own, [&](const auto* info) { return info->name() == name; });
    inputs.push_back(kept == own.end() ? inner_input(source, name) : **kept);
  }
  for (const onnx::ValueInfoProto* info : own) {
    const bool is_fixed_input = options.input_values.contains(info->name());
    if (options.inputs.empty() || (is_fixed_input && !is_chosen(options, info->name())))
      inputs.push_back(*info);
  }
  return inputs;
}

}  // namespace knap::import
