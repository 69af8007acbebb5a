// Random layers through each chip's whole back end. The simulator, which sees only the command
// words, must agree with the CPU's twins. KNAPPER_RANDOM_LAYERS sets how many are tried.
#include <gtest/gtest.h>

#include "compiler/ir/tables.h"
#include "compiler/ir/verify.h"
#include "compiler/passes/passes.h"
#include "quantize/rewrite/forms.h"
#include "runtime/fallback.h"
#include "runtime/ops/packed_product.h"
#include "runtime/ops/window.h"
#include "targets/registry.h"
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
  RandomLayer(const rockchip::Chip& chip, uint64_t seed)
      : chip_(chip), random_(seed), half_(random_.one_in(3) && chip.arithmetic.has_fp16) {
    choose_shape();
    x_ = add_input(shape_);
    const int64_t kind = random_.integer(-7, 13);
    // Without a layer behind it, it would be left to the CPU.
    graph_.add_output({"y", kind < 0 ? convolution() : carried(between_layers(kind, carried(x_)))});
  }

  ValueId between_layers(int64_t kind, ValueId x) {
    using enum fb::BinaryKind;
    switch (kind) {
      case 0:
      case 1:
        return combine(x, carried(add_input(shape_)),
                       random_.pick<fb::BinaryKind>({Add, Sub, Max, Min, Mul}));
      case 2:
        return combine(x, carried(add_input({shape_[0], shape_[1], 1, 1})),
                       random_.pick<fb::BinaryKind>({Mul, Mul, Add, Sub}));
      case 3:
        return pool(x, fb::PoolKind::Max);
      case 4:
        return pool(x, fb::PoolKind::AverageWithPadding);
      case 5:
        return global_pool(x);
      case 6:
        return like(x, upsample(x));
      case 7:
        return like(x, interpolate(x));
      case 8:
        return like(x, ir::concat(graph_, {x, like(x, carried(x_)), x}, 1));
      case 9:
        return like(x, slice(x));
      case 10:
        return like(x, shuffle(x));
      case 11:
        return spread(x);
      case 12:
        return half_ ? product(x)
                     : quantized(graph_.add(fb::LookupT{.bytes = random_.bytes(256)}, {x}));
      default:
        return half_
                   ? prelu(x)
                   : like(x, ir::reshape(graph_, x, {shape_[0], shape_[1], shape_[3], shape_[2]}));
    }
  }

  // Whether the NPU ran any of it.
  bool check(std::map<std::string, int>& kinds) {
    const rockchip::RockchipTarget target(chip_, false, true,
                                          random_.one_in(4) ? chip_.npu.cores : 1);
    passes::chain_wide_pools(graph_, target.traits().pool_window);
    tools::lower(graph_, target, half_ ? LayerNames{""} : LayerNames{});  // none has a name
    ir::verify(graph_);
    const auto program = program_of(Model::from_memory(
        plan::write_blob(tools::assemble(graph_, target), target.traits().name).bytes()));
    for (const auto& step : program->plan().steps)
      EXPECT_EQ(step->cpu_reason.find("would hang"), std::string::npos);
    const rockchip::SimOptions options{.ties_always_away = random_.one_in(2), .strict = !half_};
    expect_agreement(program, options);
    if (chip_.npu.doubts_lut) expect_agreement(without_lut(program), options);
    for (const auto& step : program->plan().steps) {
      if (step->npu != nullptr)
        ++kinds[join_text(half_ ? "FP16 " : "INT8 ", fb::EnumNameOp(step->op.type))];
      if (step->npu != nullptr && !step->npu->shares.empty()) ++kinds["shared"];
    }
    return std::ranges::any_of(program->plan().steps,
                               [](const auto& step) { return step->npu != nullptr; });
  }

 private:
  void expect_agreement(const std::shared_ptr<const Program>& program,
                        rockchip::SimOptions options) const {
    const io::Array twin = result(program, {});
    const io::Array simulated =
        result(program, {[&] { return rockchip::make_sim_device(chip_, options); }, true, false});
    for (int64_t i = 0; i < twin.type.shape.count(); ++i) {
      const float expected = twin.data.as<float>()[i];
      if (std::abs(simulated.data.as<float>()[i] - expected) <=
          (half_ ? 4e-3F * (1 + std::abs(expected)) : 0))
        continue;
      ADD_FAILURE() << "element " << i << " is " << simulated.data.as<float>()[i] << ", not "
                    << expected;
      break;
    }
  }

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

  ValueId like(ValueId source, ValueId value) {
    graph_.set_quant(value, graph_[source].quant);
    return value;
  }

  ValueId quantized(ValueId value) {
    if (half_) return value;
    graph_.set_quant(
        value, {{random_.real(0.02F, 0.1F)}, {static_cast<float>(random_.integer(-128, 60))}});
    return value;
  }

  ValueId add_input(const Shape& shape) {
    inputs_.push_back(half_ ? array_of(shape, random_.reals(shape.count()))
                            : array_of(shape, random_.bytes(shape.count())));
    const ValueId x = graph_.add_input({}, inputs_.back().type);
    return quantized(x);
  }

  ValueId conv(const fb::ConvT& op, ValueId x, const Shape& shape) {
    if (half_) {
      const float bound = 2 / std::sqrt(static_cast<float>(shape.count(1, 4)));
      return graph_.add(
          op, {x, ir::constant(graph_, shape, random_.reals(shape.count(), -bound, bound)),
               ir::constant(graph_, random_.reals(shape[0]))});
    }
    const ValueId weights = ir::constant(graph_, shape, random_.bytes(shape.count()));
    const float unit = 5e-4F / std::sqrt(static_cast<float>(shape.count(1, 4)));
    graph_.set_sum_units(weights, random_.reals(shape[0], unit / 4, 2 * unit));
    return quantized(graph_.add(
        op, {x, weights, ir::constant(graph_, random_.integers<int32_t>(shape[0], -9999, 9999))}));
  }

  ValueId carried(ValueId x) {
    fb::ConvT op = plain_conv();
    op.groups = graph_[x].shape[1];
    return conv(op, x, {op.groups, 1, 1, 1});
  }

  ValueId convolution() {
    fb::ConvT op = plain_conv();
    const bool depthwise = random_.one_in(4);
    op.groups = depthwise ? shape_[1] : 1;
    Shape weights{depthwise ? shape_[1] : channels(), depthwise ? 1 : shape_[1], 1, 1};
    for (const int64_t groups : {2, 3, 8}) {
      if (op.groups != 1 || shape_[1] % groups != 0 || !random_.one_in(3)) continue;
      op.groups = groups;
      weights = {round_up(weights[0], groups), shape_[1] / groups, 1, 1};
    }
    const bool is_wide = random_.one_in(12) && shape_.count() < 20'000 && weights.count() < 20'000;
    for (int axis = 0; axis < 2; ++axis) {
      if (is_wide) {
        op.dilations[axis] = op.pads[axis] = op.pads[axis + 2] = random_.integer(4, 40);
        weights[axis + 2] = 3;
        continue;
      }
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
                                                {UnaryKind::HardSwish, 0, 0},
                                                {UnaryKind::Gelu, 0, 0},
                                                {UnaryKind::Tanh, 0, 0}});
    op.pad_value = half_ ? int8_t{0} : random_.bytes(1)[0];
    const ValueId y = conv(op, x_, weights);
    if (!random_.one_in(3)) return y;
    const ValueId other = add_input(graph_[y].shape);
    return combine(y, half_ ? carried(other) : other);
  }

  ValueId combine(ValueId a, ValueId b, fb::BinaryKind kind = fb::BinaryKind::Add) {
    if (half_) return ir::binary(graph_, kind, a, b);
    const fb::Quant to(random_.real(0.05F, 0.2F), static_cast<int32_t>(random_.integer(-128, 60)));
    return quantize::int8_binary(graph_, kind, a, b, to);
  }

  ValueId pooled(ValueId x, fb::PoolT op) {
    if (!half_) op.from = op.to = graph_[x].quant.single();
    return like(x, graph_.add(std::move(op), {x}));
  }

  ValueId global_pool(ValueId x) {
    return pooled(x,
                  {.kind = random_.pick<fb::PoolKind>({fb::PoolKind::Max, fb::PoolKind::Average}),
                   .kernel = shape_.part(2, 4).vector(),
                   .strides = {1, 1},
                   .dilations = {1, 1},
                   .pads = {0, 0, 0, 0},
                   .output = {1, 1}});
  }

  ValueId pool(ValueId x, fb::PoolKind kind) {
    fb::PoolT op{.kind = kind, .dilations = {1, 1}, .pads = {0, 0, 0, 0}};
    for (int axis = 0; axis < 2; ++axis) {
      const int64_t kernel = op.kernel.emplace_back(random_.integer(1, 8));
      const int64_t stride = op.strides.emplace_back(random_.integer(1, 3));
      op.pads[axis] = random_.integer(0, kernel - 1);
      op.pads[axis + 2] =
          std::max(random_.integer(0, kernel - 1), kernel - shape_[axis + 2] - op.pads[axis]);
      op.output.push_back((shape_[axis + 2] + op.pads[axis] + op.pads[axis + 2] - kernel) / stride +
                          1);
    }
    return pooled(x, op);
  }

  ValueId interpolate(ValueId x) {
    fb::InterpolateT op{.axis = static_cast<int32_t>(random_.integer(2, 3)), .taps = 2};
    const auto factor = random_.pick<int64_t>({2, 2, 4, 8});
    const auto last = static_cast<float>(shape_[op.axis] - 1);
    for (int64_t i = 0; i < factor * shape_[op.axis]; ++i) {
      const float at =
          std::clamp((static_cast<float>(i) + 0.5F) / static_cast<float>(factor) - 0.5F, 0.F, last);
      op.sources.insert(op.sources.end(),
                        {static_cast<int32_t>(at), static_cast<int32_t>(std::ceil(at))});
      op.weights.insert(op.weights.end(), {1 - (at - std::floor(at)), at - std::floor(at)});
    }
    return graph_.add(op, {x});
  }

  ValueId slice(ValueId x) {
    const int64_t first = random_.integer(0, shape_[1] - 1) / random_.pick<int64_t>({1, 16});
    return ir::slice_axis(graph_, x, 1, first, random_.integer(1, shape_[1] - first));
  }

  ValueId shuffle(ValueId x) {
    const int64_t groups = shape_[1] % 3 == 0 ? 3 : 2 - shape_[1] % 2;
    x = ir::reshape(graph_, x, {shape_[0], groups, shape_[1] / groups, shape_.count(2, 4)});
    return ir::reshape(graph_, ir::transpose(graph_, x, {0, 2, 1, 3}), shape_);
  }

  ValueId spread(ValueId x) {
    const fb::DepthToSpaceT op{.rows = random_.integer(1, 2),
                               .columns = random_.integer(2, 3),
                               .channels = random_.integer(1, 32)};
    x = conv(plain_conv(), x, {op.rows * op.columns * 32, shape_[1], 1, 1});
    const ValueId y = like(x, graph_.add(op, {x}));
    graph_.add_output({"spread", carried(y)});  // so that it has two readers, and stays in place
    return y;
  }

  ValueId prelu(ValueId x) {
    return ir::binary(graph_, fb::BinaryKind::Prelu, x,
                      ir::constant(graph_, {shape_[1], 1, 1}, random_.reals(shape_[1])));
  }

  ValueId product(ValueId x) {
    const int64_t kernels = random_.integer(1, 70);
    const int64_t rows = round_up(kernels, kPackedGroup) * packed_depth(shape_[1]) / kPackedLanes;
    const ValueId weights = add_input({shape_[0], kPackedLanes, rows, 1});
    const float unit = 1 / std::sqrt(static_cast<float>(shape_[1]));
    return graph_.add(fb::PackedProductT{.kernels = kernels},
                      {x, ir::unary(graph_, weights, UnaryKind::Affine, unit)});
  }

  ValueId upsample(ValueId x) {
    std::vector<std::vector<int32_t>> sources(4);
    const int64_t both = random_.pick<int64_t>({0, 0, 2, 4});
    for (int axis = 2; axis < 4; ++axis) {
      const auto copies = static_cast<int32_t>(both > 0 ? both : random_.integer(1, 3));
      for (int32_t i = 0; i < copies * shape_[axis]; ++i) sources[axis].push_back(i / copies);
    }
    return ir::remap(graph_, x, sources);
  }

  const rockchip::Chip& chip_;
  Random random_;
  bool half_;
  Shape shape_;
  ir::Graph graph_;
  ValueId x_{};
  std::vector<io::Array> inputs_;
};

std::map<std::string, int> try_random_layers(const char* chip, int percent_on_npu) {
  const char* wanted = std::getenv("KNAPPER_RANDOM_LAYERS");
  const int count = wanted == nullptr ? 600 : std::stoi(wanted);
  int on_npu = 0;
  std::map<std::string, int> kinds;
  for (int seed = 0; seed < count; ++seed) {
    SCOPED_TRACE(testing::Message() << "seed " << seed);
    EXPECT_NO_THROW(on_npu += RandomLayer(*targets::find_chip(chip), seed).check(kinds) ? 1 : 0);
  }
  std::cout << "on the NPU: " << on_npu << "\n";
  EXPECT_GT(on_npu, count * percent_on_npu / 100);
  for (const auto& [kind, steps] : kinds) std::cout << kind << ": " << steps << "\n";
  for (const char* kind : {"Conv", "Pool", "Concat", "NpuBinary", "Lookup"})
    EXPECT_GT(kinds[join_text("INT8 ", kind)], 0) << kind;
  return kinds;
}

TEST(RandomLayers, TheRk3588sSimulatorAgreesWithTheTwins) {
  std::map<std::string, int> kinds = try_random_layers("rk3588", 70);
  for (const char* kind : {"Conv", "Pool", "Remap", "Interpolate", "DepthToSpace", "Concat"}) {
    for (const char* type : {"INT8 ", "FP16 "})
      EXPECT_GT(kinds[join_text(type, kind)], 0) << type << kind;
  }
  for (const char* kind : {"FP16 Binary", "FP16 PackedProduct", "shared"})
    EXPECT_GT(kinds[kind], 0) << kind;
}

TEST(RandomLayers, TheRk3576sSimulatorAgreesWithTheTwins) { try_random_layers("rk3576", 60); }

TEST(RandomLayers, TheRk3568sSimulatorAgreesWithTheTwins) {
  EXPECT_GT(try_random_layers("rk3568", 50)["INT8 Remap"], 0);
}

}  // namespace
}  // namespace knap::test
