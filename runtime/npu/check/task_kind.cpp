#include "runtime/npu/check/task_kind.h"

#include <array>

#include "runtime/npu/words.h"

namespace knap::npu {
namespace {

struct Feature {
  const char* name;
  bool (*is_in)(const Program& program, const fb::StepT& step);
};

bool is_conv(const fb::StepT& step) { return step.op.type == fb::Op::Conv; }

int64_t window_of(const Program& program, const fb::StepT& step) {
  if (const fb::PoolT* pool = step.op.AsPool()) return std::ranges::max(pool->kernel);
  if (!is_conv(step)) return 1;
  const Shape& weights = program.view(step.inputs[1]).shape;
  return std::max(weights[2], weights[3]);
}

// Time-outs on disk are kept as these bits, for one release.
constexpr std::array<Feature, 15> kTaskFeatures = {{
    {"convolution", [](const Program&, const fb::StepT& step) { return is_conv(step); }},
    {"FP16", [](const Program& program,
                const fb::StepT& step) { return program.view(step.outputs[0]).type == Type::F16; }},
    {"depthwise",
     [](const Program&, const fb::StepT& step) {
       return step.npu->weights == fb::NpuWeights::Depthwise;
     }},
    {"elementwise",
     [](const Program&, const fb::StepT& step) {
       return step.npu->tasks[0].blocks() == kDpuBlocks;
     }},
    {"fused sum",
     [](const Program&, const fb::StepT& step) { return is_conv(step) && step.inputs.size() > 3; }},
    {"activation table",
     [](const Program&, const fb::StepT& step) { return !step.npu->lut.empty(); }},
    {"pooling", [](const Program&, const fb::StepT& step) { return step.op.type == fb::Op::Pool; }},
    {"paired rows",
     [](const Program&, const fb::StepT& step) {
       return step.npu->weights == fb::NpuWeights::RowPairs;
     }},
    {"upsampling",
     [](const Program&, const fb::StepT& step) {
       return step.op.type == fb::Op::Remap || step.op.type == fb::Op::Interpolate ||
              step.op.type == fb::Op::DepthToSpace;
     }},
    {"dilation",
     [](const Program&, const fb::StepT& step) {
       return is_conv(step) && std::ranges::max(step.op.AsConv()->dilations) > 1;
     }},
    {"window above 3x3",
     [](const Program& program, const fb::StepT& step) { return window_of(program, step) > 3; }},
    {"operand by channel",
     [](const Program& program, const fb::StepT& step) {
       return (step.op.type == fb::Op::Binary || step.op.type == fb::Op::NpuBinary) &&
              program.view(step.inputs[0]).shape != program.view(step.inputs[1]).shape;
     }},
    {"slopes by channel",
     [](const Program&, const fb::StepT& step) {
       return is_conv(step) && !step.op.AsConv()->slopes.empty();
     }},
    {"FP16 padding other than zero",
     [](const Program&, const fb::StepT& step) {
       return is_conv(step) && step.op.AsConv()->pad_half != 0;
     }},
    {"computed weights",
     [](const Program&, const fb::StepT& step) { return step.op.type == fb::Op::PackedProduct; }},
}};

}  // namespace

TaskKind kind_of(const Program& program, size_t step) {
  TaskKind kind = 0;
  for (size_t bit = 0; bit < kTaskFeatures.size(); ++bit) {
    if (kTaskFeatures[bit].is_in(program, *program.plan().steps[step])) kind |= 1U << bit;
  }
  return kind;
}

std::string describe_kind(TaskKind kind) {
  std::string text;
  for (size_t bit = 0; bit < kTaskFeatures.size(); ++bit) {
    if (includes(kind, 1U << bit))
      text += join_text(text.empty() ? "" : ", ", kTaskFeatures[bit].name);
  }
  return text;
}

}  // namespace knap::npu
