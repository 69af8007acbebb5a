// What the self-test runs.
#include "runtime/npu/chips/rk3588/registers.h"
#include "targets/rockchip/arithmetic/lut.h"
#include "targets/rockchip/chips/rk3588/chip.h"
#include "targets/rockchip/selftest/trial_layers.h"

namespace knap::rk3588 {
namespace {

using namespace dpu;
using enum fb::BinaryKind;
using rockchip::lut_inputs;
using rockchip::Probe;
using rockchip::Trial;
using namespace rockchip::trials;

template <Tail Kind>
void in_halves(Probe& probe) {
  convolve(probe, {.in = {1, 32, 9, 9}, .kernels = 32, .size = 3, .tail = Kind, .type = Type::F16});
}

template <fb::BinaryKind Kind>
void combine_bytes(Probe& probe) {
  combine(probe,
          {.zero_a = 3, .zero_b = -20, .gain_b = 9001, .output = {20011, 29, 4}, .kind = Kind});
}

template <int SecondSide>
void multiply_bytes(Probe& probe) {
  combine(probe,
          {.zero_a = 3,
           .zero_b = -20,
           .gain_b = 1,
           .output = {20011, 22, 4},
           .kind = fb::BinaryKind::Mul},
          SecondSide);
}

template <fb::BinaryKind Kind, int SecondSide = 4, int Offset = 0>
void combine_halves(Probe& probe) {
  probe.add(fb::BinaryT{.kind = Kind, .offset = Offset},
            {probe.input(Type::F16, {1, 20, 4, 4}),
             probe.input(Type::F16, {1, 20, SecondSide, SecondSide})});
}

void upsample(Probe& probe, int axis, Type type = Type::I8) {
  fb::RemapT op;
  for (int i = 0; i < 4; ++i) op.axes.push_back(std::make_unique<fb::AxisMapT>());
  for (int32_t i = 0; i < 20; ++i) op.axes[axis]->source.push_back(i / 2);
  probe.add(std::move(op), {probe.input(type, {1, 64, 10, 10})});
}

template <Type Kind, int Axis>
void interpolate(Probe& probe) {
  fb::InterpolateT op{.axis = Axis, .taps = 2};
  for (int32_t i = 0; i < 20; ++i) {
    op.sources.insert(op.sources.end(), {std::max(i - 1, 0) / 2, std::min(i + 1, 19) / 2});
    op.weights.insert(op.weights.end(), {i % 2 == 0 ? 0.25F : 0.75F, i % 2 == 0 ? 0.75F : 0.25F});
  }
  probe.add(std::move(op), {probe.input(Kind, {1, 40, 10, 10})});
}

void three_cores(Probe& probe) {
  const Conv conv{{1, 32, 12, 12}, 32, 3};
  probe.share({{0, 4}, {4, 8}, {8, 12}});
  convolve(probe, conv, convolve(probe, conv, probe.input(Type::I8, conv.in)));
}

constexpr Trial kFeatures[] = {
    {"INT8 1x1 convolution", "silicon",
     [](Probe& p) {
       convolve(p, {{1, 32, 8, 8}, 32});
     }},
    {"INT8 3x3, stride 2, odd channels", "silicon",
     [](Probe& p) {
       convolve(p, {{1, 40, 9, 11}, 70, 3, 2});
     }},
    {"ReLU with a limit", "silicon",
     [](Probe& p) {
       convolve(p, {{1, 32, 8, 8}, 32, 3, 1, Tail::kRelu});
     }},
    {"row tiles", "silicon",
     [](Probe& p) {
       convolve(p, {{1, 64, 80, 80}, 32, 3});
     }},
    {"streamed weights", "silicon",
     [](Probe& p) {
       convolve(p, {{1, 256, 6, 6}, 256, 3});
     }},
    {"INT8 depthwise", "silicon",
     [](Probe& p) {
       convolve(p, {{1, 144, 9, 9}, 144, 3, 1, Tail::kNone, true});
     }},
    {"sum", "silicon", combine_bytes<Add>},
    {"INT8 product", "silicon", multiply_bytes<4>},
    {"FP16 sum", "silicon", combine_halves<Add>},
    {"FP16 difference", "silicon", combine_halves<Sub>},
    {"FP16 maximum of two", "silicon", combine_halves<Max>},
    {"FP16 minimum of two", "silicon", combine_halves<Min>},
    {"FP16 product", "silicon", combine_halves<Mul>},
    {"FP16 product by channel", "silicon", combine_halves<Mul, 1>},
    {"copy", "silicon", copy_parts},
    {"FP16 convolution", "silicon",
     [](Probe& p) {
       convolve(p, {{1, 24, 9, 9}, 40, 3, 1, Tail::kRelu, false, 1, Type::F16});
     }},
    {"column tiles", "silicon",
     [](Probe& p) {
       convolve(p, {{1, 16, 3, 2100}, 32, 3});
     }},
    {"LUT as its own task", "silicon", look_up},
    {"3x3 maximum", "silicon", [](Probe& p) { maximum(p, 3, 20); }},
    {"3x3 maximum, column tiles", "silicon", [](Probe& p) { maximum(p, 3, 40); }},
    {"FP16 3x3 maximum", "silicon", [](Probe& p) { maximum(p, 3, 20, Type::F16); }},
    {"FP16 sum fused into a convolution", "silicon", in_halves<Tail::kSum>},
    {"FP16 LeakyReLU", "silicon", in_halves<Tail::kLeak>},
    {"weights that the CPU packs", "silicon",
     [](Probe& p) {
       p.add(fb::PackedProductT{.kernels = 20},
             {p.input(Type::F16, {2, 40, 9, 1}), p.input(Type::F16, {2, 8, 160, 1})});
     }},
    {"a chain of tiny layers", "partly", small_chain},
    {"a range of channels", "partly",
     [](Probe& p) {
       p.add(fb::SliceT{.starts = {0, 16, 0, 0}, .steps = {1, 1, 1, 1}, .shape = {1, 24, 5, 7}},
             {p.input(Type::I8, {1, 48, 5, 7})});
     }},
    {"INT8 difference", "partly", combine_bytes<Sub>},
    {"INT8 maximum of two", "partly", combine_bytes<Max>},
    {"INT8 minimum of two", "partly", combine_bytes<Min>},
    {"INT8 product by channel", "partly", multiply_bytes<1>},
    {"FP16 product with an offset", "partly", combine_halves<Mul, 4, -1>},
    {"several tables in one job", "partly", two_tables},
    {"one frame on three cores", "partly", three_cores},
    {"sum fused into a convolution", "partly",
     [](Probe& p) {
       convolve(p, {{1, 64, 80, 80}, 64, 1, 1, Tail::kSum});
     }},
    {"SiLU fused, 1x1", "partly",
     [](Probe& p) {
       convolve(p, {{1, 32, 8, 8}, 32, 1, 1, Tail::kSilu});
     }},
    {"INT8 5x5", "disputed",
     [](Probe& p) {
       convolve(p, {{1, 32, 9, 9}, 32, 5});
     }},
    {"SiLU fused, 3x3, row tiles", "inferred",
     [](Probe& p) {
       convolve(p, {{1, 64, 80, 80}, 32, 3, 1, Tail::kSilu});
     }},
    {"two rows at once", "inferred",
     [](Probe& p) {
       convolve(p, {{1, 12, 16, 16}, 16, 3});
     }},
    {"two rows at once, stride 2", "inferred",
     [](Probe& p) {
       convolve(p, {{1, 16, 16, 16}, 16, 3, 2});
     }},
    {"upsampling by rows", "inferred", [](Probe& p) { upsample(p, 2); }},
    {"upsampling by columns", "inferred", [](Probe& p) { upsample(p, 3); }},
    {"FP16 upsampling", "inferred", [](Probe& p) { upsample(p, 3, Type::F16); }},
    {"INT8 bilinear, rows", "inferred", interpolate<Type::I8, 2>},
    {"INT8 bilinear, columns", "inferred", interpolate<Type::I8, 3>},
    {"FP16 bilinear", "inferred", interpolate<Type::F16, 3>},
    {"channels into pixels", "inferred",
     [](Probe& p) {
       p.add(fb::DepthToSpaceT{.rows = 1, .columns = 2, .channels = 24},
             {p.input(Type::I8, {1, 64, 5, 7})});
     }},
    {"groups", "inferred",
     [](Probe& p) {
       convolve(p, {.in = {1, 32, 9, 9}, .kernels = 64, .size = 3, .groups = 2});
     }},
    {"FP16 SiLU, held with an offset", "inferred", in_halves<Tail::kSilu>},
    {"FP16 slope for each channel", "inferred", in_halves<Tail::kSlopes>},
    {"FP16 ReLU behind a sum", "inferred", in_halves<Tail::kSumAndRelu>},
    {"an average as a depthwise layer", "inferred",
     [](Probe& p) {
       convolve(p, {{1, 40, 14, 14}, 40, 7, 7, Tail::kNone, true});
     }},
    {"INT8 dilation", "inferred",
     [](Probe& p) {
       convolve(p, {{1, 32, 12, 12}, 32, 3, 1, Tail::kNone, false, 3});
     }},
    {"FP16 depthwise with a bias", "inferred",
     [](Probe& p) {
       convolve(p, {{1, 40, 9, 9}, 40, 3, 1, Tail::kNone, true, 1, Type::F16});
     }},
    {"INT8 7x7, stride 3", "disputed",
     [](Probe& p) {
       convolve(p, {{1, 16, 15, 15}, 32, 7, 3});
     }},
    {"5x5 maximum", "inferred", [](Probe& p) { maximum(p, 5, 16); }},
    {"5x5 maximum, column tiles", "inferred", [](Probe& p) { maximum(p, 5, 20); }},
};

// A look-up whose input is x * 2^(14 - shift), and whose result is not scaled.
void raw_look_up(Probe& probe, int shift) {
  look_up(probe);
  probe.patch(BN_MUL_CFG::BN_MUL_SHIFT_VALUE, shift);
  probe.patch(DATA_FORMAT::BN_MUL_SHIFT_VALUE_NEG, shift);
  probe.patch(OUT_CVT_SCALE::OUT_CVT_SCALE, 1);
  probe.patch(OUT_CVT_SHIFT::OUT_CVT_SHIFT, 0);
}

constexpr Trial kQuestions[] = {
    {"output converter, CVT_ROUND 0", "disputed",
     [](Probe& p) {
       combine(p, {.output = {1, 15, 0}});
       p.patch(OUT_CVT_SHIFT::CVT_ROUND, 0);
     }},
    {"output converter, CVT_ROUND 1", "silicon",
     [](Probe& p) {
       combine(p, {.output = {1, 15, 0}});
     }},
    {"BN shift", "unknown",
     [](Probe& p) {
       raw_look_up(p, 15);
       p.patch(EW_CFG::EW_BYPASS, 1);
       p.patch(EW_CFG::EW_LUT_BYPASS, 1);
     }},
    {"EW converter", "unknown",
     [](Probe& p) {
       combine(p, {.gain_b = 1, .output = {1, 0, 0}});
       p.patch(BS_MUL_CFG::BS_MUL_OPERAND, 0);
       p.patch(EW_CVT_SCALE_VALUE::EW_OP_CVT_SHIFT, 1);
     }},
    {"LUT interpolation", "unknown",
     [](Probe& p) {
       raw_look_up(p, 14);
       std::ranges::transform(lut_inputs(), p.code().lut.begin(),
                              [](int count) { return static_cast<int16_t>(16 * count); });
     }},
    {"LUT slope", "unknown",
     [](Probe& p) {
       raw_look_up(p, 14);
       std::ranges::fill(p.code().lut, -64);
       p.patch(BN_ALU_CFG::BN_ALU_OPERAND, (16384 + 128) << 14);
       p.patch(LUT_LO_SLOPE_SCALE::LUT_LO_SLOPE_OFLOW_SCALE, 1);
       p.patch(LUT_LO_SLOPE_SHIFT::LUT_LO_SLOPE_OFLOW_SHIFT, 1);
     }},
};

}  // namespace

std::span<const Trial> features() { return kFeatures; }

std::span<const Trial> rounding_questions() { return kQuestions; }

}  // namespace knap::rk3588
