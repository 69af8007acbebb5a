#include "targets/cpu/cpu_target.h"

#include <cmath>

#include "compiler/passes/match.h"
#include "compiler/passes/passes.h"
#include "targets/cpu/requant.h"

namespace knap::cpu {

void CpuTarget::prepare(ir::Graph& graph) const { passes::pack_stem(graph, false); }

void CpuTarget::use_fp16(ir::Graph& whole, const LayerNames& layers) const {
  ir::rewrite(whole, [&](ir::Graph& graph, const ir::Node& node) -> passes::Replacement {
    const auto* conv = node.as<fb::ConvT>();
    if (conv == nullptr || conv->groups > 1 || !layers.contains(node.origin.name))
      return std::nullopt;
    const ir::Value& weights = graph[node.inputs[1]];
    const auto fits = [](float weight) { return std::abs(weight) <= 65504; };
    if (weights.type != Type::F32 || weights.shape[1] < kLanes ||
        !std::ranges::all_of(weights.elements<float>(), fits) || passes::sums_integers(graph, node))
      return std::nullopt;
    std::vector<ir::ValueId> inputs = node.inputs;
    inputs[1] = ir::cast(graph, inputs[1], Type::F16);
    return graph.add(fb::ConvT(*conv), inputs);
  });
}

// Only the ratio of these two costs matters.
double CpuTarget::float_cost(const ir::Graph& graph, const ir::Node& conv,
                             Precision /*precision*/) const {
  const int64_t macs =
      graph[conv.outputs[0]].shape.count() * graph[conv.inputs[1]].shape.count(1, 4);
  return static_cast<double>(macs) / 50e3;
}

double CpuTarget::border_cost(const TensorType& tensor) const {
  return static_cast<double>(tensor.shape.count()) / 2e3;
}

void CpuTarget::lower(ir::Graph& graph) const {
  if (optimizes) passes::fuse_residuals(graph);
  lower_int8_convolutions(graph);
  passes::assign_layouts(graph);
}

}  // namespace knap::cpu
