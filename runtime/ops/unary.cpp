// Functions of one FP32 or FP16 value.
#include "runtime/ops/unary.h"

#include <cmath>

#include "runtime/ops/strided.h"

namespace knap {
namespace {

using Kind = fb::UnaryKind;

float softplus(float x) { return std::max(x, 0.F) + std::log1p(std::exp(-std::abs(x))); }

struct Unary {
  static Types infer(const fb::UnaryT& op, const Types& in) {
    require_inputs(in, 1);
    require_type(in[0], {Type::F32, Type::F16});
    require(op.function.kind() <= Kind::MAX, "its function is unknown");
    return in;
  }

  static void run(const fb::UnaryT& op, const Call& call) {
    map_floats(call, [&](const void* const* in, void* out, int64_t count) {
      apply_function(op.function, call.kernels, static_cast<const float*>(in[0]),
                     static_cast<float*>(out), count);
    });
  }
};

}  // namespace

std::optional<kernels::Activation> as_activation(const fb::Function& function) {
  // The two lists start alike.
  static_assert(static_cast<int>(Kind::Square) == static_cast<int>(kernels::Curve::kSquare));
  if (function.kind() > Kind::Square) return std::nullopt;
  return kernels::Activation{static_cast<kernels::Curve>(function.kind()), function.alpha(),
                             function.beta()};
}

void apply_function(const fb::Function& function, const kernels::Kernels& kernels, const float* in,
                    float* out, int64_t count) {
  if (const auto activation = as_activation(function))
    return kernels.activate(*activation, in, out, count);
  const float alpha = function.alpha();
  const float beta = function.beta();
  const auto each = [&](auto curve) { std::transform(in, in + count, out, curve); };
  switch (function.kind()) {
    case Kind::Sqrt:
      return each([](float x) { return std::sqrt(x); });
    case Kind::Reciprocal:
      return each([](float x) { return 1 / x; });
    case Kind::Neg:
      return each([](float x) { return -x; });
    case Kind::Abs:
      return each([](float x) { return std::abs(x); });
    case Kind::Sign:
      return each([](float x) { return x > 0 ? 1.F : (x < 0 ? -1.F : x); });
    case Kind::Floor:
      return each([](float x) { return std::floor(x); });
    case Kind::Ceil:
      return each([](float x) { return std::ceil(x); });
    case Kind::Round:
      return each([](float x) { return std::nearbyint(x); });
    case Kind::Log:
      return each([](float x) { return std::log(x); });
    case Kind::Softplus:
      return each(softplus);
    case Kind::Elu:
      return each([=](float x) { return beta * (x > 0 ? x : alpha * std::expm1(x)); });
    case Kind::Mish:
      return each([](float x) { return x * std::tanh(softplus(x)); });
    case Kind::GeluTanh:
      return each(
          [](float x) { return x / (1 + std::exp(-1.59576912F * (x + 0.044715F * x * x * x))); });
    case Kind::Sin:
      return each([](float x) { return std::sin(x); });
    case Kind::Cos:
      return each([](float x) { return std::cos(x); });
    case Kind::Tan:
      return each([](float x) { return std::tan(x); });
    case Kind::Asin:
      return each([](float x) { return std::asin(x); });
    case Kind::Acos:
      return each([](float x) { return std::acos(x); });
    case Kind::Atan:
      return each([](float x) { return std::atan(x); });
    case Kind::Sinh:
      return each([](float x) { return std::sinh(x); });
    case Kind::Cosh:
      return each([](float x) { return std::cosh(x); });
    case Kind::Asinh:
      return each([](float x) { return std::asinh(x); });
    case Kind::Acosh:
      return each([](float x) { return std::acosh(x); });
    case Kind::Atanh:
      return each([](float x) { return std::atanh(x); });
    default:
      fail(KNAP_ERROR_MODEL, "its function is unknown");
  }
}

extern const OpDef kUnaryOp = define_op<fb::UnaryT, Unary>(kStrided | kBlocked | kInPlace);

}  // namespace knap
