// Vectors as wide as the including file's compiler flags allow.
// Everything under portable/ has internal linkage: each instruction set gets its own copy.
#pragma once

#include <cstdint>

#if defined(__AVX2__)
#include <immintrin.h>
#elif defined(__ARM_NEON)
#include <arm_neon.h>
#endif

namespace knap::kernels {
namespace {

#if defined(__AVX512F__)
inline constexpr int kWidth = 16;
#elif defined(__AVX2__)
inline constexpr int kWidth = 8;
#else
inline constexpr int kWidth = 4;
#endif

using Floats = float __attribute__((vector_size(4 * kWidth)));
using Ints = int32_t __attribute__((vector_size(4 * kWidth)));

template <class T>
inline T load(const void* from) {
  T value;
  __builtin_memcpy(&value, from, sizeof value);
  return value;
}

template <class T>
inline void store(void* to, T value) {
  __builtin_memcpy(to, &value, sizeof value);
}

inline Floats splat(float value) { return value - Floats{}; }

// The kernels are built without contraction, which integer layers need to be exact everywhere.
inline Floats multiply_add(Floats a, Floats b, Floats c) {
#if defined(__AVX512F__)
  return _mm512_fmadd_ps(a, b, c);
#elif defined(__AVX2__)
  return _mm256_fmadd_ps(a, b, c);
#elif defined(__aarch64__)
  return vfmaq_f32(c, a, b);
#elif defined(__ARM_NEON)
  return vmlaq_f32(c, a, b);
#else
  return a * b + c;
#endif
}

// NaN passes through.
template <class T>
inline T clamp(T value, T low, T high) {
  const T raised = low > value ? low : value;
  return high < raised ? high : raised;
}

// A NaN in `value` passes through.
inline Floats at_least(Floats value, Floats low) {
#if defined(__ARM_NEON)
  return vmaxq_f32(value, low);
#else
  return low > value ? low : value;
#endif
}

#if defined(__ARM_NEON)
// On ARMv7, GCC computes float vectors lane by lane unless it is given the instructions.
inline Floats clamp(Floats value, Floats low, Floats high) {
  return vminq_f32(vmaxq_f32(value, low), high);
}
#endif

// Adding this leaves a float's nearest even integer in the low bits of its mantissa.
inline constexpr float kRoundingMagic = 0x1.8p23F;
inline constexpr int32_t kRoundingMagicBits = 0x4b400000;

// round_even(value), held to low..high, which are whole numbers. NaN gives `low`.
inline int32_t round_within(float value, float low, float high) {
  const float raised = value > low ? value : low;
  const float shifted = (raised < high ? raised : high) + kRoundingMagic;
  return load<int32_t>(&shifted) - kRoundingMagicBits;
}

}  // namespace
}  // namespace knap::kernels
