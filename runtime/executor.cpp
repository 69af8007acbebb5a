#include "runtime/executor.h"

namespace knap {
namespace {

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

Executor::Executor(std::shared_ptr<const Program> program, int threads)
    : program_(std::move(program)),
      pool_(threads > 0 ? threads : std::min(default_thread_count(), kMaxThreads)),
      arena_(static_cast<int64_t>(program_->model().arena_bytes)),
      scratch_(round_up(program_->scratch_bytes(), kAlignment) * pool_.size()) {
  const fb::ModelT& model = program_->model();
  for (const auto& step : model.steps) {
    for (const auto* tensors : {&step->inputs, &step->outputs}) {
      for (const uint32_t index : *tensors) {
        const fb::TensorT& tensor = *model.tensors[index];
        View view = program_->view(index);
        if (tensor.space == fb::Space::Arena) {
          view.data = arena_.data() + tensor.offset;
        } else if (tensor.space != fb::Space::Constant) {
          bindings_.push_back({operands_.size(), &tensor});
        }
        operands_.push_back(view);
      }
    }
  }
}

void Executor::run(std::span<const knap_input> inputs, std::span<const knap_output> outputs,
                   Observer observer) {
  const fb::ModelT& model = program_->model();
  check_buffers(inputs, model.inputs, "input");
  check_buffers(outputs, model.outputs, "output");
  check_apart(inputs, outputs);
  for (const auto& [operand, tensor] : bindings_) {
    void* base = tensor->space == fb::Space::Input ? const_cast<void*>(inputs[tensor->port].data)
                                                   : outputs[tensor->port].data;
    operands_[operand].data = static_cast<std::byte*>(base) + tensor->offset;
  }
  const View* next = operands_.data();
  for (size_t index = 0; index < model.steps.size(); ++index) {
    const fb::StepT& step = *model.steps[index];
    const Call call{{next, step.inputs.size()},
                    {next + step.inputs.size(), step.outputs.size()},
                    program_->kernels(),
                    pool_,
                    scratch_.data(),
                    scratch_.size() / pool_.size()};
    next += step.inputs.size() + step.outputs.size();
    if (std::ranges::any_of(call.out, [](const View& view) { return view.shape.count() > 0; })) {
      in_context([&] { return describe(step); }, [&] { program_->kernel(index).run(call); });
    }
    observer(index, call);
  }
}

}  // namespace knap
