#include "targets/cpu/cpu_target.h"

#include "compiler/passes/passes.h"
#include "targets/cpu/requant.h"

namespace knap::cpu {

void CpuTarget::prepare(ir::Graph& graph) const { passes::pack_stem(graph, false); }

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
  passes::fuse_residuals(graph);
  lower_int8_convolutions(graph);
  passes::assign_layouts(graph);
}

}  // namespace knap::cpu
