// Between FP16 and FP32, eight values at a time.
#pragma once

#include "runtime/kernels/kernels.h"
#include "runtime/kernels/portable/vector.h"

#if !defined(__F16C__)
#include "runtime/core/half.h"
#endif

namespace knap::kernels {
namespace {

inline void widen_halves(const uint16_t* in, float* out, ptrdiff_t out_step, ptrdiff_t groups) {
  for (; groups > 0; --groups, in += kHalfBlock, out += out_step) {
#if defined(__F16C__)
    store(out, _mm256_cvtph_ps(load<__m128i>(in)));
#else
    for (int i = 0; i < kHalfBlock; ++i) out[i] = half_to_float(in[i]);
#endif
  }
}

inline void narrow_to_halves(const float* in, ptrdiff_t in_step, uint16_t* out, ptrdiff_t groups) {
  for (; groups > 0; --groups, in += in_step, out += kHalfBlock) {
#if defined(__F16C__)
    store(out, _mm256_cvtps_ph(load<__m256>(in), _MM_FROUND_TO_NEAREST_INT));
#else
    for (int i = 0; i < kHalfBlock; ++i) out[i] = float_to_half(in[i]);
#endif
  }
}

}  // namespace
}  // namespace knap::kernels
