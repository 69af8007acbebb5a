#include "tests/support/npu_model.h"

#include "runtime/core/half.h"
#include "runtime/io/array.h"
#include "targets/rockchip/chips/rk3588/chip.h"
#include "targets/rockchip/layers/layer.h"

namespace knap::test {
namespace {

// Not a whole block, so that every tensor has padding channels.
constexpr int64_t kChannels = 40, kHeight = 9, kWidth = 7;
// Room for the widest group of channels, and then as much again.
constexpr uint64_t kSlotBytes = 2 * 128 * kHeight * kWidth;

std::vector<uint16_t> halves(Random& random, int64_t count) {
  std::vector<uint16_t> values;
  for (const float value : random.reals(count)) values.push_back(float_to_half(value / 8));
  return values;
}

}  // namespace

NpuModel::NpuModel(Type type) : type_(type) {
  const TensorType plain{type, {1, kChannels, kHeight, kWidth}};
  for (auto* ports : {&plan.inputs, &plan.outputs}) {
    ports->push_back(std::make_unique<fb::PortT>());
    ports->back()->type = type;
    ports->back()->shape = plain.shape.vector();
  }
  const uint32_t input =
      add_step("in", fb::RelayoutT{.lanes = static_cast<uint8_t>(lanes_of(type))},
               {add_tensor(plain, fb::Space::Input)});
  uint32_t x = add_conv("conv", {input});
  if (type == Type::I8) x = add_conv("residual", {x, input});
  x = add_conv("depthwise", {x}, kChannels);
  if (type == Type::I8) {
    const uint32_t a = add_step("table a", fb::LookupT{.bytes = random_.bytes(256)}, {x});
    const uint32_t b = add_step("table b", fb::LookupT{.bytes = random_.bytes(256)}, {x});
    x = add_step("add", fb::NpuBinaryT{{}, 3, -5, 9000, {20000, 29, 1}}, {a, b});
    x = add_step("pool",
                 fb::PoolT{.kernel = {3, 3},
                           .strides = {1, 1},
                           .dilations = {1, 1},
                           .pads = {1, 1, 1, 1},
                           .output = {kHeight, kWidth}},
                 {x});
  }
  add_step("out", fb::RelayoutT{}, {add_conv("last conv", {x})});
}

TensorType NpuModel::type_of(uint32_t tensor) const {
  return {plan.tensors[tensor]->type, plan.tensors[tensor]->shape, plan.tensors[tensor]->lanes};
}

uint32_t NpuModel::add_tensor(const TensorType& type, fb::Space space, uint64_t offset) {
  plan.tensors.push_back(
      std::make_unique<fb::TensorT>(fb::TensorT{.type = type.type,
                                                .shape = type.shape.vector(),
                                                .lanes = static_cast<uint8_t>(type.lanes),
                                                .space = space,
                                                .offset = offset}));
  return plan.tensors.size() - 1;
}

template <class T>
uint32_t NpuModel::add_constant(const TensorType& type, const std::vector<T>& values) {
  const size_t offset = round_up(std::ssize(constants_), kAlignment);
  constants_.resize(offset + type.bytes());
  std::memcpy(&constants_[offset], values.data(), type.bytes());
  return add_tensor(type, fb::Space::Constant, offset);
}

template <class Attributes>
uint32_t NpuModel::add_step(const std::string& name, Attributes attributes,
                            const std::vector<uint32_t>& inputs) {
  fb::StepT& step = *plan.steps.emplace_back(std::make_unique<fb::StepT>());
  step.name = name;
  step.op.Set(std::move(attributes));
  step.inputs = inputs;
  Types types;
  for (const uint32_t input : inputs) types.push_back(type_of(input));
  const TensorType out = infer_types(step.op, types).at(0);
  if (out.lanes == 0) {
    step.outputs = {add_tensor(out, fb::Space::Output)};
  } else {
    step.outputs = {add_tensor(out, fb::Space::Arena, plan.arena_bytes)};
    plan.arena_bytes += kSlotBytes;
  }
  if (step.op.type != fb::Op::Relayout) encode_last_step();
  return step.outputs[0];
}

uint32_t NpuModel::add_conv(const std::string& name, std::vector<uint32_t> inputs, int64_t groups) {
  fb::ConvT conv;
  conv.strides = conv.dilations = {1, 1};
  conv.pads = {1, 1, 1, 1};
  conv.groups = groups;
  conv.residual = inputs.size() == 2 ? fb::Residual::BeforeActivation : fb::Residual::None;
  const TensorType weights{type_, {kChannels, kChannels / groups, 3, 3}};
  std::vector<uint32_t> constants;
  if (type_ == Type::F16) {
    constants = {add_constant(weights, halves(random_, weights.shape.count())),
                 add_constant({Type::F32, {kChannels}}, random_.reals(kChannels))};
  } else {
    constants = {
        add_constant(weights, random_.integers<int8_t>(weights.shape.count(), -20, 20)),
        add_constant({Type::I32, {kChannels}}, random_.integers<int32_t>(kChannels, -500, 500))};
    conv.pad_value = -3;
    conv.npu_requant = std::make_unique<fb::NpuRequantT>();
    fb::NpuRequantT& requant = *conv.npu_requant;
    requant.multipliers = random_.integers<int16_t>(kChannels, 8000, 16384);
    requant.shift = 14;
    requant.low = INT32_MIN;
    requant.high = INT32_MAX;
    requant.residual_gain = inputs.size() == 2 ? 100 : 0;
    requant.output = {16384, static_cast<uint8_t>(groups == 1 ? 22 : 19), 2};
  }
  inputs.insert(inputs.begin() + 1, constants.begin(), constants.end());
  return add_step(name, std::move(conv), inputs);
}

void NpuModel::encode_last_step() {
  const auto operand = [&](uint32_t index) {
    const fb::TensorT& tensor = *plan.tensors[index];
    const bool in_arena = tensor.space == fb::Space::Arena;
    return rockchip::operand_of(tensor, in_arena ? nullptr : &constants_[tensor.offset]);
  };
  fb::StepT& step = *plan.steps.back();
  rockchip::Layer layer{rk3588::chip(), step.op, {}, operand(step.outputs[0])};
  for (const uint32_t input : step.inputs) layer.in.push_back(operand(input));
  step.npu = std::make_unique<fb::NpuCodeT>(rockchip::encode(layer));
}

size_t NpuModel::index_of(const std::string& name) const {
  size_t index = 0;
  while (plan.steps.at(index)->name != name) ++index;
  return index;
}

std::shared_ptr<const Program> NpuModel::load() const {
  const auto constants = std::make_shared<const Buffer>(std::ssize(constants_));
  std::ranges::copy(constants_, constants->data());
  Container contents{{}, constants->bytes(), 0};
  contents.model.target = target;
  contents.model.plans.push_back(std::make_unique<fb::PlanT>(plan));
  return program_of(std::make_shared<const Model>(std::move(contents), constants));
}

std::vector<std::byte> run_on_noise(Executor& executor, uint64_t seed) {
  Random random(seed);
  const std::vector<io::Array> inputs = io::arrays_for(executor.program().plan().inputs);
  const std::vector<io::Array> outputs = io::arrays_for(executor.program().plan().outputs);
  for (const io::Array& input : inputs) {
    if (input.type.type == Type::F16) {
      std::ranges::copy(halves(random, input.type.shape.count()), input.data.as<uint16_t>());
    } else {
      std::ranges::copy(random.bytes(input.type.bytes()), input.data.as<int8_t>());
    }
  }
  io::run(executor, inputs, outputs);
  std::vector<std::byte> bytes;
  for (const io::Array& output : outputs)
    bytes.insert(bytes.end(), output.data.bytes().begin(), output.data.bytes().end());
  return bytes;
}

std::vector<std::byte> run_on_cpu(const std::shared_ptr<const Program>& program, uint64_t seed) {
  Executor executor(program, 1);
  return run_on_noise(executor, seed);
}

}  // namespace knap::test
