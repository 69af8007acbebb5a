#include "targets/rockchip/selftest/trial_layers.h"

#include <bit>
#include <cmath>

#include "targets/rockchip/arithmetic/half_table.h"
#include "targets/rockchip/arithmetic/lut.h"

namespace knap::rockchip::trials {
namespace {

std::unique_ptr<fb::NpuRequantT> requant_for(const Arithmetic& rules, const Conv& conv,
                                             int64_t taps) {
  auto requant = std::make_unique<fb::NpuRequantT>();
  // Noise times noise spreads by about 5500 times the root of the taps. This brings it to 256.
  const double gain = 256 / (5500 * std::sqrt(static_cast<double>(taps)));
  requant->shift = static_cast<uint8_t>(13 - std::ilogb(gain));
  for (int64_t c = 0; c < conv.kernels; ++c) {
    requant->multipliers.push_back(static_cast<int16_t>(std::ldexp(gain, requant->shift) *
                                                        (1 + static_cast<double>(c % 7) / 7)));
  }
  requant->low = conv.tail == Tail::kRelu ? 0 : INT32_MIN;
  requant->high = conv.tail == Tail::kRelu ? 600 : INT32_MAX;
  requant->residual_zero = 9;
  requant->residual_gain = 3;
  requant->output = {20011, 18, -5};
  if (conv.tail != Tail::kSilu) return requant;
  requant->output = {20011, 22, -120};
  const int unit = rules.interpolates_lut ? kLutStep : 1;
  if (rules.interpolates_lut) requant->shift -= std::countr_zero(unsigned{kLutStep});
  fb::NpuLutT lut{.slope = static_cast<int16_t>(rules.interpolates_lut ? 0 : 2)};
  for (const int step : lut_inputs(rules)) {
    const auto value = static_cast<int>(64 * step / (1 + std::exp(-step / 64.0)));
    lut.entries.push_back(static_cast<int16_t>(value / unit * unit));
  }
  add_lut(rules, *requant, std::move(lut));
  return requant;
}

}  // namespace

Tensor convolve(Probe& probe, const Conv& conv, Tensor x) {
  const Shape weights{conv.kernels, conv.depthwise ? 1 : conv.in[1] / conv.groups, conv.size,
                      conv.size};
  const int64_t pad = conv.size / 2 * conv.dilation;
  fb::ConvT op;
  op.strides.assign(2, conv.stride);
  op.dilations.assign(2, conv.dilation);
  op.pads.assign(4, pad);
  op.groups = conv.depthwise ? conv.kernels : conv.groups;
  const bool int8 = conv.type == Type::I8;
  std::vector<Tensor> inputs{x, probe.noise(conv.type, weights),
                             probe.noise(int8 ? Type::I32 : Type::F32, {conv.kernels})};
  if (conv.tail == Tail::kRelu || conv.tail == Tail::kSumAndRelu)
    op.activation = {fb::UnaryKind::Clip, 0, 6};
  if (conv.tail == Tail::kLeak) op.activation = {fb::UnaryKind::LeakyRelu, 0.125F, 0};
  for (int64_t c = 0; conv.tail == Tail::kSlopes && c < conv.kernels; ++c)
    op.slopes.push_back(static_cast<float>(c - 9) / 16);
  if (!int8 && conv.tail == Tail::kSilu) {
    op.activation = {fb::UnaryKind::Silu, 0, 0};
    op.result_offset = op.pad_half = half_table_offset({op.activation}).value();
  }
  if (int8) {
    op.pad_value = -7;
    op.npu_requant = requant_for(probe.chip().arithmetic, conv, weights.count(1, 4));
  }
  if (conv.tail == Tail::kSum || conv.tail == Tail::kSumAndRelu) {
    op.residual = fb::Residual::BeforeActivation;
    inputs.push_back(x);
  }
  return probe.add(std::move(op), inputs);
}

void convolve(Probe& probe, const Conv& conv) {
  convolve(probe, conv, probe.input(conv.type, conv.in));
}

void combine(Probe& probe, const fb::NpuBinaryT& op, int64_t second_side) {
  probe.add(op, {probe.input(Type::I8, {1, 40, 4, 4}),
                 probe.input(Type::I8, {1, 40, second_side, second_side})});
}

void look_up(Probe& probe) {
  fb::LookupT op;
  for (int byte = 0; byte < 256; ++byte) op.bytes.push_back(static_cast<int8_t>(byte * 37));
  probe.add(op, {probe.input(Type::I8, {1, 16, 4, 4})});
}

void maximum(Probe& probe, int64_t size, int64_t width, Type type) {
  const int64_t pad = size / 2;
  probe.add(fb::PoolT{.kernel = {size, size},
                      .strides = {1, 1},
                      .dilations = {1, 1},
                      .pads = {pad, pad, pad, pad},
                      .output = {10, width}},
            {probe.input(type, {1, 32, 10, width})});
}

void two_tables(Probe& probe) {
  fb::LookupT op;
  for (int byte = 0; byte < 256; ++byte) op.bytes.push_back(static_cast<int8_t>(byte * 11));
  const Conv conv{{1, 32, 8, 8}, 32, 1, 1, Tail::kSilu};
  convolve(probe, conv, probe.add(op, {convolve(probe, conv, probe.input(Type::I8, conv.in))}));
}

void small_chain(Probe& probe) {
  const Conv conv{{1, 32, 1, 2}, 32};
  Tensor x = probe.input(Type::I8, conv.in);
  for (int layer = 0; layer < 32; ++layer) x = convolve(probe, conv, x);
}

void copy_parts(Probe& probe) {
  probe.add(fb::ConcatT{.axis = 1},
            {probe.input(Type::I8, {1, 32, 5, 7}), probe.input(Type::I8, {1, 24, 5, 7})});
}

void halve_in_output_converter(Probe& probe) {
  probe.add(fb::NpuBinaryT{.output = {16384, 15, 0}, .gain_a = 1},
            {probe.input(Type::I8, {1, 32, 4, 4}), probe.input(Type::I8, {1, 32, 4, 4})});
}

}  // namespace knap::rockchip::trials
