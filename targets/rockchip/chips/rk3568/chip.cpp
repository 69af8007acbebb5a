// docs/rk3568.md has the sources of these limits and costs.
#include "targets/rockchip/chips/rk3568/chip.h"

#include "runtime/npu/chips/rk3568/recipes.h"
#include "targets/rockchip/chips/rk3568/sim/simulator.h"
#include "targets/rockchip/layers/layer.h"
#include "targets/rockchip/schedule/recipe_tasks.h"

// NOLINTBEGIN(bugprone-macro-parentheses): the argument is a name
namespace knap::rockchip {
#define KNAP_LAYER(kind, unproven) extern const LayerKind kind;
#include "targets/rockchip/chips/rk3568/layers.def"
#undef KNAP_LAYER
}  // namespace knap::rockchip

namespace knap::rk3568 {
namespace {

using namespace rockchip;

constexpr ChipLayer kLayers[] = {
#define KNAP_LAYER(kind, unproven) {&(kind), unproven},
#include "targets/rockchip/chips/rk3568/layers.def"
#undef KNAP_LAYER
};
// NOLINTEND(bugprone-macro-parentheses)

constexpr ConvLimit kConvLimits[] = {
    kGroupsOnBlocks,
    kNoDilation,
    kKernelsUpTo7,
    kPaddingBelowKernel,
    {"strides above 2 were not tried on this NPU",
     [](const ConvShape& c) { return c.longest_stride() <= 2; }},
    {"the NPU takes up to 8192 input channels",
     [](const ConvShape& c) { return c.weights.shape[1] <= 8192; }},
    {"on this NPU only a dense layer is known to read or give a map of one pixel",
     [](const ConvShape& c) {
       const int64_t in = c.in.shape.count(2, 4), out = c.out.shape.count(2, 4);
       return std::min(in, out) > 1 || (in * out * c.longest_side() * c.op.groups == 1);
     }},
};

constexpr ConvLimit kProvenConvolutions[] = {
    kNoSharedGroups,
    {"kernels above 3x3 are proven on silicon only in a first layer",
     [](const ConvShape& c) { return c.longest_side() <= 3; }},
};

// Nobody has looked for this chip's limit. 10 has run, and the rest are the lowest of the others'.
int64_t max_pooled_width(int64_t window_height, int64_t row_stride) {
  const int64_t lines = ceil_div(window_height, row_stride);
  return lines <= 2 ? 64 : lines <= 3 ? 32 : 10;
}

void encode_convolution(const ConvPass& pass, const ConvTile& tile, fb::NpuCodeT& code) {
  const TileRecipe own = recipe_for(kNpuChip, pass, tile, kOperandBytes, code);
  append_task(convolution(own.recipe),
              {own.input, own.weights, own.operands, own.output, own.residual}, code);
}

void encode_doubling(const DoublingTask& task, fb::NpuCodeT& code) {
  append_task(doubling(task.height, task.width), {task.input, task.output}, code);
}

// Its data paths are half as wide as the RK3588's, at 0.8 of the clock.
constexpr float kSlowness = 2.5F;

constexpr Chip kChip = {
    .npu = kNpuChip,
    .layers = kLayers,
    .arithmetic = {.avoids_ties = true, .lut_overlap = kLutOverlap},
    .carrier = Carrier::kDirect,
    .max_side = 2047,
    .max_notch = 0,
    .padded_pitch = [](int64_t pixels, bool) { return pixels == 1 ? 1 : round_up(pixels, 4); },
    .buffer = {.banks = 8,
               .bank_bytes = 32768,
               .bank_entries = 1024,
               .min_streaming_banks = 2,
               .streamed_kernels = 16,
               .max_width = 2047,
               .max_rows = 1022,
               .max_kernels = [](const ConvProblem& problem) -> int64_t {
                 return problem.depthwise ? 32 : 2048;
               },
               .takes_lone_pixels = false},
    .direct_group = 2,
    .depthwise_group = 4,
    .conv_limits = kConvLimits,
    .proven_convolutions = kProvenConvolutions,
    .max_pool_window = 5,
    .max_pooled_width = max_pooled_width,
    .shortcuts = {.fused_sums = true, .fused_tables = true, .pool_window = 3},
    .proven_shortcuts = {.fused_sums = true, .pool_window = 3},
    .costs = {.cycles_per_microsecond = 800,
              .layer = 30 * kSlowness,
              .task = 2,
              .array_inputs = 32,
              .array_bytes = 16,
              .depthwise_bytes = 32,
              .cycles_per_output = 2 * 0.23F,
              .cycles_per_lut_output = 2 * 0.55F,
              .elementwise_start = 8 * kSlowness,
              .elementwise_per_byte = 144e-6F * kSlowness,
              .pooling_per_atom = 13.F * kSlowness / (25 * 20 * 20 * 16)},
    .frame_costs = {.core = partition::kCortexA55,
                    .bytes_per_microsecond = 17e3F / kSlowness,
                    .job = 200,
                    .prefetched_layer = 6 * kSlowness,
                    .weight_bytes_per_microsecond = 16e3F / kSlowness},
    .encode_convolution = encode_convolution,
    .encode_pool = [](const PoolTask& task,
                      fb::NpuCodeT& code) { append_pool(kNpuChip, task, pool, code); },
    .encode_doubling = encode_doubling,
    .int8_operands = int8_operands,
    .simulate = simulate,
    .registers = register_table,
    .features = features,
    .rounding_questions = rounding_questions};

}  // namespace

const rockchip::Chip& chip() { return kChip; }

}  // namespace knap::rk3568
