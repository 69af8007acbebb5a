#include "runtime/program.h"

#include "runtime/half_guard.h"
#include "runtime/model.h"

namespace knap {

std::string describe(const fb::StepT& step) {
  return join_text("layer '", step.name, "' (", fb::EnumNameOp(step.op.type), ")");
}

Program::Program(const Model& model, fb::PlanT& plan) : model_(model), plan_(plan) {
  require(plan_.arena_bytes <= kMaxArenaBytes, "its working memory of ", plan_.arena_bytes,
          " bytes is past the limit of ", kMaxArenaBytes);
  for (const auto* ports : {&plan_.inputs, &plan_.outputs}) {
    for (const auto& port : *ports) {
      check_type(port_type(*port));
      if (port_type(*port).bytes() > PTRDIFF_MAX) throw std::bad_alloc();
      require(port->color <= fb::Color::MAX && port->fit <= fb::Fit::MAX &&
                  (port->color == fb::Color::None ||
                   (port->type == Type::U8 && port->shape.size() == 4)),
              "image '", port->name, "' is malformed");
    }
  }
  for (const auto& tensor : plan_.tensors) add_view(*tensor);
  for (const auto& step : plan_.steps) {
    in_context([&] { return describe(*step); },
               [&] {
                 step_kernels_.push_back(prepare(*step));
                 npu_codes_.push_back(npu_code_of(*step));
               });
    scratch_bytes_ = std::max(scratch_bytes_, step_kernels_.back()->scratch_bytes());
  }
  check_widening(plan_);
}

const kernels::Kernels& Program::kernels() const { return model_.kernels(); }

int64_t Program::space_bytes(const fb::TensorT& tensor) const {
  if (tensor.space == fb::Space::Arena) return static_cast<int64_t>(plan_.arena_bytes);
  if (tensor.space == fb::Space::Constant) return std::ssize(model_.constants());
  const auto& ports = tensor.space == fb::Space::Input ? plan_.inputs : plan_.outputs;
  // The caller aligns a buffer for the port's type only.
  require(tensor.space <= fb::Space::MAX && tensor.port < ports.size() &&
              ports[tensor.port]->type == tensor.type,
          "a tensor lies in an input or output that does not exist");
  return port_type(*ports[tensor.port]).bytes();
}

void Program::add_view(const fb::TensorT& tensor) {
  const TensorType type{tensor.type, tensor.shape, tensor.lanes};
  check_type(type);
  View view = View::dense(type);
  const int64_t size = element_bytes(type.type);
  const int64_t room = space_bytes(tensor);
  const char* const outside = "a tensor lies outside its memory";
  require(tensor.offset <= static_cast<uint64_t>(room) && tensor.offset % size == 0, outside);
  const char* const malformed = "a tensor has malformed strides";
  if (!tensor.strides.empty() && tensor.lanes != 0) {
    require(type.type == Type::I8 && tensor.strides.size() == 5, malformed);
    const int64_t pitch = tensor.strides[1] / type.lanes;
    require(pitch >= type.shape.count(2, 4) && pitch < kMaxElements / kLanes, malformed);
    view = View::with_pitch(type, pitch);
    require(view.strides.vector() == tensor.strides, malformed);
  } else if (!tensor.strides.empty()) {
    require(tensor.strides.size() == tensor.shape.size(), malformed);
    view.strides = tensor.strides;
    if (view.is_dense()) view = View::dense(type);
  }
  const Shape dims = view.stored_shape();
  int64_t lowest = 0;
  int64_t highest = 0;
  for (int axis = 0; axis < dims.rank(); ++axis) {
    require(view.strides[axis] > -kMaxElements && view.strides[axis] < kMaxElements, outside);
    (view.strides[axis] < 0 ? lowest : highest) +=
        view.strides[axis] * std::max<int64_t>(dims[axis] - 1, 0);
  }
  const auto first = static_cast<int64_t>(tensor.offset) / size;
  require(dims.count() == 0 || (first + lowest >= 0 && first + highest < room / size), outside);
  if (tensor.space == fb::Space::Constant)
    view.data = const_cast<std::byte*>(model_.constants().data()) + tensor.offset;
  views_.push_back(view);
  const bool in_arena = tensor.space == fb::Space::Arena && dims.count() > 0;
  arena_ranges_.push_back(in_arena ? npu::Range{static_cast<size_t>((first + lowest) * size),
                                                static_cast<size_t>((first + highest + 1) * size)}
                                   : npu::Range{});
}

std::unique_ptr<npu::StepCode> Program::npu_code_of(fb::StepT& step) const {
  if (!step.npu || model_.chip() == nullptr) return nullptr;
  auto code = std::make_unique<npu::StepCode>(*model_.chip(), plan_, step, views_);
  if (model_.chip()->would_hang == nullptr || !model_.chip()->would_hang(*step.npu)) return code;
  step.npu = nullptr;
  step.cpu_reason = "its commands would hang the NPU; compile the model again";
  return nullptr;
}

std::unique_ptr<Kernel> Program::prepare(const fb::StepT& step) const {
  const auto operands = [&](const std::vector<uint32_t>& tensors) {
    std::vector<View> views;
    for (const uint32_t tensor : tensors) {
      require(tensor < views_.size(), "it names a tensor that does not exist");
      views.push_back(views_[tensor]);
    }
    return views;
  };
  const std::vector<View> in = operands(step.inputs);
  const std::vector<View> out = operands(step.outputs);
  for (const uint32_t tensor : step.outputs) {
    const fb::Space space = plan_.tensors[tensor]->space;
    require(space == fb::Space::Arena || space == fb::Space::Output,
            "it writes to read-only memory");
  }
  return prepare_kernel(step.op, {in, out, kernels()});
}

}  // namespace knap
