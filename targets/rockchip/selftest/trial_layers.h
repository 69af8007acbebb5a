// Small layers for the chips' self-tests.
#pragma once

#include "targets/rockchip/selftest/probe.h"

namespace knap::rockchip::trials {

using Tensor = Probe::Tensor;

enum class Tail { kNone, kRelu, kSilu, kSum, kSumAndRelu, kLeak, kSlopes };

struct Conv {
  Shape in;
  int64_t kernels;
  int64_t size = 1;
  int64_t stride = 1;
  Tail tail = Tail::kNone;
  bool depthwise = false;
  int64_t dilation = 1;
  Type type = Type::I8;
  int64_t groups = 1;
};

Tensor convolve(Probe& probe, const Conv& conv, Tensor x);
void convolve(Probe& probe, const Conv& conv);
void combine(Probe& probe, const fb::NpuBinaryT& op, int64_t second_side = 4);
void look_up(Probe& probe);
void maximum(Probe& probe, int64_t size, int64_t width, Type type = Type::I8);
void copy_parts(Probe& probe);
void two_tables(Probe& probe);
void small_chain(Probe& probe);
void halve_in_output_converter(Probe& probe);

}  // namespace knap::rockchip::trials
