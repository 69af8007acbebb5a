#include "runtime/program.h"

#include <cstring>

#include "runtime/core/buffer.h"
#include "runtime/core/regular_file.h"
#include "runtime/format/container.h"
#include "runtime/kernels/dispatch.h"
#include "runtime/npu/hangs.h"

namespace knap {
namespace {

std::shared_ptr<const Program> open_program(Buffer file) {
  const auto owner = std::make_shared<const Buffer>(std::move(file));
  Container container = open_container(owner->bytes());
  return std::make_shared<const Program>(std::move(container.model), container.constants, owner,
                                         kernels::chosen(), container.fingerprint);
}

// Not mapped: copying a new model over the file would change the weights, or kill the process.
Buffer read_blob(const std::string& path) {
  const RegularFile file(path);
  // First, so that a large file of another kind is refused at once.
  std::vector<std::byte> start(std::min<int64_t>(file.size(), sizeof(Header)));
  file.read_into(start);
  read_header(start, file.size());
  Buffer blob(file.size());
  file.read_into({blob.data(), blob.bytes().size()});
  return blob;
}

}  // namespace

std::string describe(const fb::StepT& step) {
  return join_text("layer '", step.name, "' (", fb::EnumNameOp(step.op.type), ")");
}

Program::Program(fb::ModelT model, std::span<const std::byte> constants,
                 std::shared_ptr<const void> owner, const kernels::Kernels& kernels,
                 uint64_t fingerprint)
    : model_(std::move(model)),
      constants_(constants),
      owner_(std::move(owner)),
      kernels_(kernels),
      fingerprint_(fingerprint) {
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
                 npu_layers_.push_back(npu_layer_of(*step));
               });
    scratch_bytes_ = std::max(scratch_bytes_, step_kernels_.back()->scratch_bytes());
  }
}

std::shared_ptr<const Program> Program::from_file(const std::string& path) {
  return in_context([&] { return path; }, [&] { return open_program(read_blob(path)); });
}

std::shared_ptr<const Program> Program::from_memory(std::span<const std::byte> file) {
  Buffer copy(std::ssize(file));
  std::ranges::copy(file, copy.data());
  return in_context([] { return std::string("the model in memory"); },
                    [&] { return open_program(std::move(copy)); });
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

std::unique_ptr<npu::Layer> Program::npu_layer_of(fb::StepT& step) const {
  if (!step.npu) return nullptr;
  auto layer = std::make_unique<npu::Layer>(model_, step, views_);
  if (!npu::would_hang(*step.npu)) return layer;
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
    const fb::Space space = model_.tensors[tensor]->space;
    require(space == fb::Space::Arena || space == fb::Space::Output,
            "it writes to read-only memory");
  }
  return prepare_kernel(step.op, {in, out, kernels_});
}

}  // namespace knap
