#include "runtime/npu/placement.h"

#include "runtime/npu/twin_check.h"

namespace knap::npu {
namespace {

// Boards have needed a power cycle after repeated time-outs.
constexpr int kMaxTimeouts = 3;

bool has_npu_layers(const fb::ModelT& model) {
  return std::ranges::any_of(model.steps, [](const auto& step) { return step->npu != nullptr; });
}

}  // namespace

Placement::Placement(const Program& program, const Policy& policy)
    : program_(program), required_(policy.required), check_(policy.check) {
  if (!policy.open || (!required_ && !has_npu_layers(program.model()))) return;
  if (required_ && program.model().target == "cpu")
    fail(KNAP_ERROR_DEVICE, "the model was compiled for the CPU; compile it with --target rk3588");
  or_use_cpu([&] {
    offload_ = std::make_unique<Offload>(program, policy.open());
    device_name_ = offload_->device().name();
  });
}

void Placement::or_use_cpu(FunctionRef<void()> attempt) {
  try {
    attempt();
  } catch (const Error& error) {
    if (required_) throw;
    offload_.reset();
    warnings_.push_back(join_text(error.what(), "; the model runs on the CPU"));
  }
}

void Placement::warn_or_fail(const std::string& problem, const char* remedy) {
  if (required_) fail(KNAP_ERROR_DEVICE, problem);
  warnings_.push_back(join_text(problem, "; ", remedy));
}

void Placement::settle(RunTwin run_twin) {
  if (!offload_) return;
  or_use_cpu([&] {
    if (!offload_->device().can_pool()) leave_pooling_to_cpu();
    if (check_) check_layers(run_twin);
    offload_->plan(batch_);
    if (check_ && !stretches_agree(run_twin)) {
      warn_or_fail("layers that pass alone fail when they share an NPU job",
                   "each gets a job of its own");
      batch_ = Batch::kJobPerLayer;
      offload_->plan(batch_);
      if (!stretches_agree(run_twin)) fail(KNAP_ERROR_DEVICE, "the NPU's results are unreliable");
    }
    if (check_) std::ranges::fill(offload_->arena(), std::byte{});
    if (!offload_->runs_any()) offload_.reset();
  });
}

void Placement::leave_pooling_to_cpu() {
  int moved = 0;
  for (size_t step = 0; step < program_.model().steps.size(); ++step) {
    if (!offload_->runs(step) || !program_.npu_layer(step)->pools()) continue;
    offload_->leave_to_cpu(step);
    ++moved;
  }
  if (moved == 0) return;
  warnings_.push_back(join_text("the '", device_name_, "' driver cannot pool; ", moved,
                                " pooling layer(s) run on the CPU"));
}

void Placement::check_layers(RunTwin run_twin) {
  offload_->plan(Batch::kOneLayer);
  int timeouts = 0;
  for (size_t step = 0; step < program_.model().steps.size(); ++step) {
    if (!offload_->runs(step)) continue;
    const Verdict verdict = check_stretch(program_, *offload_, step, run_twin);
    if (verdict == Verdict::kAgrees) continue;
    const bool timed_out = verdict == Verdict::kTimedOut;
    warn_or_fail(describe(*program_.model().steps[step]) +
                     (timed_out ? " timed out on the NPU" : " gives a wrong result on the NPU"),
                 "it runs on the CPU");
    offload_->leave_to_cpu(step);
    if (timed_out && ++timeouts == kMaxTimeouts)
      fail(KNAP_ERROR_DEVICE, "the NPU timed out ", timeouts, " times");
  }
}

// Shows a task that starts before the one ahead of it has written all its output.
bool Placement::stretches_agree(RunTwin run_twin) {
  const auto& steps = program_.model().steps;
  const auto is_exact = [&](const auto& step) {
    return program_.view(step->outputs[0]).type == Type::I8;
  };
  for (size_t first = 0; first < steps.size(); first = offload_->stretch_end(first)) {
    const auto stretch = std::span(steps).subspan(first, offload_->stretch_end(first) - first);
    // FP16 differences build up from layer to layer, so no tolerance fits a whole stretch.
    if (stretch.size() > 1 && std::ranges::all_of(stretch, is_exact) &&
        check_stretch(program_, *offload_, first, run_twin) != Verdict::kAgrees) {
      return false;
    }
  }
  return true;
}

void Placement::set_layer_by_layer(bool on) {
  if (offload_) offload_->plan(on ? Batch::kOneLayer : batch_);
}

bool Placement::run_stretch(size_t first) {
  or_use_cpu([&] {
    in_context([&] { return "the NPU job from " + describe(*program_.model().steps[first]); },
               [&] {
                 if (!offload_->run(first)) fail(KNAP_ERROR_DEVICE, "it timed out");
               });
  });
  return offload_ != nullptr;
}

}  // namespace knap::npu
