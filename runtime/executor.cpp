#include "runtime/executor.h"

#include <sys/mman.h>

#include <cmath>

#include "runtime/core/half.h"
#include "runtime/nan_report.h"
#include "runtime/ops/peaks.h"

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
      half_limits_(find_half_limits(*program_)) {
  const fb::ModelT& model = program_->model();
  for (const auto& port : model.outputs) output_shapes_.emplace_back(port->shape);
  pending_shapes_ = output_shapes_;
  for (const auto& step : model.steps) {
    first_operands_.push_back(operands_.size());
    for (const auto* tensors : {&step->inputs, &step->outputs}) {
      for (const uint32_t index : *tensors) {
        const fb::TensorT& tensor = *model.tensors[index];
        if (tensor.space != fb::Space::Constant) {
          (tensor.space == fb::Space::Arena ? arena_bindings_ : port_bindings_)
              .push_back({operands_.size(), index});
        }
        operands_.push_back(program_->view(index));
      }
    }
  }
  bind_arena();
  end_jobs_for_checks(false);
  placement_.settle([&](size_t step) { run_on_cpu(step); });
  bind_arena();
}

// A later layer of the same job could overwrite a tensor before the CPU has seen it.
void Executor::end_jobs_for_checks(bool of_every_half) {
  const auto& steps = program_->model().steps;
  for (size_t step = 0; step < steps.size(); ++step) {
    const HalfLimits& limits = half_limits_[steps[step]->outputs[0]];
    if (limits.can_widen && (limits.is_checkpoint || of_every_half) && !limits.read_by_cpu)
      placement_.end_stretch_after(step);
  }
}

// The arena is the NPU's memory for as long as there is an NPU.
void Executor::bind_arena() {
  std::byte* const shared = placement_.arena();
  if (shared == nullptr && cpu_arena_.data() == nullptr)
    cpu_arena_ = on_huge_pages(static_cast<int64_t>(program_->model().arena_bytes));
  std::byte* arena = shared != nullptr ? shared : cpu_arena_.data();
  if (std::exchange(arena_, arena) == arena) return;
  for (const auto& [operand, tensor] : arena_bindings_) {
    const bool widens = is_wide_ && half_limits_[tensor].can_widen;
    const uint64_t offset = program_->model().tensors[tensor]->offset;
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
  const size_t inputs = program_->model().steps[step]->inputs.size();
  return {{first, inputs},     {first + inputs, program_->model().steps[step]->outputs.size()},
          program_->kernels(), pool_,
          scratch_.data(),     scratch_.size() / pool_.size()};
}

void Executor::note_real_shape(const fb::StepT& trim, const View& sizes) {
  const fb::TensorT& tensor = *program_->model().tensors[trim.outputs[0]];
  if (tensor.space != fb::Space::Output) return;
  const std::vector<int64_t>& bound = program_->model().outputs[tensor.port]->shape;
  if (tensor.shape != bound) return;
  for (int axis = 0; axis < std::ssize(bound); ++axis)
    pending_shapes_[tensor.port][axis] =
        std::clamp<int64_t>(sizes.as<int64_t>()[axis], 0, bound[axis]);
}

void Executor::run_on_cpu(size_t step, Findings* findings) {
  Call call = call_of(step);
  call.findings = findings;
  if (const fb::StepT& source = *program_->model().steps[step]; source.op.type == fb::Op::Trim)
    note_real_shape(source, call.in[1]);
  if (std::ranges::all_of(call.out, [](const View& view) { return view.shape.count() == 0; }))
    return;
  in_context([&] { return describe(*program_->model().steps[step]); },
             [&] { program_->kernel(step).run(call); });
}

// The FP16 side of a cast around an FP16 layer.
std::optional<uint32_t> Executor::half_cast_by(size_t step) const {
  const fb::StepT& cast = *program_->model().steps[step];
  if (cast.op.type != fb::Op::Cast) return std::nullopt;
  for (const uint32_t tensor : {cast.inputs[0], cast.outputs[0]}) {
    if (half_limits_[tensor].can_widen) return tensor;
  }
  return std::nullopt;
}

// If not, it has prepared a new start.
bool Executor::halves_fit(size_t step, const Findings& findings) {
  const fb::StepT& source = *program_->model().steps[step];
  const std::optional<uint32_t> cast = half_cast_by(step);
  const HalfLimits& limits = half_limits_[cast.value_or(source.outputs[0])];
  if (const fb::ConvT* conv = source.op.AsConv(); conv != nullptr && is_wide_ && limits.can_widen &&
                                                  has_lost_weights(call_of(step), conv->groups)) {
    fail(KNAP_ERROR_INPUT, describe(source),
         ": its input overflows FP16, and its weights were too small to be stored for one; compile "
         "with --calibration on inputs like this one, or with --precision fp32");
  }
  const bool is_due = limits.read_by_convolution && (limits.is_checkpoint || checks_every_half_);
  if (is_wide_ || !limits.can_widen || (!cast && !is_due)) return true;
  const float peak =
      half_to_float(cast ? findings.half_peak.load() : half_peak(call_of(step).out[0], pool_));
  if (!std::isfinite(peak) || (peak > 0 && peak < limits.floor)) {
    if (wide_arena_.data() == nullptr) {
      wide_arena_ = Buffer(2 * static_cast<int64_t>(program_->model().arena_bytes));
      placement_.warn(join_text(
          "the values at layer '", source.name, "' are ",
          std::isfinite(peak) ? "too small for FP16" : "too large for FP16, or not finite",
          "; such runs are repeated in FP32 on the CPU, which is slow. Compile with "
          "--calibration on inputs like this one"));
    }
    set_wide(true);
    return false;
  }
  if (peak <= limits.ceiling || checks_every_half_) return true;
  end_jobs_for_checks(true);
  placement_.set_layer_by_layer(is_layer_by_layer_);
  checks_every_half_ = true;
  return false;
}

// False if the run has to start again.
bool Executor::run_steps(std::span<const knap_input> inputs, Observer observer) {
  bind_arena();
  const fb::ModelT& model = program_->model();
  const auto is_widened = [&](const auto& step) {
    return half_limits_[step->inputs[0]].can_widen || half_limits_[step->outputs[0]].can_widen;
  };
  for (size_t step = 0; step < model.steps.size();) {
    const size_t end = on_npu(step) ? placement_.stretch_end(step) : step + 1;
    const bool uses_npu =
        on_npu(step) &&
        !(is_wide_ &&
          std::ranges::any_of(std::span(model.steps).subspan(step, end - step), is_widened));
    if (uses_npu && !placement_.run_stretch(step)) return false;
    for (; step < end; ++step) {
      Findings findings;
      if (!uses_npu) run_on_cpu(step, quantizes_[step] || half_cast_by(step) ? &findings : nullptr);
      if (findings.lost_nan) refuse_nan(model, *model.steps[step], inputs);
      if (!halves_fit(step, findings)) return false;
      observer(step, call_of(step));
    }
  }
  return true;
}

void Executor::run(std::span<const knap_input> inputs, std::span<const knap_output> outputs,
                   Observer observer) {
  const fb::ModelT& model = program_->model();
  check_buffers(inputs, model.inputs, "input");
  check_buffers(outputs, model.outputs, "output");
  check_apart(inputs, outputs);
  for (const auto& [operand, tensor] : port_bindings_) {
    const fb::TensorT& place = *model.tensors[tensor];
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
