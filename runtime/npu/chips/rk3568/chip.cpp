// The RK3568's description, which is also the RK3566's. runtime/npu/chip.h says what each function
// does.
#include "runtime/npu/chips/rk3568/recipes.h"
#include "runtime/npu/chips/rk3568/registers.h"
#include "runtime/npu/weight_order.h"

namespace knap::rk3568 {
namespace {

int64_t group_of(fb::NpuWeights form) { return form == fb::NpuWeights::Depthwise ? 32 : 16; }

npu::PackedShape packed_shape(fb::NpuWeights form, const TensorType& weights,
                              const fb::ConvT& conv) {
  npu::require_int8_form(form, weights);
  const Shape& shape = weights.shape;
  const bool adds_to_pairs = conv.residual != fb::Residual::None && shape[0] > group_of(form);
  const int64_t kernels = round_up(shape[0], adds_to_pairs ? 32 : group_of(form));
  const int64_t channels = form == fb::NpuWeights::Depthwise ? 1 : round_up(shape[1], 16);
  return {kernels, channels, shape[2], kernels * channels * shape.count(2, 4)};
}

void pack_weights(fb::NpuWeights form, const View& weights, const fb::ConvT& conv,
                  std::byte* packed) {
  npu::pack_kernels(weights, packed_shape(form, weights, conv), group_of(form), packed);
}

// The one task of the DPU alone that is known to run, at its published size.
npu::OwnTask idle_task(uint32_t spare) {
  constexpr uint32_t kSide = 10, kBytes = kSide * kSide * kAtomBytes;
  static_assert(5 * kBytes <= npu::kSpareBytes);
  return doubling(kSide, kSide).at({spare + 4 * kBytes, spare});
}

// One for each table, as a task of more than 1024 words hangs.
std::vector<npu::OwnTask> lut_tasks(std::span<const int16_t> lut, uint32_t spare) {
  std::vector tasks(2, idle_task(spare));
  for (const int half : {0, 1}) npu::append_lut_half(lut, half, tasks[half].words);
  return tasks;
}

// Fault B10 was seen behind a task of this many values.
bool ends_job(const fb::NpuCodeT& code) {
  constexpr int64_t kSmallResult = int64_t{28} * 28 * 16;
  const npu::RegisterValues task(std::span(code.words).last(code.tasks.back().words()));
  const uint8_t blocks = code.tasks.back().blocks();
  if (blocks == npu::kPoolingBlocks) {
    const npu::PoolRecipe window = npu::pool_window_of(task);
    return window.y.out * window.x.out * window.channels <= kSmallResult;
  }
  return (task[dpu::DATA_CUBE_WIDTH::WIDTH] + 1) * (task[dpu::DATA_CUBE_HEIGHT::HEIGHT] + 1) *
             (task[dpu::DATA_CUBE_CHANNEL::CHANNEL] + 1) * (blocks == npu::kDpuBlocks ? 2 : 1) <=
         kSmallResult;
}

std::vector<uint64_t> marker_task(std::byte* memory, uint32_t address, uint32_t source,
                                  uint32_t copy) {
  const npu::ConvRecipe recipe = npu::marker_recipe(memory);
  std::ranges::copy(int8_operands({std::vector<int32_t>(recipe.kernels),
                                   std::vector<int16_t>(recipe.kernels, 1), recipe.kernels}),
                    reinterpret_cast<uint8_t*>(memory) + npu::kMarkerOperands);
  return convolution(recipe).at({source, address, address + npu::kMarkerOperands, copy}).words;
}

// The module that runs whole jobs has the stock one's name and version, but a parameter of its own.
npu::RocketSeries rocket_series(const npu::RocketKernel& kernel) {
  if (kernel.has_parameter("rocket_lut_settle_us"))
    return {.kick = npu::RocketSeries::Kick::kWholeJobWithLut};
  return {.refusal =
              "it starts each task by itself, which hangs every second one; use the vendor's "
              "kernel, or the module from github.com/iav/rk3568-npu"};
}

}  // namespace

const npu::Chip kNpuChip = {
    .name = "rk3568",
    .other_name = "rk3566",
    .title = "RK3568",
    .compatibles = {"rockchip,rk3568", "rockchip,rk3566", "rockchip,rknpu"},
    .atom_bytes = kAtomBytes,
    .cores = 1,
    .max_job_tasks = 4095,
    .framing = {.words_per_amount = 1, .alignment_words = 16},
    .convolution_blocks = kConvolutionBlocks,
    .doubts_lut = true,
    .reach_of = [](const fb::NpuCodeT& code) { return npu::reach_by_recipes(code, cook_again); },
    .packed_shape = packed_shape,
    .pack_weights = pack_weights,
    .lut_tasks = lut_tasks,
    .closing_task = idle_task,
    .ends_job = ends_job,
    .marker_task = marker_task,
    .rocket_series = rocket_series};

}  // namespace knap::rk3568
