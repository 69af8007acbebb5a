#include "targets/rk3588/rk3588_target.h"

#include "compiler/passes/passes.h"
#include "runtime/npu/weights.h"
#include "targets/cpu/cpu_target.h"
#include "targets/cpu/requant.h"
#include "targets/rk3588/arithmetic.h"
#include "targets/rk3588/conv_shape.h"
#include "targets/rk3588/encoder/cost_model.h"
#include "targets/rk3588/encoder/emit.h"
#include "targets/rk3588/fp16_layers.h"
#include "targets/rk3588/rewrites.h"

namespace knap::rk3588 {
namespace {

// The NPU works on whole groups of channels, so it reaches past the end of some tensors.
plan::Overhangs overhangs_of(const ir::Graph& graph, bool proven_only) {
  plan::Overhangs overhangs;
  const auto note = [&](ir::ValueId id, int64_t channels, bool written) {
    const ir::Value& value = graph[id];
    if (value.lanes == 0 || value.is_constant()) return;
    const int64_t bytes = (channels - round_up(value.shape[1], value.lanes)) *
                          value.shape.count(2, 4) * element_bytes(value.type);
    if (bytes > 0)
      overhangs[id] = {std::max(overhangs[id].bytes, bytes), overhangs[id].written || written};
  };
  for (const ir::NodeId id : graph.order()) {
    const ir::Node& node = graph[id];
    const ir::Value& output = graph[node.outputs[0]];
    if (node.as<fb::RemapT>() != nullptr && output.type == Type::I8 && output.lanes != 0) {
      note(node.outputs[0],
           round_up(output.shape[1], npu::WeightLayout::group_size(Type::I8, false)), true);
    }
    if (node.as<fb::ConvT>() == nullptr) continue;
    const ConvShape shape = shape_of(graph, node, proven_only);
    if (broken_limit(shape)) continue;
    note(node.outputs[0], programmed_channels(shape), true);
    if (shape.depthwise()) note(node.inputs[0], programmed_channels(shape), false);
    if (node.inputs.size() > 3) note(node.inputs[3], programmed_channels(shape), false);
  }
  return overhangs;
}

}  // namespace

void Rk3588Target::prepare(ir::Graph& graph) const {
  passes::pack_stem(graph, precision_ != Precision::kFp32);
  chain_wide_pools(graph, proven_only_ ? 3 : 5);
  if (precision_ == Precision::kFp16 || proven_only_) unfuse_activations(graph);
}

void Rk3588Target::use_fp16(ir::Graph& graph, const LayerNames& layers,
                            const passes::MeasuredPeaks& measured) const {
  unfuse_activations(graph, &layers);
  convolutions_to_fp16(graph, proven_only_, layers, measured);
}

double Rk3588Target::float_cost(const ir::Graph& graph, const ir::Node& conv,
                                Precision precision) const {
  ConvShape shape = shape_of(graph, conv, proven_only_);
  shape.in.type = Type::F16;
  const Shape& out = graph[conv.outputs[0]].shape;
  const Shape& weights = graph[conv.inputs[1]].shape;
  if (precision == Precision::kFp32 || broken_limit(shape))
    return cost::on_cpu(out.count() * weights.count(1, 4), 4 * out.count());
  ConvProblem problem{};
  problem.depthwise = shape.depthwise();
  problem.in_channels = weights[1];
  problem.kernels = weights[0];
  problem.y.out = out[0] * out[2];
  problem.x.out = out[3];
  problem.y.kernel = weights[2];
  problem.x.kernel = weights[3];
  const auto time_in = [&](Type type) {
    problem.type = type;
    return cost::convolution(problem, false);
  };
  // An activation other than ReLU is one more trip to the CPU.
  const fb::Function& activation = conv.as<fb::ConvT>()->activation;
  const bool stays = activation.kind() == fb::UnaryKind::Identity || is_relu(activation);
  return time_in(Type::F16) - time_in(Type::I8) + (stays ? 0 : border_cost(graph[conv.outputs[0]]));
}

// The CPU converts, so the NPU's job ends there. A byte and a float move for each element.
double Rk3588Target::border_cost(const TensorType& tensor) const {
  return cost::kJob + cost::on_cpu(0, 5 * tensor.shape.count());
}

void Rk3588Target::lower(ir::Graph& graph) const {
  lower_int8_convolutions(graph, proven_only_);
  cpu::lower_int8_convolutions(graph);
  lower_int8_sums(graph);
  if (optimizes) {
    passes::fuse_residuals(graph);
    if (!proven_only_) split_upsampling(graph);
    postpone_tail(graph);
  }
  passes::assign_layouts(graph);
}

// The CPU's own arithmetic runs much quicker than the twins.
void Rk3588Target::lower_for_search(ir::Graph& graph) const { cpu::CpuTarget().lower(graph); }

plan::Assembly Rk3588Target::assemble(ir::Graph& graph) const {
  plan::Assembly assembly = plan::assemble(graph, optimizes, overhangs_of(graph, proven_only_));
  emit(
      assembly.model,
      [&](uint64_t offset) { return assembly.constant_at(static_cast<int64_t>(offset)); },
      proven_only_);
  return assembly;
}

}  // namespace knap::rk3588
