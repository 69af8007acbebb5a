#include "targets/rockchip/selftest/probe.h"

#include "runtime/core/half.h"

namespace knap::rockchip {
namespace {

fb::OpUnion relayout(int lanes) {
  fb::OpUnion op;
  op.Set(fb::RelayoutT{.lanes = static_cast<uint8_t>(lanes)});
  return op;
}

std::unique_ptr<fb::PortT> port_for(const TensorType& type) {
  return std::make_unique<fb::PortT>(fb::PortT{.type = type.type, .shape = type.shape.vector()});
}

}  // namespace

io::Array Probe::random_array(const TensorType& type) {
  io::Array array(type);
  for (int64_t i = 0; i < type.shape.count(); ++i) {
    const auto byte = static_cast<int8_t>(random_() >> 8);
    if (type.type == Type::I8) array.data.as<int8_t>()[i] = byte;
    if (type.type == Type::I32) array.data.as<int32_t>()[i] = 64 * byte;
    if (type.type == Type::F32) array.data.as<float>()[i] = static_cast<float>(byte) / 128;
    if (type.type == Type::F16)
      array.data.as<uint16_t>()[i] = float_to_half(static_cast<float>(byte) / 128);
  }
  return array;
}

Probe::Tensor Probe::add_tensor(const TensorType& type, fb::Space space, uint32_t port,
                                int64_t offset) {
  plan_.tensors.push_back(
      std::make_unique<fb::TensorT>(fb::TensorT{.type = type.type,
                                                .shape = type.shape.vector(),
                                                .lanes = static_cast<uint8_t>(type.lanes),
                                                .space = space,
                                                .port = port,
                                                .offset = static_cast<uint64_t>(offset)}));
  return plan_.tensors.size() - 1;
}

Probe::Tensor Probe::input(Type type, const Shape& shape) {
  const io::Array& array = inputs_.emplace_back(random_array({type, shape}));
  for (int64_t i = 0; type == Type::I8 && i < std::min<int64_t>(shape.count(), 256); ++i)
    array.data.as<int8_t>()[i] = static_cast<int8_t>(i - 128);
  plan_.inputs.push_back(port_for(array.type));
  return add_step(relayout(chip_.npu.lanes(type)),
                  {add_tensor(array.type, fb::Space::Input, plan_.inputs.size() - 1, 0)}, false);
}

Probe::Tensor Probe::noise(Type type, const Shape& shape) {
  const io::Array array = random_array({type, shape});
  const int64_t offset = round_up(std::ssize(constants_), kAlignment);
  constants_.resize(offset + array.data.size());
  std::ranges::copy(array.data.bytes(), &constants_[offset]);
  return add_tensor(array.type, fb::Space::Constant, 0, offset);
}

Operand Probe::operand(Tensor index) const {
  const fb::TensorT& tensor = *plan_.tensors[index];
  return operand_of(tensor,
                    tensor.space == fb::Space::Constant ? &constants_[tensor.offset] : nullptr);
}

Probe::Tensor Probe::add_step(fb::OpUnion op, const std::vector<Tensor>& inputs, bool on_npu) {
  const int64_t spare_surfaces = chip_.depthwise_group - 1;  // for the NPU's padding channels
  auto step = std::make_unique<fb::StepT>();
  step->op = std::move(op);
  step->inputs = inputs;
  Layer layer{chip_, step->op};
  for (const Tensor input : inputs) layer.in.push_back(operand(input));
  const TensorType type = infer_types(step->op, Types(layer.in.begin(), layer.in.end()))[0];
  step->outputs = {add_tensor(type, fb::Space::Arena, 0, static_cast<int64_t>(plan_.arena_bytes))};
  layer.out = operand(step->outputs[0]);
  const View view =
      View::with_pitch(type, chip_.pitch_of(type.shape, on_npu && padding_of(layer).by_depthwise));
  if (view.has_gaps()) plan_.tensors.back()->strides = view.strides.vector();
  plan_.arena_bytes += round_up(
      view.span_bytes() + (spare_surfaces + 1) * view.pitch() * chip_.npu.atom_bytes, kAlignment);
  layer.out = operand(step->outputs[0]);
  if (on_npu) step->npu = std::make_unique<fb::NpuCodeT>(encode(layer, shares_));
  return plan_.steps.emplace_back(std::move(step))->outputs[0];
}

void Probe::patch(npu::Field field, int64_t value) {
  for (uint64_t& word : code().words) {
    if (npu::offset_of(word) != field.offset) continue;
    const uint32_t others = npu::value_of(word) & ~(field.limit() << field.low);
    word = npu::command_word(field.offset, others | (static_cast<uint32_t>(value) & field.limit())
                                                        << field.low);
  }
}

bool Probe::pools() const {
  return std::ranges::any_of(plan_.steps,
                             [](const auto& step) { return step->op.type == fb::Op::Pool; });
}

std::vector<float> Probe::run(const npu::Policy& policy) const {
  fb::ModelT model;
  model.target = chip_.npu.name;
  fb::PlanT& plan = *model.plans.emplace_back(std::make_unique<fb::PlanT>(plan_));
  const Tensor last = plan.steps.back()->outputs[0];
  const TensorType type{operand(last).type, operand(last).shape};
  plan.outputs.push_back(port_for(type));
  plan.tensors.push_back(std::make_unique<fb::TensorT>(
      fb::TensorT{.type = type.type, .shape = type.shape.vector(), .space = fb::Space::Output}));
  plan.steps.push_back(std::make_unique<fb::StepT>(fb::StepT()));
  plan.steps.back()->op = relayout(0);
  plan.steps.back()->inputs = {last};
  plan.steps.back()->outputs = {static_cast<Tensor>(plan.tensors.size() - 1)};

  Executor executor(program_of(std::make_shared<const Model>(
                        Container{std::move(model), constants_, 0}, nullptr)),
                    1, policy);
  std::vector<io::Array> outputs = io::arrays_for(executor.program().plan().outputs);
  io::run(executor, inputs_, outputs);
  const io::Array floats = io::converted(std::move(outputs[0]), Type::F32);
  return {floats.data.as<float>(), floats.data.as<float>() + type.shape.count()};
}

}  // namespace knap::rockchip
