#include "compiler/import/support.h"

#include "compiler/import/functions.h"
#include "compiler/ops/table.h"
#include "compiler/text.h"

namespace knap::import {
namespace {

constexpr int64_t kOldestOpset = 7;
constexpr int64_t kNewestOpset = 27;

// Forms from before opset 7 that today's rules would read differently without noticing.
bool has_retired_meaning(const onnx::NodeProto& node, int64_t opset) {
  if (opset >= kOldestOpset || !domain_of(node.domain()).empty()) return false;
  const std::string& type = node.op_type();
  const onnx::AttributeProto* broadcast = find_attribute(node, "broadcast");
  return (broadcast != nullptr && broadcast->i() != 0 && find_attribute(node, "axis") != nullptr) ||
         type == "PRelu" || type == "Upsample" || (type == "Tile" && opset < 6) ||
         ((type == "Pad" || type == "Split") && opset < 2);
}

void collect(const OnnxFile& file, const onnx::NodeProto& node, bool in_branch,
             std::vector<UnsupportedNode>& found) {
  if (!is_supported(file, node)) found.push_back({&node, in_branch});
  for (const auto& attribute : node.attribute()) {
    for (const auto& inner : attribute.g().node())
      collect(file, inner, in_branch || node.op_type() == "If", found);
  }
}

}  // namespace

int64_t opset_of(const OnnxFile& file, const onnx::NodeProto& node) {
  if (const auto* own = find_attribute(node, kOpsetAttribute)) return own->i();
  const auto found = file.opsets.find(domain_of(node.domain()));
  return found == file.opsets.end() ? 1 : found->second;
}

bool is_supported(const OnnxFile& file, const onnx::NodeProto& node) {
  if (kernel_outputs(file, node) != nullptr) return true;
  return ops::find_operator(domain_of(node.domain()), node.op_type()) != nullptr &&
         !has_retired_meaning(node, opset_of(file, node));
}

std::vector<UnsupportedNode> unsupported_nodes(const OnnxFile& file, const Nodes& nodes) {
  std::vector<UnsupportedNode> found;
  for (const onnx::NodeProto* node : nodes) collect(file, *node, false, found);
  return found;
}

std::string ways_to_support(const std::vector<UnsupportedNode>& nodes) {
  const auto has_foreign_layout = [](const UnsupportedNode& each) {
    const std::string name = operator_name(*each.node);
    return name.starts_with("com.microsoft.nchwc.") || name.starts_with("com.ms.internal.nhwc.") ||
           name.starts_with("com.microsoft.Nhwc") || name == "com.microsoft.QLinearConv";
  };
  if (std::ranges::any_of(nodes, has_foreign_layout))
    return join_text("ONNX Runtime has laid this model out for one processor; ", ops::kSaveExtended,
                     ".");
  const onnx::NodeProto& first = *nodes.at(0).node;
  return join_text(
      "Export the model without them, cut the graph before them with --output, or supply each:"
      "\n  as an ONNX function of that domain and name: --functions FILE.onnx"
      "\n  as a C kernel for knap_register_kernel(), with its outputs' shapes: --kernel ",
      shell_word(operator_name(first)), "=",
      joined(std::vector<std::string>(first.output_size(), "SHAPE"), ","));
}

void check_opset(const OnnxFile& file, Log& log) {
  const auto found = file.opsets.find("");
  if (found == file.opsets.end()) return;
  if (found->second > kNewestOpset) {
    log.warn(join_text("opset ", found->second, " is newer than ", kNewestOpset,
                       ", whose rules are used instead; check the results"));
  } else if (found->second < kOldestOpset) {
    log.warn(join_text("opset ", found->second, " is older than ", kOldestOpset,
                       "; check the results, or export the model with a newer opset"));
  }
}

}  // namespace knap::import
