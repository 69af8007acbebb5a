// A transposed convolution ends by spreading channels over pixels. If only a last 1x1 layer
// follows, that runs first, on all groups at once, and leaves the CPU a few channels to spread.
#include "compiler/forms/zone.h"

namespace knap::forms {
namespace {

Replacement before_spread(Zone& zone, const Node& conv) {
  Graph& graph = zone.graph;
  const auto* op = conv.as<fb::ConvT>();
  const ValueId x = conv.inputs[0], result = conv.outputs[0];
  const auto* spread = graph.produced_by<fb::DepthToSpaceT>(x);
  if (op == nullptr || spread == nullptr || !is_pointwise(graph, conv) ||
      graph.only_reader(x) == nullptr || !zone.holds(x) || !zone.holds(result) ||
      zone.feeds_layer(result) || graph[result].quant.scales.size() > 1 ||
      graph[result].shape.part(2, 4) != graph[x].shape.part(2, 4))
    return std::nullopt;
  const ValueId source = graph.producer(x)->inputs[0];
  const int64_t groups = spread->rows * spread->columns, kernels = graph[result].shape[1];
  const int64_t width = graph[source].shape[1] / groups;
  if (groups * kernels > 2 * zone.lanes(x)) return std::nullopt;
  std::vector<ValueId> rows;
  std::vector<float> units;
  for (int64_t group = 0; group < groups; ++group) {
    std::vector<int32_t> columns(groups * width, -1);
    for (int32_t c = 0; c < spread->channels; ++c) columns[group * width + c] = c;
    rows.push_back(ir::remap(graph, conv.inputs[1], {{}, columns, {}, {}}));
    std::ranges::copy(graph[conv.inputs[1]].sum_units, std::back_inserter(units));
  }
  const ValueId weights = ir::concat(graph, rows, 0);
  graph.set_sum_units(weights, units);
  const ValueId bias = ir::concat(graph, std::vector(groups, conv.inputs[2]), 0);
  const ValueId by_group = graph.add(*op, {source, weights, bias});
  graph.set_quant(by_group, graph[result].quant);
  graph.continue_from(*graph.producer(x));
  zone.wishes.measured.erase(partition::layer_key(graph, conv));
  return graph.add(
      fb::DepthToSpaceT{.rows = spread->rows, .columns = spread->columns, .channels = kernels},
      {by_group});
}

}  // namespace

void postpone_spreads(const Request& request) {
  Zone zone(request);
  zone.rewrite([&](const Node& node) { return before_spread(zone, node); });
}

}  // namespace knap::forms
