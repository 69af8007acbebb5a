// The RK3576's description. runtime/npu/chip.h says what each function does.
#include "runtime/npu/chips/rk3576/recipes.h"
#include "runtime/npu/chips/rk3576/registers.h"
#include "runtime/npu/weight_order.h"

namespace knap::rk3576 {
namespace {

constexpr int64_t kDirectGroup = 32, kDepthwiseGroup = 64;

npu::PackedShape packed_shape(fb::NpuWeights form, const TensorType& weights,
                              const fb::ConvT& /*conv*/) {
  npu::require_int8_form(form, weights);
  const Shape& shape = weights.shape;
  if (form == fb::NpuWeights::Depthwise) {
    const int64_t kernels = round_up(shape[0], kAtomBytes);
    return {kernels, 1, shape[2], 2 * kernels * shape.count(2, 4)};
  }
  const int64_t kernels = round_up(shape[0], kDirectGroup);
  const int64_t channels = shape[1] <= kAtomBytes ? kAtomBytes : round_up(shape[1], kDirectGroup);
  return {kernels, channels, shape[2], kernels * channels * shape.count(2, 4)};
}

void pack_weights(fb::NpuWeights form, const View& weights, const fb::ConvT& conv,
                  std::byte* packed) {
  const npu::PackedShape padded = packed_shape(form, weights, conv);
  if (form == fb::NpuWeights::Direct)
    return npu::pack_kernels(weights, padded, kDirectGroup, packed);
  // The chip takes the sum of two bytes, of which the second stays zero.
  const int64_t taps = weights.shape.count(2, 4);
  for (int64_t channel = 0; channel < weights.shape[0]; ++channel) {
    const int64_t lane = channel % kDepthwiseGroup, first = channel - lane;
    const int64_t width = std::min(kDepthwiseGroup, padded.kernels - first);
    for (int64_t tap = 0; tap < taps; ++tap)
      packed[2 * (first * taps + tap * width) + lane / 2 * 4 + lane % 2] =
          weights.data[channel * taps + tap];
  }
}

std::vector<uint64_t> marker_task(std::byte* memory, uint32_t address, uint32_t source,
                                  uint32_t copy) {
  const npu::ConvRecipe recipe = npu::marker_recipe(memory);
  std::ranges::copy(int8_operands({.kernels = recipe.kernels}),
                    reinterpret_cast<uint8_t*>(memory) + npu::kMarkerOperands);
  const uint32_t operands = address + npu::kMarkerOperands;
  const auto shift = static_cast<uint32_t>(operands + recipe.kernels * operand_bytes(false));
  return convolution(recipe).at({source, address, operands, shift, copy}).words;
}

// The kernel picks the core, and two that work at once spoil each other's results (fault A14).
npu::RocketSeries rocket_series(const npu::RocketKernel& kernel) {
  npu::RocketSeries series{.time_out_microseconds = 125'000, .runs_alone = true};
  if (kernel.version >= std::pair(1, 6)) {
    series.kick = npu::RocketSeries::Kick::kWholeJobByFlag;
  } else if (kernel.version >= std::pair(1, 1)) {
    series.refusal =
        "it can report a task as done while that still writes; update it to 1.6 or later";
  }
  return series;
}

}  // namespace

const npu::Chip kNpuChip = {
    .name = "rk3576",
    .title = "RK3576",
    .compatibles = {"rockchip,rk3576"},
    .atom_bytes = kAtomBytes,
    .cores = 1,
    .max_job_tasks = 4095,
    .reach_of = [](const fb::NpuCodeT& code) { return npu::reach_by_recipes(code, cook_again); },
    .packed_shape = packed_shape,
    .pack_weights = pack_weights,
    .lut_tasks = [](std::span<const int16_t> lut,
                    uint32_t spare) { return std::vector{lut_load(lut, spare)}; },
    .marker_task = marker_task,
    .rocket_series = rocket_series};

}  // namespace knap::rk3576
