// The INT8 arithmetic as plain loops. A hand-written version must give the same bytes.
#pragma once

#include "runtime/kernels/kernels.h"
#include "runtime/kernels/portable/npu.h"

namespace knap::kernels {
namespace {

template <class Staged>
void stage_i8(const void* __restrict input, void* __restrict staged, ptrdiff_t elements) {
  for (ptrdiff_t i = 0; i < elements; ++i) {
    static_cast<Staged*>(staged)[i] = static_cast<const int8_t*>(input)[i];
  }
}

// Finishes `pixels` pixels of one block. `sums` is overwritten.
inline void store_i8(const Tile& tile, int32_t* __restrict sums, int block, int first, int pixels) {
  if (tile.epilogue->like_npu) return store_npu(tile, sums, block, first, pixels);
  const Epilogue epilogue = *tile.epilogue;
  const ptrdiff_t offset = block * tile.block_stride + ptrdiff_t{first} * kBlock;
  auto* __restrict out = reinterpret_cast<int8_t*>(tile.output + offset);
  const float* __restrict scales = tile.scales + ptrdiff_t{block} * kBlock;
  const auto residual = [&](int i) {
    const auto value = static_cast<float>(static_cast<int8_t>(tile.residual[offset + i]));
    return value * epilogue.residual_gain + epilogue.residual_offset;
  };
  const auto low = static_cast<float>(epilogue.low - epilogue.zero);
  const auto high = static_cast<float>(epilogue.high - epilogue.zero);
  const int count = pixels * kBlock;
  const auto requantize = [&](auto add_residual) {
    for (int at = 0; at < count; at += kBlock) {
#pragma GCC unroll 1  // unrolled first, it would not be vectorised
      for (int c = 0; c < kBlock; ++c) {
        const float value = add_residual(static_cast<float>(sums[at + c]) * scales[c], at + c);
        sums[at + c] = round_within(value, low, high) + epilogue.zero;
      }
    }
  };
  if (epilogue.residual == Residual::kBefore) {
    requantize([&](float value, int i) { return value + residual(i); });
  } else {
    requantize([](float value, int) { return value; });
  }
  if (epilogue.table == nullptr) {
    for (int i = 0; i < count; ++i) out[i] = static_cast<int8_t>(sums[i]);
  } else {
#pragma GCC unroll 16
    for (int i = 0; i < count; ++i) out[i] = epilogue.table[sums[i]];
  }
  if (epilogue.residual != Residual::kAfter) return;
  for (int i = 0; i < count; ++i) {
    const float value = static_cast<float>(out[i]) * epilogue.gain + residual(i);
    out[i] = static_cast<int8_t>(round_within(value, -128, 127));
  }
}

inline bool quantize(Quant quant, const float* __restrict in, int8_t* __restrict out,
                     ptrdiff_t count) {
  const auto low = static_cast<float>(-128 - quant.zero);
  const auto high = static_cast<float>(127 - quant.zero);
  int32_t nans = 0;
  for (ptrdiff_t i = 0; i < count; ++i) {
    nans |= __builtin_isnan(in[i]) ? -1 : 0;
    out[i] = static_cast<int8_t>(round_within(in[i] / quant.scale, low, high) + quant.zero);
  }
  return nans != 0;
}

inline void dequantize(Quant quant, const int8_t* __restrict in, float* __restrict out,
                       ptrdiff_t count) {
  for (ptrdiff_t i = 0; i < count; ++i)
    out[i] = static_cast<float>(in[i] - quant.zero) * quant.scale;
}

// `out` may be `a` or `b`.
inline void combine(const Combination& shared, const int8_t* a, const int8_t* b, int8_t* out,
                    ptrdiff_t count) {
  const Combination how = shared;
  const auto low = static_cast<float>(-128 - how.to_zero);
  const auto high = static_cast<float>(127 - how.to_zero);
  const auto each = [&](auto function) {
    for (ptrdiff_t i = 0; i < count; ++i) {
      const float value =
          function(static_cast<float>(a[i] - how.zero_a), static_cast<float>(b[i] - how.zero_b));
      out[i] = static_cast<int8_t>(round_within(value, low, high) + how.to_zero);
    }
  };
  if (how.gain_both != 0) return each([&](float x, float y) { return x * y * how.gain_both; });
  each([&](float x, float y) { return x * how.gain_a + y * how.gain_b; });
}

// In batches, so that an in-order core need not wait for each load.
template <class T>
void lookup(const T* table, const int8_t* in, T* out, ptrdiff_t count) {
  constexpr int kBatch = 8;
  table += 128;
  for (; count >= kBatch; count -= kBatch, in += kBatch, out += kBatch) {
    ptrdiff_t indices[kBatch];
    T values[kBatch];
#pragma GCC unroll 8
    for (int i = 0; i < kBatch; ++i) indices[i] = ptrdiff_t{in[i]};
    asm volatile("" ::: "memory");
#pragma GCC unroll 8
    for (int i = 0; i < kBatch; ++i) values[i] = table[indices[i]];
    asm volatile("" ::: "memory");
#pragma GCC unroll 8
    for (int i = 0; i < kBatch; ++i) out[i] = values[i];
  }
  for (ptrdiff_t i = 0; i < count; ++i) out[i] = table[in[i]];
}

}  // namespace
}  // namespace knap::kernels
