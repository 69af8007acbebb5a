#include "targets/cpu/cpu_target.h"

#include "compiler/passes/fp16_scaling.h"
#include "compiler/passes/match.h"
#include "compiler/passes/passes.h"
#include "targets/cpu/requant.h"

namespace knap::cpu {

void CpuTarget::prepare(ir::Graph& graph) const { passes::pack_stem(graph, false); }

// The tile fits its input to FP16 in each run. A layer that needs more than that stays FP32.
void CpuTarget::use_fp16(ir::Graph& whole, const LayerNames& layers,
                         const passes::MeasuredPeaks& measured) const {
  const auto scalings = passes::choose_fp16_scaling(whole, measured, [&](const ir::Node& conv) {
    return conv.as<fb::ConvT>()->groups == 1 && whole[conv.inputs[1]].shape[1] >= kLanes &&
           layers.contains(conv.origin.name);
  });
  ir::rewrite(whole, [&](ir::Graph& graph, const ir::Node& node) -> passes::Replacement {
    const auto scaling = scalings.find(node.outputs[0]);
    if (scaling == scalings.end() || !scaling->second.is_plain()) return std::nullopt;
    std::vector<ir::ValueId> inputs = node.inputs;
    inputs[1] = ir::cast(graph, inputs[1], Type::F16);
    return graph.add(fb::ConvT(*node.as<fb::ConvT>()), inputs);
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
