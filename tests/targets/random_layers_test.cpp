// Random layers through the whole rk3588 back end. The simulator, which sees only the command
// words, must agree with the CPU's twins. KNAPPER_RANDOM_LAYERS sets how many are tried.
#include <gtest/gtest.h>

#include "compiler/ir/tables.h"
#include "compiler/ir/verify.h"
#include "compiler/passes/passes.h"
#include "runtime/ops/window.h"
#include "targets/rockchip/chips/rk3588/chip.h"
#include "targets/rockchip/rockchip_target.h"
#include "targets/rockchip/sim/sim_device.h"
#include "tests/support/graphs.h"
#include "tools/pipeline.h"

namespace knap::test {
namespace {

using fb::UnaryKind;
using ir::ValueId;

class RandomLayer {
 public:
  explicit RandomLayer(uint64_t seed) : random_(seed), half_(random_.one_in(6)) {
    choose_shape();
    x_ = add_input(shape_);
    const int64_t kind = half_ ? 0 : random_.integer(0, 12);
    graph_.add_output({"y", layer(kind)});
  }

  ValueId layer(int64_t kind) {
    if (kind == 7) return combine(carried(x_), add_input(shape_));
    if (kind == 12) return combine(carried(x_), add_input(shape_), fb::BinaryKind::Mul);
    if (kind == 8) return pool(carried(x_));
    if (kind == 9) return upsample(carried(x_));
    if (kind == 10)
      return quantized(graph_.add(fb::LookupT{.bytes = random_.bytes(256)}, {carried(x_)}));
    if (kind == 11) return ir::concat(graph_, {carried(x_), carried(x_), x_}, 1);
    return convolution();
  }

  // Whether the NPU ran any of it.
  bool check() {
    const rockchip::RockchipTarget target(rk3588::chip());
    passes::chain_wide_pools(graph_, target.traits().pool_window);
    tools::lower(graph_, target, half_ ? LayerNames{""} : LayerNames{});  // none has a name
    ir::verify(graph_);
    const auto program = program_of(Model::from_memory(
        plan::write_blob(tools::assemble(graph_, target), target.traits().name).bytes()));
    for (const auto& step : program->plan().steps)
      EXPECT_EQ(step->cpu_reason.find("would hang"), std::string::npos);
    const rockchip::SimOptions options{.ties_always_away = random_.one_in(2), .strict = !half_};
    const io::Array twin = result(program, {});
    const io::Array simulated = result(
        program, {[&] { return rockchip::make_sim_device(rk3588::chip(), options); }, true, false});
    for (int64_t i = 0; i < twin.type.shape.count(); ++i) {
      const float expected = twin.data.as<float>()[i];
      if (std::abs(simulated.data.as<float>()[i] - expected) <=
          (half_ ? 2e-3F * (1 + std::abs(expected)) : 0))
        continue;
      ADD_FAILURE() << "element " << i << " is " << simulated.data.as<float>()[i] << ", not "
                    << expected;
      break;
    }
    return std::ranges::any_of(program->plan().steps,
                               [](const auto& step) { return step->npu != nullptr; });
  }

 private:
  io::Array result(const std::shared_ptr<const Program>& program, const npu::Policy& policy) const {
    Executor executor(program, 1, policy);
    std::vector<io::Array> outputs = io::arrays_for(program->plan().outputs);
    io::run(executor, inputs_, outputs);
    return io::converted(std::move(outputs[0]), Type::F32);
  }

  int64_t channels() {
    if (shape_.count(2, 4) > 400) return random_.integer(1, shape_.count(2, 4) > 8000 ? 40 : 130);
    return random_.one_in(4) ? random_.pick<int64_t>({random_.integer(1, 2048), 2048})
                             : random_.integer(1, random_.pick<int64_t>({16, 160}));
  }

  void choose_shape() {
    const int64_t size = random_.integer(0, 15);
    shape_ = {random_.one_in(8) ? 2 : 1, 1, random_.integer(1, 11), random_.integer(1, 11)};
    if (size < 3) shape_ = {1, 1, random_.integer(1, 3), random_.integer(1, 3)};
    if (size < 2)
      shape_[size + 2] =
          random_.pick<int64_t>({1023, 2048, 8191, 8192, random_.integer(900, 9000)});
    if (size == 3) shape_ = {1, 1, random_.integer(40, 90), random_.integer(40, 90)};
    shape_[1] = channels();
  }

  ValueId quantized(ValueId value) {
    graph_.set_quant(
        value, {{random_.real(0.02F, 0.1F)}, {static_cast<float>(random_.integer(-128, 60))}});
    return value;
  }

  ValueId add_input(const Shape& shape) {
    inputs_.push_back(half_ ? array_of(shape, random_.reals(shape.count()))
                            : array_of(shape, random_.bytes(shape.count())));
    const ValueId x = graph_.add_input({}, inputs_.back().type);
    return half_ ? x : quantized(x);
  }

  ValueId int8_conv(const fb::ConvT& op, ValueId x, const Shape& shape) {
    const ValueId weights = ir::constant(graph_, shape, random_.bytes(shape.count()));
    const float unit = 5e-4F / std::sqrt(static_cast<float>(shape.count(1, 4)));
    graph_.set_sum_units(weights, random_.reals(shape[0], unit / 4, 2 * unit));
    return quantized(graph_.add(
        op, {x, weights, ir::constant(graph_, random_.integers<int32_t>(shape[0], -9999, 9999))}));
  }

  // Alone, a layer without multiplies would stay on the CPU.
  ValueId carried(ValueId x) {
    fb::ConvT op = plain_conv();
    op.groups = graph_[x].shape[1];
    return int8_conv(op, x, {op.groups, 1, 1, 1});
  }

  ValueId convolution() {
    fb::ConvT op = plain_conv();
    const bool depthwise = random_.one_in(4);
    op.groups = depthwise ? shape_[1] : 1;
    Shape weights{depthwise ? shape_[1] : channels(), depthwise ? 1 : shape_[1], 1, 1};
    for (int axis = 0; axis < 2; ++axis) {
      const int64_t kernel =
          weights.count() > 300'000 ? 1 : random_.pick<int64_t>({1, 1, 2, 3, 3, 3, 4, 5, 7});
      op.strides[axis] = random_.pick<int64_t>({1, 1, 1, 2, 2, random_.integer(3, 7)});
      op.dilations[axis] = random_.one_in(5) ? random_.integer(2, 3) : 1;
      const int64_t extent = window_extent(kernel, op.dilations[axis]);
      op.pads[axis] = random_.integer(0, extent - 1);
      op.pads[axis + 2] =
          std::max(random_.integer(0, extent - 1), extent - shape_[axis + 2] - op.pads[axis]);
      weights[axis + 2] = kernel;
    }
    op.activation = random_.pick<fb::Function>({{},
                                                {},
                                                {UnaryKind::Clip, 0, ir::kInfinity},
                                                {UnaryKind::Clip, 0, 3},
                                                {UnaryKind::Silu, 0, 0},
                                                {UnaryKind::Silu, 0, 0},
                                                {UnaryKind::LeakyRelu, 0.1F, 0},
                                                {UnaryKind::Tanh, 0, 0}});
    if (half_) {
      const float bound = 2 / std::sqrt(static_cast<float>(weights.count(1, 4)));
      return graph_.add(
          op, {x_, ir::constant(graph_, weights, random_.reals(weights.count(), -bound, bound)),
               ir::constant(graph_, random_.reals(weights[0]))});
    }
    op.pad_value = random_.bytes(1)[0];
    const ValueId y = int8_conv(op, x_, weights);
    return random_.one_in(3) ? combine(y, add_input(graph_[y].shape)) : y;
  }

  ValueId combine(ValueId a, ValueId b, fb::BinaryKind kind = fb::BinaryKind::Add) {
    const fb::Quant to(random_.real(0.05F, 0.2F), static_cast<int32_t>(random_.integer(-128, 60)));
    return graph_.add(
        fb::QuantizedBinaryT{
            .kind = kind, .a = graph_[a].quant.single(), .b = graph_[b].quant.single(), .to = to},
        {a, b});
  }

  ValueId pool(ValueId x) {
    fb::PoolT op{.dilations = {1, 1}, .pads = {0, 0, 0, 0}};
    for (int axis = 0; axis < 2; ++axis) {
      const int64_t kernel = op.kernel.emplace_back(random_.integer(1, 8));
      const int64_t stride = op.strides.emplace_back(random_.integer(1, 3));
      op.pads[axis] = random_.integer(0, kernel - 1);
      op.pads[axis + 2] =
          std::max(random_.integer(0, kernel - 1), kernel - shape_[axis + 2] - op.pads[axis]);
      op.output.push_back((shape_[axis + 2] + op.pads[axis] + op.pads[axis + 2] - kernel) / stride +
                          1);
    }
    return graph_.add(op, {x});
  }

  ValueId upsample(ValueId x) {
    std::vector<std::vector<int32_t>> sources(4);
    for (int axis = 2; axis < 4; ++axis) {
      const auto copies = static_cast<int32_t>(random_.integer(1, 3));
      for (int32_t i = 0; i < copies * shape_[axis]; ++i) sources[axis].push_back(i / copies);
    }
    return ir::remap(graph_, x, sources);
  }

  Random random_;
  bool half_;
  Shape shape_;
  ir::Graph graph_;
  ValueId x_{};
  std::vector<io::Array> inputs_;
};

TEST(RandomLayers, TheSimulatorAgreesWithTheTwins) {
  const char* wanted = std::getenv("KNAPPER_RANDOM_LAYERS");
  const int count = wanted == nullptr ? 400 : std::stoi(wanted);
  int on_npu = 0;
  for (int seed = 0; seed < count; ++seed) {
    SCOPED_TRACE(testing::Message() << "seed " << seed);
    EXPECT_NO_THROW(on_npu += RandomLayer(seed).check() ? 1 : 0);
  }
  RecordProperty("on_npu", on_npu);
  EXPECT_GT(on_npu, count * 9 / 10);
}

}  // namespace
}  // namespace knap::test
