// docs/rk3576.md has the sources of these limits and costs.
#include "targets/rockchip/chips/rk3576/chip.h"

#include "runtime/npu/chips/rk3576/recipes.h"
#include "targets/rockchip/chips/rk3576/sim/simulator.h"
#include "targets/rockchip/layers/layer.h"
#include "targets/rockchip/schedule/recipe_tasks.h"

// NOLINTBEGIN(bugprone-macro-parentheses): the argument is a name
namespace knap::rockchip {
#define KNAP_LAYER(kind, unproven) extern const LayerKind kind;
#include "targets/rockchip/chips/rk3576/layers.def"
#undef KNAP_LAYER
}  // namespace knap::rockchip

namespace knap::rk3576 {
namespace {

using namespace rockchip;

constexpr ChipLayer kLayers[] = {
#define KNAP_LAYER(kind, unproven) {&(kind), unproven},
#include "targets/rockchip/chips/rk3576/layers.def"
#undef KNAP_LAYER
};
// NOLINTEND(bugprone-macro-parentheses)

constexpr int64_t kKernelBytes = 4608, kKernelBytesInOneGroup = 5600;

constexpr ConvLimit kConvLimits[] = {
    kGroupsOnBlocks,
    kNoDilation,
    kKernelsUpTo7,
    kPaddingBelowKernel,
    {"the NPU takes strides up to 7", [](const ConvShape& c) { return c.longest_stride() <= 7; }},
    {"one of its kernels does not fit the NPU's on-chip buffer",
     [](const ConvShape& c) {
       return c.depthwise() || c.weights.shape.count(2, 4) * round_up(c.weights.shape[1], 32) <=
                                   kKernelBytesInOneGroup;
     }},
};

constexpr ConvLimit kProvenConvolutions[] = {
    kNoSharedGroups,
    {"strides above 2 are not proven on silicon",
     [](const ConvShape& c) { return c.longest_stride() <= 2; }},
};

int64_t max_kernels(const ConvProblem& problem) {
  // Depthwise weights are not known to stream, so they stay within the weights' part of the buffer.
  if (problem.depthwise)
    return std::min<int64_t>(2048, (128 << 10) / problem.kernel_bytes / 64 * 64);
  return problem.kernel_bytes > kKernelBytes
             ? 32
             : std::min<int64_t>(2944, (6 << 20) / problem.kernel_bytes / 32 * 32);
}

void encode_convolution(const ConvPass& pass, const ConvTile& tile, fb::NpuCodeT& code) {
  const int64_t bytes = operand_bytes(pass.problem.depthwise);
  const TileRecipe own = recipe_for(kNpuChip, pass, tile, bytes, code);
  append_task(convolution(own.recipe),
              {own.input, own.weights, own.operands, pass.operands + pass.operand_kernels * bytes,
               own.output, own.operands},
              code);
}

constexpr Chip kChip = {
    .npu = kNpuChip,
    .layers = kLayers,
    .arithmetic = {.avoids_ties = true, .has_relu = false, .interpolates_lut = true},
    .carrier = Carrier::kDepthwise,
    .max_side = 8176,
    .max_notch = 0,
    .padded_pitch = [](int64_t pixels,
                       bool by_depthwise) { return round_up(pixels, by_depthwise ? 4 : 1); },
    .buffer = {.banks = 7,
               .bank_bytes = 65536,
               .bank_entries = 1024,
               .fixed_data_banks = 4,
               .max_width = 2047,
               .max_rows = 1022,
               .max_kernels = max_kernels},
    .direct_group = 2,
    .depthwise_group = 4,
    .conv_limits = kConvLimits,
    .proven_convolutions = kProvenConvolutions,
    .max_pool_window = 5,
    .max_pooled_width =
        [](int64_t height, int64_t stride) {
          return int64_t{128} >> (ceil_div(height, stride) - 1);
        },
    .shortcuts = {.fused_tables = true, .pool_window = 3},
    .proven_shortcuts = {.pool_window = 3},
    .costs = {.cycles_per_microsecond = 1000,
              .layer = 30,
              .task = 2,
              .array_inputs = 32,
              .array_bytes = 32,
              .depthwise_bytes = 64,
              .cycles_per_output = 0.23F,
              .cycles_per_lut_output = 0.34F,
              .elementwise_start = 8,
              .elementwise_per_byte = 144e-6F,
              .pooling_per_atom = 13.F / (25 * 20 * 20 * 8)},
    .frame_costs = {.core = partition::kCortexA72,
                    .bytes_per_microsecond = 9e3F,
                    .job = 80,
                    .prefetched_layer = 6,
                    .weight_bytes_per_microsecond = 1e6F / 85},
    .encode_convolution = encode_convolution,
    .encode_pool = [](const PoolTask& task,
                      fb::NpuCodeT& code) { append_pool(kNpuChip, task, pool, code); },
    .int8_operands = int8_operands,
    .simulate = simulate,
    .registers = register_table,
    .features = features,
    .rounding_questions = rounding_questions};

}  // namespace

const rockchip::Chip& chip() { return kChip; }

}  // namespace knap::rk3576
