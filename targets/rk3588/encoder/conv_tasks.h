// The registers of a convolution's tiles, up to the sum.
#pragma once

#include "runtime/core/function_ref.h"
#include "targets/rk3588/encoder/dpu.h"
#include "targets/rk3588/encoder/schedule.h"

namespace knap::rk3588 {

// One image's convolution as the NPU sees it.
struct ConvPass {
  ConvProblem problem;
  int8_t pad_value;
  int64_t real_kernels;
  Address input, weights, output;
  Address bias;  // INT8: blocks of operands for eight channels. FP16: plain floats.
  int64_t out_surface_atoms;
};

// `finish` sets the stages behind the sum. Adds the pass's work to the code's estimate.
void append_conv(const ConvPass& pass, fb::NpuCodeT& code,
                 FunctionRef<void(Task&, const ConvTile&)> finish);

// Per-channel operands of the BS stage, for `kernels` kernels; those not given are zero.
std::vector<uint8_t> operand_blocks(std::span<const int32_t> bias,
                                    std::span<const int16_t> multipliers, int64_t kernels);

}  // namespace knap::rk3588
