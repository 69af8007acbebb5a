#include "targets/cpu/cpu_target.h"

#include "compiler/passes/passes.h"
#include "targets/cpu/requant.h"

namespace knap::cpu {

void CpuTarget::prepare(ir::Graph& graph) const { passes::pack_stem(graph, false); }

void CpuTarget::lower(ir::Graph& graph) const {
  passes::fuse_residuals(graph);
  lower_int8_convolutions(graph);
  passes::assign_layouts(graph);
}

}  // namespace knap::cpu
