// The largest magnitudes in blocked tensors, whose lanes past the last channel hold anything.
#pragma once

#include "runtime/ops/op.h"

namespace knap {

// Of the stored pixels first..end of an FP16 tensor, as the bits of a half. NaN is the largest.
uint32_t half_peak(const View& halves, int64_t first, int64_t end);
uint32_t half_peak(const View& halves, ThreadPool& pool);

// Of an FP32 tensor with 8 or 16 lanes. Only finite values count.
float finite_peak(const View& floats, ThreadPool& pool);

// Of an FP32 tensor in any layout. For after a kernel has met a NaN that may have been padding.
bool holds_nan(const View& floats);
bool holds_only_zeros(const View& floats);

inline void raise_to(std::atomic<uint32_t>& peak, uint32_t value) {
  for (uint32_t seen = peak; seen < value && !peak.compare_exchange_weak(seen, value);) {
  }
}

}  // namespace knap
