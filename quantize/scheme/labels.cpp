#include "quantize/scheme/labels.h"

#include <map>

#include "compiler/text.h"
#include "quantize/rewrite/parts.h"
#include "quantize/scheme/yaml_text.h"

namespace knap::quantize {
namespace {

std::string name_in_source(const ir::Graph& graph, ir::ValueId id, Sizes sizes) {
  const ir::Value& value = graph[id];
  const std::string shape = sizes == Sizes::kAny ? "" : " " + to_text(value.shape);
  const ir::Node* producer = graph.producer(id);
  // A picture has its input's values, however a target pads and packs it.
  if (graph.produced_by<fb::ImageT>(id) != nullptr) return producer->origin.name;
  if (!value.name.empty()) return value.name;
  if (producer != nullptr) {
    return join_text(producer->origin.name, " (", fb::EnumNameOp(producer->op.type), shape, ")");
  }
  return join_text(value.readers.empty() ? "" : graph[*value.readers.begin()].origin.name,
                   " (constant", shape, ")");
}

}  // namespace

Labels labels_for(const std::vector<std::string>& names) {
  Labels labels;
  std::set<std::string> taken;
  for (const std::string& name : names) {
    const std::string readable = as_read_back(name);
    std::string label = readable;
    for (int copy = 2; !taken.insert(label).second; ++copy) label = join_text(readable, "#", copy);
    labels.push_back(label);
  }
  return labels;
}

std::vector<ir::ValueId> ranged_values(const ir::Graph& graph) {
  std::vector<ir::ValueId> values = Region(graph).measured();
  std::ranges::copy(part_values(graph), std::back_inserter(values));
  std::map<ir::ValueId, size_t> places;
  for (const ir::NodeId id : graph.order()) places.emplace(graph[id].outputs[0], places.size() + 1);
  std::ranges::stable_sort(values, {}, [&](ir::ValueId value) { return places[value]; });
  return values;
}

Labels tensor_labels(const ir::Graph& graph, const std::vector<ir::ValueId>& values, Sizes sizes) {
  std::vector<std::string> names(values.size());
  std::ranges::transform(values, names.begin(),
                         [&](ir::ValueId value) { return name_in_source(graph, value, sizes); });
  return labels_for(names);
}

bool SourceLabels::is_name(const std::string& label) {
  if (readable_.empty()) {
    for (const std::string& name : names_) readable_.insert(as_read_back(name));
  }
  return readable_.contains(label);
}

bool SourceLabels::contains(const std::string& label) {
  if (is_name(label)) return true;
  std::string name = label;
  const size_t mark = name.find_last_not_of("0123456789");
  if (mark != std::string::npos && name[mark] == '#' && !name.ends_with('#')) name.resize(mark);
  if (is_name(name)) return true;
  if (name.ends_with(')')) return is_name(name.substr(0, name.rfind(" (")));
  // The part of a last convolution: "box before sigmoid".
  constexpr std::string_view kBefore = " before ";
  const size_t last = name.rfind(kBefore);
  return last != std::string::npos && is_name(name.substr(0, name.find(kBefore))) &&
         is_name(name.substr(last + kBefore.size()));
}

std::string listed(const Labels& labels) {
  constexpr ptrdiff_t kMostListed = 8;
  const ptrdiff_t count = std::min(std::ssize(labels), kMostListed);
  return join_text(
      "'", joined({labels.begin(), labels.begin() + count}, "', '"), "'",
      count < std::ssize(labels) ? join_text(" and ", labels.size() - count, " more") : "");
}

}  // namespace knap::quantize
