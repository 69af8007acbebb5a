#include "compiler/import/cut_points.h"

#include <unordered_map>
#include <unordered_set>

namespace knap::import {

std::vector<std::string> output_names(const onnx::GraphProto& source, const Options& options) {
  if (!options.outputs.empty()) return options.outputs;
  std::vector<std::string> names;
  for (const auto& output : source.output()) names.push_back(output.name());
  return names;
}

std::vector<std::string> cut_points(const onnx::GraphProto& source) {
  const auto is_convolution = [](const onnx::NodeProto& node) {
    return (node.op_type() == "Conv" || node.op_type() == "ConvTranspose") &&
           !node.output().empty();
  };
  std::unordered_map<std::string_view, const onnx::NodeProto*> producers;
  std::vector<const onnx::NodeProto*> pending;
  for (const auto& node : source.node()) {
    for (const std::string& name : node.output()) producers[name] = &node;
    if (is_convolution(node)) pending.push_back(&node);
  }
  producers.erase("");
  std::unordered_set<const onnx::NodeProto*> feeds_convolution;
  while (!pending.empty()) {
    const onnx::NodeProto* node = pending.back();
    pending.pop_back();
    for (const std::string& name : node->input()) {
      const auto producer = producers.find(name);
      if (producer != producers.end() && feeds_convolution.insert(producer->second).second)
        pending.push_back(producer->second);
    }
  }
  std::vector<std::string> names;
  for (const auto& node : source.node()) {
    if (is_convolution(node) && !feeds_convolution.contains(&node)) names.push_back(node.output(0));
  }
  return names;
}

}  // namespace knap::import
