#include "runtime/npu/placement.h"

#include "runtime/model.h"
#include "runtime/npu/check/task_kind.h"

namespace knap::npu {
namespace {

constexpr const char* kKeepsTimingOut = "the NPU keeps timing out";

bool has_npu_steps(const fb::PlanT& plan) {
  return std::ranges::any_of(plan.steps, [](const auto& step) { return step->npu != nullptr; });
}

bool lost_every_table(const Offload& offload) {
  bool lost_any = false;
  for (size_t step = 0; step < offload.program().plan().steps.size(); ++step) {
    const StepCode* layer = offload.program().npu_code(step);
    if (layer == nullptr || layer->code().without_lut == nullptr) continue;
    if (offload.runs(step)) return false;
    lost_any = true;
  }
  return lost_any;
}

}  // namespace

Placement::Placement(const Program& program, const Policy& policy)
    : program_(program), policy_(policy) {
  if (!policy.open || (!policy.required && !has_npu_steps(program.plan()))) return;
  or_use_cpu([&] {
    offload_ = std::make_unique<Offload>(program, open_device(), policy.shelf);
    device_name_ = offload_->device().name();
  });
}

std::unique_ptr<Device> Placement::open_device() {
  const std::string& target = program_.model().target();
  if (target == kCpuTarget) {
    fail(KNAP_ERROR_DEVICE, "the model was compiled for the CPU; compile it with --target ",
         list_of_chips(&Chip::name));
  }
  if (program_.model().chip() == nullptr) {
    fail(KNAP_ERROR_DEVICE, "the model was compiled for '", target,
         "', whose NPU this runtime does not know (update the runtime to use it)");
  }
  std::unique_ptr<Device> device = policy_.open();
  if (&device->chip() != program_.model().chip()) {
    fail(KNAP_ERROR_DEVICE, "the model was compiled for the ", program_.model().chip()->title,
         " (compile it with --target ", device->chip().name, " to use this NPU)");
  }
  const uint32_t all = (1U << device->chip().cores) - 1, mask = policy_.core_mask & all;
  if (policy_.core_mask == 0 || mask == all) return device;
  if (mask == 0) {
    warn(join_text("core_mask ", policy_.core_mask, " names none of the ", device->chip().cores,
                   " NPU core(s), so the kernel picks one"));
  } else if (!device->keep_to_cores(mask)) {
    warn(join_text("core_mask has no effect: with ", device->name(), " the kernel picks the core"));
  }
  return device;
}

Ledger::Page Placement::open_page() {
  Ledger& ledger = policy_.ledger != nullptr ? *policy_.ledger : own_ledger_;
  return ledger.open(program_.model().fingerprint(), offload_->device().identity());
}

void Placement::or_use_cpu(FunctionRef<void()> attempt) {
  try {
    attempt();
  } catch (const Error& error) {
    if (policy_.required) throw;
    leave_npu();
    warnings_.push_back(join_text(error.what(), "; the model runs on the CPU"));
  }
}

void Placement::leave_npu() {
  schedule_.reset();
  offload_.reset();
}

// Each text once, so that the list stays short however long the instance lives.
void Placement::warn_or_fail(const std::string& problem, const std::string& remedy) {
  if (policy_.required) fail(KNAP_ERROR_DEVICE, problem);
  std::string warning = join_text(problem, "; ", remedy);
  if (std::ranges::find(warnings_, warning) == warnings_.end())
    warnings_.push_back(std::move(warning));
}

void Placement::apply(const Finding& finding) {
  switch (finding.remedy) {
    case Remedy::kLayerToCpu:
      offload_->leave_to_cpu(finding.subject);
      return warn_or_fail(finding.problem, "it runs on the CPU");
    case Remedy::kKindToCpu:
      for (size_t step = 0; step < program_.plan().steps.size(); ++step) {
        if (offload_->runs(step) && includes(kind_of(program_, step), finding.subject))
          offload_->leave_to_cpu(step);
      }
      return warn_or_fail(finding.problem,
                          join_text("all layers of that kind (", describe_kind(finding.subject),
                                    ") run on the CPU"));
    case Remedy::kJobPerLayer:
      offload_->stop_sharing_jobs();
      return warn_or_fail(finding.problem, "each layer gets a job of its own");
    case Remedy::kAllToCpu:
      fail(KNAP_ERROR_DEVICE, finding.problem);
  }
}

void Placement::settle(RunTwin run_twin) {
  if (!offload_) return;
  or_use_cpu([&] {
    Ledger::Page page = open_page();
    for (const Finding& finding : page.findings()) apply(finding);
    if (policy_.check && !page.is_checked()) {
      check_at_load(*offload_, run_twin, policy_.check_runs, [&](const Finding& finding) {
        page.add(finding);
        apply(finding);
      });
      page.set_checked();
      offload_->clear_arena();
    }
    reschedule(offload_->batch());
  });
  lost_lut_ = offload_ && lost_every_table(*offload_);
  if (offload_ && !offload_->runs_any()) leave_npu();
}

// If it throws, the earlier schedule stays.
void Placement::reschedule(Batch batch) {
  schedule_ = std::make_unique<Schedule>(offload_->schedule(batch));
}

void Placement::set_layer_by_layer(bool on) {
  if (offload_) reschedule(on ? Batch::kOneLayer : offload_->batch());
}

void Placement::begin_run(RunTwin run_twin) {
  if (!offload_) return;
  setbacks_.begin_run();
  or_use_cpu([&] {
    if (setbacks_.is_hopeless()) fail(KNAP_ERROR_DEVICE, kKeepsTimingOut);
    if (!doubted_ || setbacks_.is_resting()) return;
    doubted_ = check_again(*offload_, *schedule_, run_twin) != Verdict::kAgrees;
    offload_->clear_arena();
    if (!doubted_) return;
    count_fault();
    finish_run_on_cpu("the NPU has not recovered from a time-out");
  });
}

bool Placement::run_stretch(size_t first) {
  bool done = false;
  const auto run = [&] {
    const Outcome outcome = offload_->run(*schedule_, schedule_->stretch_from(first));
    done = outcome == Outcome::kDone;
    if (done) return;
    offload_->clear_arena();
    if (outcome == Outcome::kTimedOut) {
      count_fault();
      finish_run_on_cpu("an NPU job timed out");
    } else if (!setbacks_.may_try_again()) {
      finish_run_on_cpu(
          join_text("the NPU driver broke off a job ", Setbacks::kTries,
                    " times in a row, as it does when another program hangs the NPU"));
    }
  };
  or_use_cpu([&] {
    in_context([&] { return "the NPU job from " + describe(*program_.plan().steps[first]); }, run);
  });
  return done;
}

bool Placement::lend_operands(size_t step) {
  if (!offload_) return true;
  or_use_cpu([&] { offload_->lend_operands(step); });
  return offload_ != nullptr;
}

bool Placement::show_result(size_t step) {
  or_use_cpu([&] { offload_->show(program_.plan().steps[step]->outputs[0]); });
  return offload_ != nullptr;
}

void Placement::count_fault() {
  doubted_ = policy_.check;
  setbacks_.count_fault();
  if (!setbacks_.is_hopeless()) return;
  const Finding finding{Remedy::kAllToCpu, 0, kKeepsTimingOut, true};
  open_page().add(finding);
  apply(finding);
}

void Placement::finish_run_on_cpu(const std::string& problem) {
  warn_or_fail(problem, "such a run is repeated on the CPU, and the NPU is tried again later");
  setbacks_.rest();
}

}  // namespace knap::npu
