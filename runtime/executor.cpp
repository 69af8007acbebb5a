#include "runtime/executor.h"

#include <sys/mman.h>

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
      scratch_(round_up(program_->scratch_bytes(), kAlignment) * pool_.size()) {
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
              .push_back({operands_.size(), &tensor});
        }
        operands_.push_back(program_->view(index));
      }
    }
  }
  bind_arena();
  placement_.settle([&](size_t step) { run_on_cpu(step); });
  bind_arena();
}

// The arena is the NPU's memory for as long as there is an NPU.
void Executor::bind_arena() {
  std::byte* const shared = placement_.arena();
  if (shared == nullptr && cpu_arena_.data() == nullptr)
    cpu_arena_ = on_huge_pages(static_cast<int64_t>(program_->model().arena_bytes));
  std::byte* arena = shared != nullptr ? shared : cpu_arena_.data();
  if (std::exchange(arena_, arena) == arena) return;
  for (const auto& [operand, tensor] : arena_bindings_)
    operands_[operand].data = arena + tensor->offset;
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

void Executor::run_on_cpu(size_t step) {
  const Call call = call_of(step);
  if (const fb::StepT& source = *program_->model().steps[step]; source.op.type == fb::Op::Trim)
    note_real_shape(source, call.in[1]);
  if (std::ranges::all_of(call.out, [](const View& view) { return view.shape.count() == 0; }))
    return;
  in_context([&] { return describe(*program_->model().steps[step]); },
             [&] { program_->kernel(step).run(call); });
}

// False if an NPU job did not end well.
bool Executor::run_steps(Observer observer) {
  bind_arena();
  for (size_t step = 0; step < first_operands_.size();) {
    size_t end = step + 1;
    if (on_npu(step)) {
      end = placement_.stretch_end(step);
      if (!placement_.run_stretch(step)) return false;
    } else {
      run_on_cpu(step);
    }
    for (; step < end; ++step) observer(step, call_of(step));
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
    void* base = tensor->space == fb::Space::Input ? const_cast<void*>(inputs[tensor->port].data)
                                                   : outputs[tensor->port].data;
    operands_[operand].data = static_cast<std::byte*>(base) + tensor->offset;
  }
  placement_.begin_run([&](size_t step) { run_on_cpu(step); });
  // A broken job may have overwritten anything in the arena, but the inputs are still whole.
  while (!run_steps(observer)) continue;
  std::ranges::copy(pending_shapes_, output_shapes_.begin());
}

}  // namespace knap
