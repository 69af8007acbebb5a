// The RK3568's tasks. docs/rk3568.md has their sources.
#pragma once

#include "runtime/npu/recipes.h"

namespace knap::rk3568 {

extern const npu::Chip kNpuChip;

inline constexpr uint8_t kConvolutionBlocks = 0x1f;  // with the CMAC
// The LUT's upper table starts so many steps below zero, as its first entries read back wrong.
inline constexpr int kLutOverlap = 16;
inline constexpr int64_t kOperandBytes = 8;  // for each channel

// It touches the input, the weights, the operands, the output, and the residual if there is one.
npu::Cooked convolution(const npu::ConvRecipe& conv);
// These two touch the input and the output.
npu::Cooked pool(const npu::PoolRecipe& window);
// Repeats each pixel of one surface twice in both directions.
npu::Cooked doubling(int64_t height, int64_t width);
// The recipe that the registers seem to follow.
npu::Cooked cook_again(uint8_t blocks, const npu::RegisterValues& given);

std::vector<uint8_t> int8_operands(const npu::OperandValues& values);

}  // namespace knap::rk3568
