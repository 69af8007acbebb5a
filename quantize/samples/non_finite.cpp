#include "quantize/samples/non_finite.h"

#include <cmath>

#include "compiler/text.h"

namespace knap::quantize {
namespace {

bool is_odd_constant(const ir::Value& value, bool infinity_counts) {
  return value.is_constant() && value.type == Type::F32 &&
         std::ranges::any_of(value.elements<float>(), [&](float x) {
           return std::isnan(x) || (infinity_counts && std::isinf(x));
         });
}

void refuse_odd_constants(const ir::Graph& graph, const ir::Node& node, bool infinity_counts) {
  for (const ir::ValueId input : node.inputs) {
    if (!is_odd_constant(graph[input], infinity_counts)) continue;
    const std::string& stored = node.origin.non_finite_weight;
    const std::string& name = stored.empty() ? graph[input].name : stored;
    fail(KNAP_ERROR_MODEL, ir::describe(node), ": ",
         name.empty() ? "a constant computed from its weights" : "its weight '" + name + "'",
         " holds NaN or infinity; export the model again from sound weights");
  }
}

std::set<ir::ValueId> non_finite_values(const ir::Graph& graph, const Calibration& one) {
  std::vector<ir::ValueId> watched;
  for (const ir::Port& port : graph.inputs()) watched.push_back(port.value);
  for (const ir::NodeId id : graph.order())
    std::ranges::copy(graph[id].outputs, std::back_inserter(watched));
  std::erase_if(watched, [&](ir::ValueId value) { return graph[value].type != Type::F32; });
  std::set<ir::ValueId> found;
  Log silent;
  observe(graph, watched, one, silent, "", [&](ir::ValueId value, const View& view, size_t) {
    for_surfaces(view, [&](const Surface& surface) {
      for (int64_t pixel = 0; pixel < surface.pixels; ++pixel) {
        const std::span<const float> lanes(surface.data + pixel * surface.step, surface.lanes);
        if (!std::ranges::all_of(lanes, [](float x) { return std::isfinite(x); }))
          found.insert(value);
      }
    });
  });
  return found;
}

}  // namespace

void check_weights(const ir::Graph& graph, const std::set<ir::ValueId>& float_layers) {
  for (const ir::NodeId id : graph.order()) {
    const ir::Node& node = graph[id];
    const auto* binary = node.as<fb::BinaryT>();
    if (node.as<fb::ConvT>() != nullptr)
      refuse_odd_constants(graph, node, !float_layers.contains(node.outputs[0]));
    if (binary != nullptr && binary->kind <= fb::BinaryKind::Div)
      refuse_odd_constants(graph, node, false);
  }
}

void blame_non_finite(const ir::Graph& graph, ir::ValueId value, const Calibration& data,
                      size_t sample) {
  if (graph[value].is_constant()) {
    for (const ir::NodeId reader : graph[value].readers)
      refuse_odd_constants(graph, graph[reader], true);
  }
  const std::vector<std::string>& files = data.samples[sample];
  const std::set<ir::ValueId> odd = non_finite_values(graph, {{files}, data.image});
  while (const ir::Node* node = graph.producer(value)) {
    const auto from =
        std::ranges::find_if(node->inputs, [&](ir::ValueId input) { return odd.contains(input); });
    if (from == node->inputs.end()) {
      refuse_odd_constants(graph, *node, true);
      fail(KNAP_ERROR_MODEL, ir::describe(*node), " makes NaN or infinity from finite values with ",
           joined(files, " "), "; check its weights, that sample, --mean and --std");
    }
    value = *from;
  }
  fail(KNAP_ERROR_MODEL, joined(files, " "), ": the sample holds infinity in input '",
       graph[value].name, "'; mend it, or take it out");
}

}  // namespace knap::quantize
