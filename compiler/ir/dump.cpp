#include "compiler/ir/dump.h"

#include <flatbuffers/minireflect.h>

#include <unordered_map>

namespace knap::ir {
namespace {

// Tables make some attributes very long.
constexpr size_t kMaxAttributeText = 200;

std::string attribute_text(const fb::OpUnion& op) {
  flatbuffers::FlatBufferBuilder builder;
  builder.Finish(op.Pack(builder));
  const flatbuffers::TypeTable* all = fb::OpTypeTable();
  const flatbuffers::TypeTable* table =
      all->type_refs[all->type_codes[static_cast<int>(op.type)].sequence_ref]();
  const std::string text = flatbuffers::FlatBufferToString(builder.GetBufferPointer(), table);
  return text.size() > kMaxAttributeText ? text.substr(0, kMaxAttributeText) + "... }" : text;
}

}  // namespace

std::string dump(const Graph& graph) {
  std::unordered_map<ValueId, size_t> numbers;
  const auto use = [&](ValueId id) {
    if (graph[id].is_constant()) return join_text("const ", graph[id]);
    return join_text("%", numbers.emplace(id, numbers.size()).first->second);
  };
  const auto define = [&](ValueId id) { return join_text(use(id), ": ", graph[id]); };
  const auto list = [](const std::vector<ValueId>& values, const auto& text) {
    std::string all;
    for (const ValueId value : values) all += (all.empty() ? "" : ", ") + text(value);
    return all;
  };
  std::string text;
  for (const Port& port : graph.inputs())
    text += join_text("input ", define(port.value), "  # ", printable(port.name), "\n");
  for (const NodeId id : graph.order()) {
    const Node& node = graph[id];
    text += list(node.outputs, define);
    text += join_text(" = ", fb::EnumNameOp(node.op.type), "(", list(node.inputs, use), ") ",
                      attribute_text(node.op), "  # ", printable(node.origin.name), "\n");
  }
  for (const Port& port : graph.outputs())
    text += join_text("output ", use(port.value), "  # ", printable(port.name), "\n");
  return text;
}

}  // namespace knap::ir
