// What the self-test runs.
#include "targets/rockchip/chips/rk3576/chip.h"
#include "targets/rockchip/selftest/trial_layers.h"

namespace knap::rk3576 {
namespace {

using rockchip::Probe;
using rockchip::Trial;
using namespace rockchip::trials;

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
    {"7x7", "silicon",
     [](Probe& p) {
       convolve(p, {{1, 32, 9, 9}, 32, 7});
     }},
    {"LUT as its own task", "silicon", look_up},
    {"5x5 maximum", "silicon", [](Probe& p) { maximum(p, 5, 8); }},
    {"a chain of tiny layers", "partly", small_chain},
    {"sum of two distant surfaces", "partly",
     [](Probe& p) {
       combine(
           p, {.zero_a = 3, .zero_b = -20, .gain_b = -45, .output = {20011, 21, 4}, .gain_a = 101});
     }},
    {"groups", "inferred",
     [](Probe& p) {
       convolve(p, {.in = {1, 32, 9, 9}, .kernels = 64, .size = 3, .groups = 2});
     }},
    {"an average as a depthwise layer", "inferred",
     [](Probe& p) {
       convolve(p, {{1, 40, 14, 14}, 40, 7, 7, Tail::kNone, true});
     }},
    {"SiLU fused, 1x1", "inferred",
     [](Probe& p) {
       convolve(p, {{1, 32, 8, 8}, 32, 1, 1, Tail::kSilu});
     }},
    {"SiLU fused, 3x3, row tiles", "inferred",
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
    {"output converter", "silicon", halve_in_output_converter},
};

}  // namespace

std::span<const Trial> features() { return kFeatures; }

std::span<const Trial> rounding_questions() { return kQuestions; }

}  // namespace knap::rk3576
