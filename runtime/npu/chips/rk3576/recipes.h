// The RK3576's tasks. docs/rk3576.md has their sources.
#pragma once

#include "runtime/npu/recipes.h"

namespace knap::rk3576 {

extern const npu::Chip kNpuChip;

// It touches the input, the weights, the operands, their shift and the output, and with a table
// the operands again.
npu::Cooked convolution(const npu::ConvRecipe& conv);
// The input and the output.
npu::Cooked pool(const npu::PoolRecipe& window);
npu::OwnTask lut_load(std::span<const int16_t> lut, uint32_t spare);
// The recipe that the registers seem to follow.
npu::Cooked cook_again(uint8_t blocks, const npu::RegisterValues& given);

// For each channel. Their shift comes right after them.
constexpr int64_t operand_bytes(bool depthwise) { return depthwise ? 6 : 8; }
std::vector<uint8_t> int8_operands(const npu::OperandValues& values);

}  // namespace knap::rk3576
