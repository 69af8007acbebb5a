#include "runtime/program.h"

#include <cstring>

#include "runtime/core/buffer.h"
#include "runtime/core/mapped_file.h"
#include "runtime/format/container.h"
#include "runtime/kernels/dispatch.h"

namespace knap {
namespace {

std::shared_ptr<const Program> open_program(std::span<const std::byte> file,
                                            std::shared_ptr<const void> owner) {
  Container container = open_container(file);
  return std::make_shared<const Program>(std::move(container.model), container.constants,
                                         std::move(owner), kernels::chosen());
}

}  // namespace

std::string describe(const fb::StepT& step) {
  return join_text("layer '", step.name, "' (", fb::EnumNameOp(step.op.type), ")");
}

Program::Program(fb::ModelT model, std::span<const std::byte> constants,
                 std::shared_ptr<const void> owner, const kernels::Kernels& kernels)
    : model_(std::move(model)), constants_(constants), owner_(std::move(owner)), kernels_(kernels) {
  require(model_.arena_bytes <= kMaxArenaBytes, "its working memory of ", model_.arena_bytes,
          " bytes is past the limit of ", kMaxArenaBytes);
  for (const auto* ports : {&model_.inputs, &model_.outputs}) {
    for (const auto& port : *ports) {
      check_type(port_type(*port));
      if (port_type(*port).bytes() > PTRDIFF_MAX) throw std::bad_alloc();
      require(port->color <= fb::Color::MAX && port->fit <= fb::Fit::MAX &&
                  (port->color == fb::Color::None ||
                   (port->type == Type::U8 && port->shape.size() == 4)),
              "image '", port->name, "' is malformed");
    }
  }
  for (const auto& tensor : model_.tensors) views_.push_back(checked_view(*tensor));
  for (const auto& step : model_.steps) {
    in_context([&] { return describe(*step); },
               [&] {
                 step_kernels_.push_back(prepare(*step));
                 npu_layers_.push_back(
                     step->npu ? std::make_unique<npu::Layer>(model_, *step, views_) : nullptr);
               });
    scratch_bytes_ = std::max(scratch_bytes_, step_kernels_.back()->scratch_bytes());
  }
}

std::shared_ptr<const Program> Program::from_file(const std::string& path) {
  return in_context([&] { return path; },
                    [&] {
                      const auto file = std::make_shared<const MappedFile>(path);
                      return open_program(file->bytes(), file);
                    });
}

std::shared_ptr<const Program> Program::from_memory(std::span<const std::byte> file) {
  const auto copy = std::make_shared<const Buffer>(std::ssize(file));
  std::ranges::copy(file, copy->data());
  return in_context([] { return std::string("the model in memory"); },
                    [&] {
                      return open_program({copy->data(), file.size()}, copy);
                    });
}

int64_t Program::space_bytes(const fb::TensorT& tensor) const {
  if (tensor.space == fb::Space::Arena) return static_cast<int64_t>(model_.arena_bytes);
  if (tensor.space == fb::Space::Constant) return std::ssize(constants_);
  const auto& ports = tensor.space == fb::Space::Input ? model_.inputs : model_.outputs;
  // The caller aligns a buffer for the port's type only.
  require(tensor.space <= fb::Space::MAX && tensor.port < ports.size() &&
              ports[tensor.port]->type == tensor.type,
          "a tensor lies in an input or output that does not exist");
  return port_type(*ports[tensor.port]).bytes();
}

View Program::checked_view(const fb::TensorT& tensor) const {
  const TensorType type{tensor.type, tensor.shape, tensor.lanes};
  check_type(type);
  View view = View::dense(type);
  const int64_t size = element_bytes(type.type);
  const int64_t room = space_bytes(tensor);
  const char* const outside = "a tensor lies outside its memory";
  require(tensor.offset <= static_cast<uint64_t>(room) && tensor.offset % size == 0, outside);
  if (!tensor.strides.empty()) {
    require(tensor.lanes == 0 && tensor.strides.size() == tensor.shape.size(),
            "a tensor has malformed strides");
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
    view.data = const_cast<std::byte*>(constants_.data()) + tensor.offset;
  return view;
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
    const fb::Space space = model_.tensors[tensor]->space;
    require(space == fb::Space::Arena || space == fb::Space::Output,
            "it writes to read-only memory");
  }
  return prepare_kernel(step.op, {in, out, kernels_});
}

}  // namespace knap
