#include "quantize/scheme/hybrid_sections.h"

#include "quantize/scheme/labels.h"

namespace knap::quantize {
namespace {

using ValueSet = std::set<ir::ValueId>;

// A tensor that is fused away stands for the result of the node that took it in.
ValueSet values_called(const std::string& name, const import::Identity& source,
                       const ir::Graph& graph) {
  const std::vector<ir::ValueId> ranged = ranged_values(graph);
  const Labels labels = tensor_labels(graph, ranged);
  if (const auto label = std::ranges::find(labels, name); label != labels.end())
    return {ranged[label - labels.begin()]};
  ValueSet values;
  for (const ir::Port& port : graph.inputs()) {
    if (port.name == name) values.insert(port.value);
  }
  const std::optional<uint32_t> maker = source.maker_of(name);
  for (const ir::NodeId id : graph.order()) {
    const ir::Origin& origin = graph[id].origin;
    if (maker ? std::ranges::count(origin.sources.list(), *maker) > 0 : origin.name == name)
      values.insert(graph[id].outputs[0]);
  }
  require(!values.empty(), "the model computes no tensor '", name, "'", did_you_mean(name, labels));
  return values;
}

// The layers that the values are made from, or else go into: all, or only the nearest.
LayerNames layers_around(const ValueSet& start, bool before, bool nearest, const ir::Graph& graph) {
  LayerNames layers;
  ValueSet reached = start;
  std::vector<ir::NodeId> order = graph.order();
  if (before) std::ranges::reverse(order);
  for (const ir::NodeId id : order) {
    const ir::Node& node = graph[id];
    if (std::ranges::none_of(before ? node.outputs : node.inputs,
                             [&](ir::ValueId value) { return reached.contains(value); }))
      continue;
    const bool is_layer = node.as<fb::ConvT>() != nullptr;
    if (is_layer) layers.insert(node.origin.name);
    if (!is_layer || !nearest)
      std::ranges::copy(before ? node.inputs : node.outputs, std::inserter(reached, reached.end()));
  }
  return layers;
}

Precision precision_of(const std::string& type) {
  if (type == "float16") return Precision::kFp16;
  if (type == "float32") return Precision::kFp32;
  const std::optional<Precision> own = precision_named(type);
  if (!own) fail(KNAP_ERROR_MODEL, "'", type, "' is not float16, float32 or int8");
  return *own;
}

}  // namespace

LayerPrecisions read_hybrid_sections(const YAML::Node& root, const import::Identity& source,
                                     const ir::Graph& graph) {
  LayerPrecisions layers;
  const YAML::Node stretches = root[kStretchesSection];
  const auto is_pair = [](const YAML::Node& node) { return node.IsSequence() && node.size() == 2; };
  require(!stretches || stretches.IsNull() ||
              (stretches.IsSequence() && std::all_of(stretches.begin(), stretches.end(), is_pair)),
          "`", kStretchesSection, "` is a list of [first tensor, last tensor]");
  for (const YAML::Node& ends : stretches) {
    const std::string first = text_of(ends[0]), last = text_of(ends[1]);
    LayerNames between = layers_around(values_called(first, source, graph), false, false, graph);
    const LayerNames earlier =
        layers_around(values_called(last, source, graph), true, false, graph);
    std::erase_if(between, [&](const std::string& name) { return !earlier.contains(name); });
    require(!between.empty(), "`", kStretchesSection, "`: no convolution lies on the way from '",
            first, "' to '", last, "'; name the earlier tensor first");
    for (const std::string& name : between) layers[name] = Precision::kFp16;
  }
  for_entries(root[kTensorsSection], "tensor",
              [&](const std::string& tensor, const YAML::Node& type) {
                const ValueSet values = values_called(tensor, source, graph);
                LayerNames names = layers_around(values, true, true, graph);
                if (names.empty()) names = layers_around(values, false, true, graph);
                for (const std::string& name : names) layers[name] = precision_of(text_of(type));
              });
  return layers;
}

}  // namespace knap::quantize
