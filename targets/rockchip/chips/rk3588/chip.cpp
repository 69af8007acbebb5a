// docs/rk3588.md has the sources of these limits and costs.
#include "targets/rockchip/chips/rk3588/chip.h"

#include "runtime/npu/chips/rk3588/chip.h"
#include "runtime/npu/chips/rk3588/pooling_limits.h"
#include "targets/rockchip/chips/rk3588/sim/simulator.h"
#include "targets/rockchip/layers/layer.h"

// NOLINTBEGIN(bugprone-macro-parentheses): the argument is a name
namespace knap::rockchip {
#define KNAP_LAYER(kind, unproven) extern const LayerKind kind;
#include "targets/rockchip/chips/rk3588/layers.def"
#undef KNAP_LAYER
}  // namespace knap::rockchip

namespace knap::rk3588 {
namespace {

using rockchip::ConvLimit;
using rockchip::ConvShape;

constexpr rockchip::ChipLayer kLayers[] = {
#define KNAP_LAYER(kind, unproven) {&rockchip::kind, unproven},
#include "targets/rockchip/chips/rk3588/layers.def"
#undef KNAP_LAYER
};
// NOLINTEND(bugprone-macro-parentheses)

int64_t largest(const std::vector<int64_t>& values) { return std::ranges::max(values); }
bool is_int8(const ConvShape& c) { return c.in.type == Type::I8; }

constexpr ConvLimit kConvLimits[] = {
    rockchip::kGroupsOnBlocks,
    {"the NPU takes strides up to 7", [](const ConvShape& c) { return c.longest_stride() <= 7; }},
    {"the NPU takes kernels up to 31x31",
     [](const ConvShape& c) { return c.longest_side() <= 31; }},
    {"the NPU takes dilations up to 32",
     [](const ConvShape& c) { return largest(c.op.dilations) <= 32; }},
    rockchip::kPaddingBelowKernel,
    {"the NPU takes up to 15360 input channels",
     [](const ConvShape& c) { return c.weights.shape[1] <= 15360; }},
    {"FP16 kernels of 7x7 and more hang the NPU above 64 input channels",
     [](const ConvShape& c) {
       return is_int8(c) || c.longest_side() < 7 || c.weights.shape[1] <= 64;
     }},
};

constexpr ConvLimit kProvenConvolutions[] = {
    {"strides above 2 are not proven on silicon",
     [](const ConvShape& c) { return c.longest_stride() <= 2; }},
    {"kernels above 3x3 in INT8 and 11x11 in FP16 are not proven on silicon",
     [](const ConvShape& c) { return c.longest_side() <= (is_int8(c) ? 3 : 11); }},
    {"dilation in INT8 is not proven on silicon",
     [](const ConvShape& c) { return !is_int8(c) || largest(c.op.dilations) == 1; }},
    {"a depthwise FP16 layer with a bias is not proven on silicon",
     [](const ConvShape& c) { return is_int8(c) || !c.depthwise(); }},
    rockchip::kNoSharedGroups,
    {"a slope for each channel is not proven on silicon",
     [](const ConvShape& c) { return c.op.slopes.empty(); }},
    {"FP16 values held with an offset are not proven on silicon",
     [](const ConvShape& c) { return is_int8(c) || c.op.result_offset == 0; }},
    {"a ReLU behind an FP16 sum is not proven on silicon",
     [](const ConvShape& c) {
       return c.op.residual != fb::Residual::BeforeActivation ||
              c.op.activation.kind() == fb::UnaryKind::Identity;
     }},
};

int64_t max_kernels(const rockchip::ConvProblem& problem) {
  const bool is_wide = problem.depthwise && problem.type == Type::F16 &&
                       std::max(problem.y.kernel, problem.x.kernel) >= 7;
  return is_wide ? 64 : 2048;
}

constexpr rockchip::Chip kChip = {
    .npu = kNpuChip,
    .layers = kLayers,
    .arithmetic = {.has_fp16 = true},
    .max_side = 8176,
    .max_notch = 8191,
    .buffer = {.banks = 12,
               .bank_bytes = 32768,
               .bank_entries = 512,
               .min_streaming_banks = 3,
               .streamed_kernels = 32,
               .max_width = 2047,
               .max_rows = 1022,
               .max_kernels = max_kernels},
    .direct_group = 2,
    .depthwise_group = 4,
    .conv_limits = kConvLimits,
    .proven_convolutions = kProvenConvolutions,
    .max_pool_window = 8,
    .max_pooled_width = max_pooled_width,
    .shortcuts = {.row_pairs = true, .fused_sums = true, .fused_tables = true, .pool_window = 5},
    .proven_shortcuts = {.pool_window = 3},
    .costs = {.cycles_per_microsecond = 1000,
              .layer = 30,
              .array_inputs = 32,
              .array_bytes = 32,
              .depthwise_bytes = 64,
              .cycles_per_output = 0.23F,
              .cycles_per_lut_output = 0.55F,
              .elementwise_start = 8,
              .elementwise_per_byte = 144e-6F,
              // The one published figure: 13 microseconds for a 5x5 window on 20x20x128.
              .pooling_per_atom = 13.F / (25 * 20 * 20 * 8)},
    .frame_costs = {.core = partition::kCortexA76,
                    .bytes_per_microsecond = 17e3F,
                    .job = 54,
                    .prefetched_layer = 6,
                    .weight_bytes_per_microsecond = 16e3F},
    .encode_convolution = encode_convolution,
    .encode_pool = encode_pool,
    .encode_elements = encode_elements,
    .int8_operands = int8_operands,
    .simulate = simulate,
    .registers = register_table,
    .features = features,
    .rounding_questions = rounding_questions};

}  // namespace

const rockchip::Chip& chip() { return kChip; }

}  // namespace knap::rk3588
