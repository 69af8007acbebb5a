#include "runtime/npu/step_code.h"

#include "runtime/core/error.h"
#include "runtime/npu/words.h"

namespace knap::npu {

StepCode::StepCode(const Chip& chip, const fb::PlanT& plan, const fb::StepT& step,
                   std::span<const View> views)
    : chip_(chip), plan_(plan), step_(step), reach_(chip.reach_of(code())) {
  check_operands(views);
  check_shares();
  for (const fb::Relocation& relocation : code().relocations) {
    require(relocation.base() <= fb::NpuBase::MAX, "an NPU relocation has an unknown base");
    if (!in_arena(relocation.base())) continue;
    const auto& tensors = relocation.base() == fb::NpuBase::Input ? step.inputs : step.outputs;
    require(relocation.operand() < tensors.size() &&
                plan.tensors[tensors[relocation.operand()]]->space == fb::Space::Arena,
            "an NPU relocation names no tensor in the working memory");
  }
  for (const Reach& reach : reach_) check_inside(reach);
}

void StepCode::check_operands(std::span<const View> views) {
  require(step_.outputs.size() == 1, "an NPU layer has one output");
  for (const auto* tensors : {&step_.inputs, &step_.outputs}) {
    for (const uint32_t tensor : *tensors) {
      const fb::Space space = plan_.tensors[tensor]->space;
      const View& view = views[tensor];
      require(space == fb::Space::Constant ||
                  (space == fb::Space::Arena && (view.type == Type::I8 || view.type == Type::F16) &&
                   view.lanes == chip_.lanes(view.type)),
              "the NPU cannot work on its tensor of ", view);
    }
  }
  if (code().weights == fb::NpuWeights::None) return;
  const fb::ConvT* conv = step_.op.AsConv();
  require(conv != nullptr && views[step_.inputs[1]].data != nullptr,
          "it has no constant weights for the NPU");
  weights_ = views[step_.inputs[1]];
  weight_bytes_ = chip_.packed_shape(code().weights, weights_, *conv).bytes;
}

void StepCode::check_shares() const {
  uint64_t tasks = 0;
  for (const fb::NpuShare& share : code().shares) {
    require(std::isfinite(share.microseconds()) && share.microseconds() >= 0,
            "its NPU code is malformed");
    tasks += share.tasks();
  }
  require(code().shares.empty() ||
              (tasks == code().tasks.size() && std::ssize(code().shares) <= chip_.cores),
          "its tasks do not fit the cores that share them");
}

void StepCode::check_inside(const Reach& reach) const {
  int64_t start = 0;
  int64_t room = reach.base == fb::NpuBase::Weights ? weight_bytes() : std::ssize(code().data);
  const char* memory = reach.base == fb::NpuBase::Weights ? "its weights" : "its data";
  if (in_arena(reach.base)) {
    start = arena_offset(reach.base, reach.operand);
    room = static_cast<int64_t>(plan_.arena_bytes);
    memory = "the working memory";
  }
  require(!reach.written || reach.base == fb::NpuBase::Output,
          "an NPU task writes to something other than its output");
  require(start + reach.begin >= 0 && start + reach.end <= room, "an NPU task ",
          reach.written ? "writes" : "reads", " outside ", memory, ": bytes ", start + reach.begin,
          " to ", start + reach.end, " of ", room);
  require((start + reach.begin) % chip_.atom_bytes == 0, "an NPU address is not a multiple of ",
          chip_.atom_bytes);
}

bool StepCode::pools() const {
  return std::ranges::any_of(
      code().tasks, [](const fb::NpuTask& task) { return task.blocks() == kPoolingBlocks; });
}

int64_t StepCode::arena_offset(fb::NpuBase base, uint16_t operand) const {
  const auto& tensors = base == fb::NpuBase::Input ? step_.inputs : step_.outputs;
  return static_cast<int64_t>(plan_.tensors[tensors[operand]]->offset);
}

Range StepCode::arena_range(const Reach& reach) const {
  const int64_t start = arena_offset(reach.base, reach.operand);
  return {static_cast<size_t>(start + reach.begin), static_cast<size_t>(start + reach.end)};
}

void StepCode::pack_weights(std::byte* packed) const {
  if (weight_bytes_ > 0) chip_.pack_weights(code().weights, weights_, *step_.op.AsConv(), packed);
}

}  // namespace knap::npu
