// The RK3588's description, and the functions in it. targets/rockchip/chip.h says what each does.
#pragma once

#include "targets/rockchip/chip.h"

namespace knap::rk3588 {

const rockchip::Chip& chip();

void encode_convolution(const rockchip::ConvPass& pass, const rockchip::ConvTile& tile,
                        fb::NpuCodeT& code);
void encode_elements(const rockchip::ElementTask& elements, fb::NpuCodeT& code);
void encode_pool(const rockchip::PoolTask& pool, fb::NpuCodeT& code);
std::vector<uint8_t> int8_operands(const npu::OperandValues& values);
std::span<const rockchip::Trial> features();
std::span<const rockchip::Trial> rounding_questions();

}  // namespace knap::rk3588
