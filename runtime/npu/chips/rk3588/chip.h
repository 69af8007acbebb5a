// The RK3588's description, and the functions in it. runtime/npu/chip.h says what each does.
#pragma once

#include "runtime/npu/chip.h"

namespace knap::rk3588 {

extern const npu::Chip kNpuChip;

std::vector<npu::Reach> reach_of(const fb::NpuCodeT& code);
bool would_hang(const fb::NpuCodeT& code);
npu::PackedShape packed_shape(fb::NpuWeights form, const TensorType& weights,
                              const fb::ConvT& conv);
void pack_weights(fb::NpuWeights form, const View& weights, const fb::ConvT& conv,
                  std::byte* packed);
void frame_task(std::span<const uint64_t> words, const npu::TaskSetting& setting,
                std::vector<uint64_t>& job);
std::vector<uint64_t> marker_task(std::byte* memory, uint32_t address, uint32_t source,
                                  uint32_t copy);

}  // namespace knap::rk3588
