#include "targets/rockchip/rockchip_target.h"

#include <utility>

#include "compiler/ir/rewrite.h"
#include "targets/rockchip/arithmetic/requant.h"
#include "targets/rockchip/layers/layer.h"

namespace knap::rockchip {
namespace {

const char* why_no_kind(fb::Op op) {
  switch (op) {
    case fb::Op::Image:
      return "it prepares the caller's pixels for the NPU";
    case fb::Op::Relayout:
    case fb::Op::Cast:
    case fb::Op::Quantize:
    case fb::Op::Dequantize:
      return "it converts between the NPU's form and the CPU's";
    default:
      return "the NPU has no form of this operator that is known to be exact";
  }
}

// What holds for every kind, and leaves the layer its arithmetic. Empty if nothing is in the way.
std::string obstacle_to(const Layer& layer, const Offer& offer) {
  const Chip& chip = layer.chip;
  const auto is_too_large = [&](const Operand& tensor) {
    const int64_t surface = tensor.lanes == 0 ? 0 : tensor.strides[1] * element_bytes(tensor.type);
    return tensor.bytes() + chip.depthwise_group * surface > INT32_MAX;
  };
  for (size_t i = 0; i < layer.in.size(); ++i) {
    if (!layer.is_parameter(i) && layer.in[i].data != nullptr)
      return "one of its operands is a constant";
  }
  if (is_too_large(layer.out) || std::ranges::any_of(layer.in, is_too_large))
    return "its tensors are too large for the NPU's 32-bit addresses";
  if (std::cmp_greater(offer.tasks, chip.npu.max_job_tasks))
    return join_text("it needs more than the ", chip.npu.max_job_tasks, " tasks of one NPU job");
  return {};
}

const Shortcuts& shortcuts_of(const Chip& chip, bool proven_only) {
  return proven_only ? chip.proven_shortcuts : chip.shortcuts;
}

}  // namespace

RockchipTarget::RockchipTarget(const Chip& chip, bool proven_only, bool optimizes)
    : Target({.name = std::string(chip.npu.name),
              .has_npu = true,
              .has_fp16 = true,
              .pool_window = shortcuts_of(chip, proven_only).pool_window,
              .costs = chip.frame_costs,
              .optimizes = optimizes}),
      chip_(chip),
      proven_only_(proven_only) {
  chip_.shortcuts = shortcuts_of(chip, proven_only);
}

// In FP16 the LUT has a known fault.
bool RockchipTarget::fuses(const fb::Function& activation, Type precision) const {
  return activation.kind() == fb::UnaryKind::Identity || is_relu(activation) ||
         (precision != Type::F16 && chip_.shortcuts.fused_tables);
}

Offer RockchipTarget::offer(const ir::Graph& graph, const ir::Node& node, Type precision) const {
  const ChipLayer* entry = kind_for(chip_, node.op);
  if (entry == nullptr) return {};
  if (precision != Type::I8 && entry->kind->precisions == kInt8Only)
    return refusal("the NPU runs this operator in INT8 only");
  if (precision != Type::I8 && precision != Type::F16)
    return refusal("the NPU computes in INT8 and FP16 only");
  const Shape& result = graph[node.outputs[0]].shape;
  if (result.count() == 0 || graph[node.inputs[0]].shape.count() == 0)
    return refusal("it is empty");
  if (result.rank() != 4) return refusal("its tensors are not in the NPU's layout");

  const Question question{layer_of(chip_, graph, node, precision), graph, node, traits().optimizes};
  Offer offer = entry->kind->offer(question);
  if (!offer.arithmetic) return offer;
  if (entry->unproven != nullptr) offer.unproven = entry->unproven;
  if (proven_only_ && !offer.unproven.empty()) return refusal(offer.unproven);
  if (offer.why_not.empty()) offer.why_not = obstacle_to(question, offer);
  offer.microseconds += chip_.costs.layer;
  return offer;
}

void RockchipTarget::lower(ir::Graph& whole) const {
  for (const ChipLayer& entry : chip_.layers) {
    const LayerKind& kind = *entry.kind;
    if (kind.lower == nullptr) continue;
    ir::rewrite(whole, [&](ir::Graph& graph, const ir::Node& node) {
      return node.assignment.arithmetic == ir::Device::kNpu && kind.takes(node.op)
                 ? kind.lower(chip_, graph, node)
                 : std::nullopt;
    });
  }
}

// The NPU works on whole groups of channels, so it reaches past the end of some tensors.
plan::Overhangs RockchipTarget::overhangs(const ir::Graph& graph) const {
  plan::Overhangs overhangs;
  for (const ir::NodeId id : graph.order()) {
    const ir::Node& node = graph[id];
    if (node.assignment.device != ir::Device::kNpu) continue;
    const ir::ValueId result = node.outputs[0];
    const ir::Value& value = graph[result];
    const Padding padding = padding_of(layer_of(chip_, graph, node, value.type));
    const auto extend = [&](ir::ValueId tensor) -> plan::Overhang& {
      const int64_t channels = padding.channels - round_up(value.shape[1], value.lanes);
      plan::Overhang& overhang = overhangs[tensor];
      overhang.bytes = std::max(
          overhang.bytes, channels * graph[tensor].shape.count(2, 4) * element_bytes(value.type));
      return overhang;
    };
    if (padding.channels <= round_up(value.shape[1], value.lanes)) continue;
    extend(result).written = true;
    if (padding.input) extend(node.inputs[*padding.input]).read_for.push_back(result);
  }
  return overhangs;
}

void RockchipTarget::encode(const ir::Graph& graph, plan::Assembly& assembly) const {
  const auto operand = [&](uint32_t index) {
    const fb::TensorT& tensor = *assembly.plan.tensors[index];
    return operand_of(tensor, tensor.space == fb::Space::Constant
                                  ? assembly.constant_at(tensor.offset)
                                  : nullptr);
  };
  for (size_t index = 0; index < assembly.nodes.size(); ++index) {
    const ir::Assignment& assignment = graph[assembly.nodes[index]].assignment;
    fb::StepT& step = *assembly.plan.steps[index];
    if (assignment.device == ir::Device::kCpu) {
      step.cpu_reason =
          assignment.cpu_reason.empty() ? why_no_kind(step.op.type) : assignment.cpu_reason;
      continue;
    }
    Layer layer{chip_, step.op, {}, operand(step.outputs[0])};
    for (const uint32_t input : step.inputs) layer.in.push_back(operand(input));
    fb::NpuCodeT code =
        in_context([&] { return describe(step); }, [&] { return rockchip::encode(layer); });
    if (code.tasks.empty()) step.cpu_reason = "it has nothing to copy";
    if (!code.tasks.empty()) step.npu = std::make_unique<fb::NpuCodeT>(std::move(code));
  }
}

}  // namespace knap::rockchip
