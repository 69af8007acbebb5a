// FP32 activations on whole vectors, good to about 1e-6.
#pragma once

#include "runtime/kernels/kernels.h"
#include "runtime/kernels/portable/vector.h"

namespace knap::kernels {
namespace {

template <class... Rest>
inline Floats polynomial(Floats x, float constant, Rest... rest) {
  if constexpr (sizeof...(rest) == 0) {
    return splat(constant);
  } else {
    return multiply_add(polynomial(x, rest...), x, splat(constant));
  }
}

// For x from -87.3 to 88.3, where the power of two is a normal float.
inline Floats exp_in_range(Floats x) {
  const Floats shifted = multiply_add(x, splat(1.44269504F), splat(kRoundingMagic));
  const Floats whole = shifted - kRoundingMagic;
  // ln 2 in two parts, the first of which multiplies exactly.
  Floats rest = multiply_add(whole, splat(-0.693359375F), x);
  rest = multiply_add(whole, splat(2.12194440e-4F), rest);
  const Ints power = ((reinterpret_cast<Ints>(shifted) + 127) & 0xff) << 23;
  return reinterpret_cast<Floats>(power) *
         polynomial(rest, 1.F, 1.F, 1.F / 2, 1.F / 6, 1.F / 24, 1.F / 120, 1.F / 720);
}

inline Floats exponential(Floats x) {
  // Squaring reaches infinity and zero as the true function does.
  const Floats root = exp_in_range(clamp(x * 0.5F, splat(-60), splat(60)));
  return x < -87.F ? splat(0) : root * root;
}

// 1 + exp(-x). It is held far enough out to be exact in float, and near enough to make no slow
// subnormals.
inline Floats sigmoid_divisor(Floats x) {
  // Leaves the exponent's bias in the low bits too.
  const Floats magic = splat(kRoundingMagic + 127), to_base_2 = splat(-1.44269504F);
  const Floats held = clamp(x, splat(-60), splat(60));
  const Floats shifted = multiply_add(held, to_base_2, magic);
  const Floats rest = multiply_add(held, to_base_2, magic - shifted);
  // The minimax fit of 2^rest from -0.5 to 0.5, within 1e-7.
  const Floats fraction = polynomial(rest, 1.F, 0.693146978F, 0.240222421F, 0.0555073374F,
                                     0.00967151281F, 0.00132647272F);
  using Bits = uint32_t __attribute__((vector_size(sizeof(Floats))));
  const auto power = reinterpret_cast<Floats>(reinterpret_cast<Bits>(shifted) << 23);
  return multiply_add(power, fraction, splat(1));
}

inline Floats sigmoid(Floats x) { return 1.F / sigmoid_divisor(x); }

inline Floats magnitude(Floats x) { return x < 0.F ? -x : x; }

inline Floats hyperbolic_tangent(Floats x) {
  const Floats near_zero = x * polynomial(x * x, 1.F, -1.F / 3, 2.F / 15, -17.F / 315);
  return magnitude(x) < 0.2F ? near_zero : 2.F * sigmoid(2.F * x) - 1.F;
}

// 1 - erf(x) for x >= 0: Abramowitz and Stegun, 7.1.26.
inline Floats error_function_tail(Floats x) {
  const Floats t = 1.F / multiply_add(x, splat(0.3275911F), splat(1));
  const Floats tail =
      t * polynomial(t, 0.254829592F, -0.284496736F, 1.421413741F, -1.453152027F, 1.061405429F) *
      exp_in_range(clamp(-x * x, splat(-40), splat(0)));
  return x > 6.F ? splat(0) : tail;
}

inline Floats error_function(Floats x) {
  const Floats near_zero = 1.12837917F * x * polynomial(x * x, 1.F, -1.F / 3, 1.F / 10, -1.F / 42);
  const Floats far = 1.F - error_function_tail(magnitude(x));
  return magnitude(x) < 0.25F ? near_zero : (x < 0.F ? -far : far);
}

inline Floats gelu(Floats x) {
  const Floats half_tail = 0.5F * error_function_tail(magnitude(x) * 0.707106781F);
  return x * (x < 0.F ? half_tail : 1.F - half_tail);
}

inline Floats hard_sigmoid(Floats x, float alpha, float beta) {
  return clamp(multiply_add(x, splat(alpha), splat(beta)), splat(0), splat(1));
}

template <class Curve>
inline void apply(const float* in, float* out, ptrdiff_t count, Curve curve) {
  // Independent vectors give an in-order core something to do while it waits.
  constexpr ptrdiff_t kTogether = kWidth == 4 ? 4 : 1;
  ptrdiff_t i = 0;
  for (; kTogether > 1 && i + kTogether * kWidth <= count; i += kTogether * kWidth) {
    Floats results[kTogether];
#pragma GCC unroll 4
    for (ptrdiff_t v = 0; v < kTogether; ++v) results[v] = curve(load<Floats>(in + i + v * kWidth));
#pragma GCC unroll 4
    for (ptrdiff_t v = 0; v < kTogether; ++v) store(out + i + v * kWidth, results[v]);
  }
  for (; i + kWidth <= count; i += kWidth) store(out + i, curve(load<Floats>(in + i)));
  if (i == count) return;
  Floats last{};
  __builtin_memcpy(&last, in + i, (count - i) * sizeof(float));
  last = curve(last);
  __builtin_memcpy(out + i, &last, (count - i) * sizeof(float));
}

// `in` may be `out`.
inline void activate(const Activation& activation, const float* in, float* out, ptrdiff_t count) {
  const float alpha = activation.alpha;
  const float beta = activation.beta;
  const auto each = [&](auto curve) { apply(in, out, count, curve); };
  switch (activation.curve) {
    case Curve::kIdentity:
      return each([](Floats x) { return x; });
    case Curve::kClip:
      return each([=](Floats x) { return clamp(x, splat(alpha), splat(beta)); });
    case Curve::kLeakyRelu:
      return each([=](Floats x) { return x < 0.F ? x * alpha : x; });
    case Curve::kSigmoid:
      return each([](Floats x) { return sigmoid(x); });
    case Curve::kSilu:
      return each([](Floats x) { return x / sigmoid_divisor(x); });
    case Curve::kHardSigmoid:
      return each([=](Floats x) { return hard_sigmoid(x, alpha, beta); });
    case Curve::kHardSwish:
      return each([](Floats x) { return x * hard_sigmoid(x, 1.F / 6, 0.5F); });
    case Curve::kTanh:
      return each([](Floats x) { return hyperbolic_tangent(x); });
    case Curve::kGelu:
      return each([](Floats x) { return gelu(x); });
    case Curve::kErf:
      return each([](Floats x) { return error_function(x); });
    case Curve::kExp:
      return each([](Floats x) { return exponential(x); });
    case Curve::kAffine:
      return each([=](Floats x) { return x * alpha + beta; });
    case Curve::kSquare:
      return each([](Floats x) { return x * x; });
  }
}

}  // namespace
}  // namespace knap::kernels
