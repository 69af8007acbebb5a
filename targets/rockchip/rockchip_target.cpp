#include "targets/rockchip/rockchip_target.h"

#include <utility>

#include "compiler/ir/rewrite.h"
#include "targets/rockchip/arithmetic/half_table.h"
#include "targets/rockchip/arithmetic/requant.h"
#include "targets/rockchip/layers/layer.h"

namespace knap::rockchip {
namespace {

std::string why_no_kind(fb::Op op) {
  using enum fb::Op;
  switch (op) {
    case Image:
      return "it prepares the caller's pixels for the NPU";
    case Relayout:
    case Cast:
    case Quantize:
    case Dequantize:
      return "it converts between the NPU's form and the CPU's";
    case Lookup:
      return "it turns INT8 into FP32 for the CPU";
    case Unary:
      return "the NPU computes a function only on the way between two layers, and only if it can "
             "be fused or tabled";
    case Reshape:
    case Transpose:
    case Expand:
      return "it moves values out of the NPU's blocks of channels";
    case Softmax:
      return "the NPU has no known way to find a row's maximum";
    case Normalize:
      return "variances span more than a table of the NPU can";
    case MatMul:
      return "its operands are FP32, and packing one for the NPU would save too little by the "
             "estimate";
    case Remap:
    case Interpolate:
    case DepthToSpace:
      return "no way to resize like that is known on this NPU";
    case QuantizedBinary:
      return "no way to multiply two tensors is known on this NPU";
    case Binary:
      return "the NPU only adds, subtracts and multiplies tensors, and takes their maximum or "
             "minimum";
    default:
      return join_text("the NPU has no ", fb::EnumNameOp(op), " operator");
  }
}

partition::FrameCosts frame_costs_of(const Chip& chip) {
  partition::FrameCosts costs = chip.frame_costs;
  costs.layer = chip.costs.layer;
  return costs;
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
  if (chip.max_notch == 0 && layer.out.shape[3] > chip.buffer.max_width)
    return join_text("this NPU takes rows of up to ", chip.buffer.max_width, " pixels");
  if (std::cmp_greater(offer.tasks, chip.npu.max_job_tasks))
    return join_text("it needs more than the ", chip.npu.max_job_tasks, " tasks of one NPU job");
  return {};
}

const Shortcuts& shortcuts_of(const Chip& chip, bool proven_only) {
  return proven_only ? chip.proven_shortcuts : chip.shortcuts;
}

}  // namespace

RockchipTarget::RockchipTarget(const Chip& chip, bool proven_only, bool optimizes, int cores)
    : Target({.name = std::string(chip.npu.name),
              .has_npu = true,
              .has_fp16 = chip.arithmetic.has_fp16,
              .int8_lanes = chip.npu.lanes(Type::I8),
              .pool_window = shortcuts_of(chip, proven_only).pool_window,
              .costs = frame_costs_of(chip),
              .optimizes = optimizes,
              .cores = cores}),
      chip_(chip),
      proven_only_(proven_only) {
  chip_.shortcuts = shortcuts_of(chip, proven_only);
}

bool RockchipTarget::fuses(const fb::Function& activation, Type precision) const {
  if (activation.kind() == fb::UnaryKind::Identity || is_relu(activation)) return true;
  if (precision != Type::F16) return chip_.shortcuts.fused_tables;
  return activation.kind() == fb::UnaryKind::LeakyRelu || table_offset({activation});
}

std::optional<float> RockchipTarget::table_offset(const ir::Curve& curve) const {
  return chip_.shortcuts.fused_tables ? half_table_offset(curve) : std::nullopt;
}

Offer RockchipTarget::offer(const ir::Graph& graph, const ir::Node& node, Type precision) const {
  const ChipLayer* entry = kind_for(chip_, node.op);
  if (entry == nullptr || (precision != Type::I8 && entry->kind->precisions == kInt8Only))
    return refusal(why_no_kind(node.op.type));
  if (precision != Type::I8 && !traits().has_fp16) return refusal("this NPU computes in INT8 only");
  if (precision != Type::I8 && precision != Type::F16)
    return refusal("the NPU computes in INT8 and FP16 only");
  const Shape& result = graph[node.outputs[0]].shape;
  if (result.count() == 0 || graph[node.inputs[0]].shape.count() == 0)
    return refusal("it is empty");
  const auto has_four_axes = [&](ir::ValueId input) {
    return graph[input].is_constant() || graph[input].shape.rank() == 4;
  };
  if (result.rank() != 4 || !std::ranges::all_of(node.inputs, has_four_axes))
    return refusal("its tensors are not in the NPU's layout");

  const Question question{layer_of(chip_, graph, node, precision), graph, node, traits().optimizes};
  Offer offer = entry->kind->offer(question);
  if (!offer.arithmetic) return offer;
  if (entry->unproven != nullptr) offer.unproven = entry->unproven;
  if (proven_only_ && !offer.unproven.empty()) return refusal(offer.unproven);
  if (offer.why_not.empty()) offer.why_not = obstacle_to(question, offer);
  offer.microseconds += chip_.costs.layer + chip_.costs.more_tasks(offer.tasks);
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
    const ir::ValueId result = node.outputs[0];
    const ir::Value& value = graph[result];
    const bool on_npu = node.assignment.device == ir::Device::kNpu;
    const Padding padding =
        on_npu ? padding_of(layer_of(chip_, graph, node, value.type)) : Padding();
    // Whoever writes it, the NPU may read it.
    if (value.type == Type::I8 && value.lanes == traits().int8_lanes) {
      const int64_t pitch = chip_.pitch_of(value.shape, padding.by_depthwise);
      if (pitch != value.shape.count(2, 4)) overhangs[result].pitch = pitch;
    }
    const auto extend = [&](ir::ValueId tensor, int64_t channels) -> plan::Overhang& {
      plan::Overhang& overhang = overhangs[tensor];
      overhang.surfaces = std::max(overhang.surfaces, channels / value.lanes);
      return overhang;
    };
    if (padding.written > 0) extend(result, padding.written).written = true;
    for (const auto& [input, channels] : padding.read) {
      if (channels > 0) extend(node.inputs[input], channels).read_for.push_back(result);
    }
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
  size_t round = 0;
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
    fb::NpuCodeT code = in_context([&] { return describe(step); },
                                   [&] { return rockchip::encode(layer, assignment.shares); });
    code.continues_shares = assignment.round != 0 && assignment.round == round;
    if (!code.tasks.empty()) round = assignment.round;
    if (code.tasks.empty()) step.cpu_reason = "it has nothing to copy";
    if (!code.tasks.empty()) step.npu = std::make_unique<fb::NpuCodeT>(std::move(code));
  }
}

}  // namespace knap::rockchip
