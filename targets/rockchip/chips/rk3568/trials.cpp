// What the self-test runs.
#include "runtime/npu/chips/rk3568/registers.h"
#include "targets/rockchip/chips/rk3568/chip.h"
#include "targets/rockchip/selftest/trial_layers.h"

namespace knap::rk3568 {
namespace {

using rockchip::Probe;
using rockchip::Trial;
using namespace rockchip::trials;

void double_pixels(Probe& probe) {
  fb::RemapT op;
  for (int axis = 0; axis < 4; ++axis) {
    op.axes.push_back(std::make_unique<fb::AxisMapT>());
    for (int32_t i = 0; axis >= 2 && i < 20; ++i) op.axes.back()->source.push_back(i / 2);
  }
  probe.add(std::move(op), {probe.input(Type::I8, {1, 24, 10, 10})});
}

void halve_in_scaling(Probe& probe) {
  probe.add(fb::NpuBinaryT{.output = {16384, 14, 0}, .gain_a = 1},
            {probe.input(Type::I8, {1, 32, 4, 4}), probe.input(Type::I8, {1, 32, 4, 4})});
  probe.patch(dpu::BS_MUL_CFG::BS_MUL_SHIFT_VALUE, 1);
  probe.patch(dpu::DATA_FORMAT::BS_MUL_SHIFT_VALUE_NEG, 1);
}

constexpr Trial kFeatures[] = {
    {"1x1 convolution", "silicon",
     [](Probe& p) {
       convolve(p, {{1, 32, 8, 8}, 32});
     }},
    {"3x3, stride 2, odd channels", "silicon",
     [](Probe& p) {
       convolve(p, {{1, 40, 9, 11}, 70, 3, 2});
     }},
    {"16 input channels", "silicon",
     [](Probe& p) {
       convolve(p, {{1, 12, 16, 16}, 16, 3});
     }},
    {"row tiles", "silicon",
     [](Probe& p) {
       convolve(p, {{1, 64, 80, 80}, 32, 3});
     }},
    {"streamed weights", "silicon",
     [](Probe& p) {
       convolve(p, {{1, 256, 6, 6}, 256, 3});
     }},
    {"depthwise", "silicon",
     [](Probe& p) {
       convolve(p, {{1, 144, 9, 9}, 144, 3, 1, Tail::kNone, true});
     }},
    {"a dense layer", "silicon",
     [](Probe& p) {
       convolve(p, {{1, 200, 1, 1}, 100});
     }},
    {"copy", "silicon", copy_parts},
    {"3x3 maximum", "silicon", [](Probe& p) { maximum(p, 3, 20); }},
    {"ReLU with a limit", "silicon",
     [](Probe& p) {
       convolve(p, {{1, 32, 8, 8}, 32, 3, 1, Tail::kRelu});
     }},
    {"sum fused into a convolution", "silicon",
     [](Probe& p) {
       convolve(p, {{1, 48, 81, 81}, 48, 1, 1, Tail::kSum});
     }},
    {"sum", "silicon",
     [](Probe& p) {
       combine(p, {.zero_a = 3, .zero_b = -20, .gain_b = 9001, .output = {20011, 29, 4}});
     }},
    {"upsampling", "silicon", double_pixels},
    {"5x5 maximum", "silicon", [](Probe& p) { maximum(p, 5, 10); }},
    {"a chain of tiny layers", "partly", small_chain},
    {"7x7", "partly",
     [](Probe& p) {
       convolve(p, {{1, 32, 9, 9}, 32, 7});
     }},
    {"groups", "inferred",
     [](Probe& p) {
       convolve(p, {.in = {1, 32, 9, 9}, .kernels = 64, .size = 3, .groups = 2});
     }},
    {"loading the LUT", "inferred", look_up},
    {"SiLU fused, 1x1", "partly",
     [](Probe& p) {
       convolve(p, {{1, 32, 8, 8}, 32, 1, 1, Tail::kSilu});
     }},
    {"SiLU fused, 3x3, row tiles", "partly",
     [](Probe& p) {
       convolve(p, {{1, 64, 80, 80}, 32, 3, 1, Tail::kSilu});
     }},
    {"SiLU fused, depthwise", "inferred",
     [](Probe& p) {
       convolve(p, {{1, 40, 9, 9}, 40, 3, 1, Tail::kSilu, true});
     }},
    {"several tables in one job", "inferred", two_tables},
};

constexpr Trial kQuestions[] = {
    {"output converter", "unknown", halve_in_output_converter},
    {"BS shift", "unknown", halve_in_scaling},
};

}  // namespace

std::span<const Trial> features() { return kFeatures; }

std::span<const Trial> rounding_questions() { return kQuestions; }

}  // namespace knap::rk3568
