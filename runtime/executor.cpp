#include "runtime/executor.h"

#include <sys/mman.h>

#include "runtime/nan_report.h"

namespace knap {
namespace {

// A layer walks many surfaces at once, which small pages make slow. The advice may be ignored.
Buffer on_huge_pages(int64_t bytes) {
  constexpr uintptr_t kHugePage = uintptr_t{2} << 20;
  Buffer buffer(bytes);
  const auto skipped =
      static_cast<int64_t>(-reinterpret_cast<uintptr_t>(buffer.data()) % kHugePage);
  if (bytes > skipped)
    madvise(buffer.data() + skipped, (bytes - skipped) / kHugePage * kHugePage, MADV_HUGEPAGE);
  return buffer;
}

template <class Buffer>
void check_buffers(std::span<const Buffer> buffers,
                   const std::vector<std::unique_ptr<fb::PortT>>& ports, const char* what) {
  if (buffers.size() != ports.size()) {
    fail(KNAP_ERROR_ARGUMENT, "the model has ", ports.size(), " ", what, "(s), but ",
         buffers.size(), " were given");
  }
  for (size_t i = 0; i < ports.size(); ++i) {
    const TensorType type = port_type(*ports[i]);
    if (buffers[i].bytes != static_cast<size_t>(type.bytes())) {
      fail(KNAP_ERROR_ARGUMENT, what, " '", ports[i]->name, "' is ", type,
           " and needs a buffer of ", type.bytes(), " bytes, not ", buffers[i].bytes);
    }
    if ((buffers[i].data == nullptr && type.bytes() > 0) ||
        reinterpret_cast<uintptr_t>(buffers[i].data) % element_bytes(type.type) != 0) {
      fail(KNAP_ERROR_ARGUMENT, "the buffer of ", what, " '", ports[i]->name,
           "' is null, or not aligned for ", type.type);
    }
  }
}

template <class Buffer>
bool overlap(const knap_output& output, const Buffer& other) {
  const auto a = reinterpret_cast<uintptr_t>(output.data);
  const auto b = reinterpret_cast<uintptr_t>(other.data);
  return std::max(a, b) < std::min(a + output.bytes, b + other.bytes);
}

// Outputs double as working memory, so an overlap would give wrong results.
void check_apart(std::span<const knap_input> inputs, std::span<const knap_output> outputs) {
  for (size_t i = 0; i < outputs.size(); ++i) {
    const auto touches = [&](const auto& other) { return overlap(outputs[i], other); };
    if (std::ranges::any_of(inputs, touches) || std::ranges::any_of(outputs.first(i), touches)) {
      fail(KNAP_ERROR_ARGUMENT, "output ", i, " overlaps another buffer; give each its own memory");
    }
  }
}

}  // namespace

Executor::Executor(std::shared_ptr<const Program> program, int threads, const npu::Policy& policy)
    : program_(std::move(program)),
      pool_(threads > 0 ? threads : std::min(default_thread_count(), kMaxThreads)),
      placement_(*program_, policy),
      scratch_(round_up(program_->scratch_bytes(), kAlignment) * pool_.size()),
      quantizes_(find_quantizing_steps(*program_)),
      halves_(*program_),
      conditions_(find_branches(*program_)) {
  const fb::PlanT& plan = program_->plan();
  for (const auto& port : plan.outputs) output_shapes_.emplace_back(port->shape);
  pending_shapes_ = output_shapes_;
  for (const auto& step : plan.steps) {
    first_operands_.push_back(operands_.size());
    for (const auto* tensors : {&step->inputs, &step->outputs}) {
      for (const uint32_t index : *tensors) {
        const fb::TensorT& tensor = *plan.tensors[index];
        if (tensor.space != fb::Space::Constant) {
          (tensor.space == fb::Space::Arena ? arena_bindings_ : port_bindings_)
              .push_back({operands_.size(), index});
        }
        operands_.push_back(program_->view(index));
      }
    }
  }
  bind_arena();
  end_jobs_for_checks(halves_);
  placement_.settle([&](size_t step) { run_on_cpu(step); });
  bind_arena();
}

void Executor::end_jobs_for_checks(const HalfGuard& guard) {
  for (const size_t step : guard.pauses()) placement_.end_stretch_after(step);
}

// The arena is the NPU's memory for as long as there is an NPU.
void Executor::bind_arena() {
  std::byte* const shared = placement_.arena();
  if (shared == nullptr && cpu_arena_.data() == nullptr)
    cpu_arena_ = on_huge_pages(static_cast<int64_t>(program_->plan().arena_bytes));
  std::byte* arena = shared != nullptr ? shared : cpu_arena_.data();
  if (std::exchange(arena_, arena) == arena) return;
  for (const auto& [operand, tensor] : arena_bindings_) {
    const bool widens = is_wide_ && halves_.can_widen(tensor);
    const uint64_t offset = program_->plan().tensors[tensor]->offset;
    operands_[operand].type = widens ? Type::F32 : program_->view(tensor).type;
    operands_[operand].data = widens ? wide_arena_.data() + 2 * offset : arena + offset;
  }
}

void Executor::set_wide(bool wide) {
  if (std::exchange(is_wide_, wide) == wide) return;
  arena_ = nullptr;
  bind_arena();
}

Call Executor::call_of(size_t step) {
  const View* first = operands_.data() + first_operands_[step];
  const size_t inputs = program_->plan().steps[step]->inputs.size();
  return {{first, inputs},     {first + inputs, program_->plan().steps[step]->outputs.size()},
          program_->kernels(), pool_,
          scratch_.data(),     scratch_.size() / pool_.size()};
}

void Executor::note_real_shape(const fb::StepT& trim, const View& sizes) {
  const fb::TensorT& tensor = *program_->plan().tensors[trim.outputs[0]];
  if (tensor.space != fb::Space::Output) return;
  const std::vector<int64_t>& bound = program_->plan().outputs[tensor.port]->shape;
  if (tensor.shape != bound) return;
  for (int axis = 0; axis < std::ssize(bound); ++axis)
    pending_shapes_[tensor.port][axis] =
        std::clamp<int64_t>(sizes.as<int64_t>()[axis], 0, bound[axis]);
}

void Executor::run_on_cpu(size_t step, Findings* findings) {
  Call call = call_of(step);
  call.findings = findings;
  call.run_number = run_number_;
  if (const fb::StepT& source = *program_->plan().steps[step]; source.op.type == fb::Op::Trim)
    note_real_shape(source, call.in[1]);
  if (std::ranges::all_of(call.out, [](const View& view) { return view.shape.count() == 0; }))
    return;
  in_context([&] { return describe(*program_->plan().steps[step]); },
             [&] { program_->kernel(step).run(call); });
}

// If not, it has prepared a new start.
bool Executor::halves_fit(size_t step, const Findings& findings) {
  using Verdict = HalfGuard::Verdict;
  if (is_wide_) halves_.check_wide(step, call_of(step));
  const Verdict verdict = is_wide_ ? Verdict::kFits : halves_.judge(step, call_of(step), findings);
  if (verdict == Verdict::kFits) return true;
  if (verdict == Verdict::kUnproven) {
    // The guard changes last, as it must not count on pauses that a failure here left out.
    HalfGuard stricter = halves_;
    stricter.look_at_those_covered_by(step);
    end_jobs_for_checks(stricter);
    placement_.set_layer_by_layer(is_layer_by_layer_);
    halves_ = std::move(stricter);
    return false;
  }
  if (wide_arena_.data() == nullptr) {
    wide_arena_ = Buffer(2 * static_cast<int64_t>(program_->plan().arena_bytes));
    placement_.warn(join_text(
        "the values at layer '", program_->plan().steps[step]->name, "' are ",
        verdict == Verdict::kTooSmall ? "too small for FP16" : "too large for FP16, or not finite",
        "; such runs are repeated in FP32 on the CPU, which is slow. Compile with "
        "--calibration on inputs like this one"));
  }
  set_wide(true);
  return false;
}

// Runs the step unless the NPU has, and checks its values. False if the run has to start again.
bool Executor::finish_step(size_t step, bool ran_on_npu, std::span<const knap_input> inputs) {
  Findings findings;
  if (!ran_on_npu) {
    if (!placement_.lend_operands(step)) return false;
    run_on_cpu(step, quantizes_[step] || halves_.wants_findings(step) ? &findings : nullptr);
  } else if ((is_layer_by_layer_ || halves_.looks_at(step)) && !placement_.show_result(step)) {
    return false;
  }
  if (findings.lost_nan) refuse_nan(program_->plan(), *program_->plan().steps[step], inputs);
  return halves_fit(step, findings);
}

bool Executor::is_needed(size_t step) const {
  return std::ranges::all_of(conditions_[step], [&](const Condition& condition) {
    return (*operands_[first_operands_[condition.select]].as<uint8_t>() != 0) == condition.truth;
  });
}

bool Executor::run_steps(std::span<const knap_input> inputs, std::optional<Observer> observer) {
  const bool branches = !conditions_.empty() && !observer && stop_.end == SIZE_MAX;
  const auto is_idle = [&](size_t step) { return branches && !is_needed(step); };
  bind_arena();
  for (size_t step = 0; step < std::min(program_->plan().steps.size(), stop_.end);) {
    const size_t end = on_npu(step) ? placement_.stretch_end(step) : step + 1;
    bool uses_npu = on_npu(step);
    for (size_t each = step; is_wide_ && each < end; ++each) uses_npu &= !halves_.has_halves(each);
    size_t first_needed = step;
    while (first_needed < end && is_idle(first_needed)) ++first_needed;
    if (uses_npu && first_needed < end && !placement_.run_stretch(step)) return false;
    for (; step < end; ++step) {
      if (!is_idle(step) && !finish_step(step, uses_npu, inputs)) return false;
      if (observer) (*observer)(step, call_of(step));
    }
  }
  return std::ranges::all_of(
      stop_.shown, [&](size_t step) { return !on_npu(step) || placement_.show_result(step); });
}

void Executor::run(std::span<const knap_input> inputs, std::span<const knap_output> outputs,
                   std::optional<Observer> observer) {
  const fb::PlanT& plan = program_->plan();
  check_buffers(inputs, plan.inputs, "input");
  check_buffers(outputs, plan.outputs, "output");
  check_apart(inputs, outputs);
  for (const auto& [operand, tensor] : port_bindings_) {
    const fb::TensorT& place = *plan.tensors[tensor];
    void* base = place.space == fb::Space::Input ? const_cast<void*>(inputs[place.port].data)
                                                 : outputs[place.port].data;
    operands_[operand].data = static_cast<std::byte*>(base) + place.offset;
  }
  set_wide(false);
  placement_.begin_run([&](size_t step) { run_on_cpu(step); });
  // A broken job may have overwritten anything in the arena, but the inputs are still whole.
  while (!run_steps(inputs, observer)) continue;
  std::ranges::copy(pending_shapes_, output_shapes_.begin());
}

}  // namespace knap
