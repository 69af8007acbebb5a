// Functions of two values, and the choice between two.
#include <cmath>

#include "runtime/ops/strided.h"

namespace knap {
namespace {

using Kind = fb::BinaryKind;

template <class T>
struct Runs {
  const T* a;
  const T* b;
  void* out;
  int64_t count;

  template <class Result = T, class Function>
  void each(Function function) const {
    std::transform(a, a + count, b, static_cast<Result*>(out),
                   [&](T x, T y) { return static_cast<Result>(function(x, y)); });
  }
};

void float_runs(Kind kind, const Runs<float>& runs) {
  switch (kind) {
    case Kind::Add:
      return runs.each([](float a, float b) { return a + b; });
    case Kind::Sub:
      return runs.each([](float a, float b) { return a - b; });
    case Kind::Mul:
      return runs.each([](float a, float b) { return a * b; });
    case Kind::Div:
      return runs.each([](float a, float b) { return a / b; });
    case Kind::Min:
      return runs.each([](float a, float b) { return std::isnan(b) ? b : std::min(a, b); });
    case Kind::Max:
      return runs.each([](float a, float b) { return std::isnan(b) ? b : std::max(a, b); });
    case Kind::Pow:
      return runs.each([](float a, float b) { return std::pow(a, b); });
    case Kind::Fmod:
      return runs.each([](float a, float b) { return std::fmod(a, b); });
    case Kind::Prelu:
      return runs.each([](float a, float b) { return a < 0 ? a * b : a; });
    default:
      return runs.each([](float a, float b) {
        const float rest = std::fmod(a, b);
        return rest != 0 && (rest < 0) != (b < 0) ? rest + b : rest;
      });
  }
}

template <class T>
bool is_negative(T value) {
  return std::is_signed_v<T> && static_cast<int64_t>(value) < 0;
}

// Integers wrap, and dividing by zero gives zero: a model's data must never trap.
template <class T>
T divide(T a, T b) {
  if (b == 0) return 0;
  return is_negative(b) && b == static_cast<T>(-1) ? static_cast<T>(0 - static_cast<uint64_t>(a))
                                                   : a / b;
}

template <class T>
T truncated_remainder(T a, T b) {
  return b == 0 || (is_negative(b) && b == static_cast<T>(-1)) ? 0 : a % b;
}

template <class T>
T power(T base, T exponent) {
  if (is_negative(exponent) && base != 1 && base != static_cast<T>(-1)) return 0;
  uint64_t result = 1;
  auto square = static_cast<uint64_t>(base);
  for (auto bits = static_cast<uint64_t>(exponent); bits != 0; bits >>= 1, square *= square) {
    if ((bits & 1) != 0) result *= square;
  }
  return static_cast<T>(result);
}

template <class T>
void integer_runs(Kind kind, const Runs<T>& runs) {
  constexpr uint64_t kBits = 8 * sizeof(T);
  // One loop serves every kind, as integer tensors are small and code size counts.
  runs.each([kind](T a, T b) -> uint64_t {
    const auto x = static_cast<uint64_t>(a);
    const auto y = static_cast<uint64_t>(b);
    switch (kind) {
      case Kind::Add:
        return x + y;
      case Kind::Sub:
        return x - y;
      case Kind::Mul:
        return x * y;
      case Kind::Div:
        return divide(a, b);
      case Kind::Min:
        return std::min(a, b);
      case Kind::Max:
        return std::max(a, b);
      case Kind::Pow:
        return power(a, b);
      case Kind::Fmod:
        return truncated_remainder(a, b);
      case Kind::Prelu:
        return is_negative(a) ? x * y : x;
      case Kind::And:
        return x & y;
      case Kind::Or:
        return x | y;
      case Kind::Xor:
        return x ^ y;
      case Kind::ShiftLeft:
        return y < kBits ? x << y : 0;
      case Kind::ShiftRight:
        return y < kBits ? a >> y : 0;
      default: {
        const T rest = truncated_remainder(a, b);
        return rest != 0 && is_negative(rest) != is_negative(b) ? rest + b : rest;
      }
    }
  });
}

template <class T>
void run_as(Kind kind, const Call& call) {
  (std::is_same_v<T, float> ? map_floats : map_elements)(
      call, [kind](const void* const* in, void* out, int64_t count) {
        const Runs<T> runs{static_cast<const T*>(in[0]), static_cast<const T*>(in[1]), out, count};
        if (kind == Kind::Equal)
          return runs.template each<uint8_t>([](T a, T b) { return a == b; });
        if (kind == Kind::Less) return runs.template each<uint8_t>([](T a, T b) { return a < b; });
        if (kind == Kind::LessOrEqual)
          return runs.template each<uint8_t>([](T a, T b) { return a <= b; });
        if constexpr (std::is_same_v<T, float>) {
          float_runs(kind, runs);
        } else {
          integer_runs(kind, runs);
        }
      });
}

struct Binary {
  static bool takes_blocks(const fb::BinaryT& /*op*/, const Types& in) { return layouts_agree(in); }

  static Types infer(const fb::BinaryT& op, const Types& in) {
    require_inputs(in, 2);
    require(op.kind <= Kind::MAX, "its function is unknown");
    require(in[0].type == in[1].type, "its inputs are ", in[0].type, " and ", in[1].type);
    require_type(in[0], {Type::F32, Type::F16, Type::I32, Type::I64, Type::U64, Type::Bool});
    const bool on_bits = op.kind >= Kind::And && op.kind <= Kind::ShiftRight;
    require(
        !(on_bits && is_float(in[0].type)) && !(op.kind >= Kind::Equal && in[0].type == Type::F16),
        "it does not take ", in[0].type, " values");
    require(op.offset == 0 || (is_float(in[0].type) && op.kind <= Kind::Max),
            "it cannot add an offset");
    return {elementwise_type(op.kind >= Kind::Equal ? Type::Bool : in[0].type, in)};
  }

  static void run_with_offset(const fb::BinaryT& op, const Call& call) {
    map_floats(call, [&](const void* const* in, void* out, int64_t count) {
      constexpr int64_t kPiece = 256;
      std::array<float, kPiece> shifted;
      for (int64_t at = 0; at < count; at += kPiece) {
        const int64_t taken = std::min(kPiece, count - at);
        call.kernels.activate({kernels::Curve::kAffine, 1, op.offset},
                              static_cast<const float*>(in[0]) + at, shifted.data(), taken);
        float_runs(op.kind, {shifted.data(), static_cast<const float*>(in[1]) + at,
                             static_cast<float*>(out) + at, taken});
      }
    });
  }

  static void run(const fb::BinaryT& op, const Call& call) {
    if (op.offset != 0) return run_with_offset(op, call);
    switch (call.in[0].type) {
      case Type::F32:
      case Type::F16:
        return run_as<float>(op.kind, call);
      case Type::I32:
        return run_as<int32_t>(op.kind, call);
      case Type::I64:
        return run_as<int64_t>(op.kind, call);
      case Type::U64:
        return run_as<uint64_t>(op.kind, call);
      default:
        return run_as<uint8_t>(op.kind, call);
    }
  }
};

struct Select {
  static Types infer(const fb::SelectT& /*op*/, const Types& in) {
    require_inputs(in, 3);
    require_type(in[0], {Type::Bool});
    require(in[1].type == in[2].type, "its choices are ", in[1].type, " and ", in[2].type);
    return {elementwise_type(in[1].type, in)};
  }

  static void run(const fb::SelectT& /*op*/, const Call& call) {
    with_word(element_bytes(call.out[0].type), [&]<class Word>(Word) {
      map_elements(call, [](const void* const* in, void* out, int64_t count) {
        const auto* condition = static_cast<const uint8_t*>(in[0]);
        const auto* chosen = static_cast<const Word*>(in[1]);
        const auto* otherwise = static_cast<const Word*>(in[2]);
        for (int64_t i = 0; i < count; ++i) {
          static_cast<Word*>(out)[i] = condition[i] != 0 ? chosen[i] : otherwise[i];
        }
      });
    });
  }
};

}  // namespace

extern const OpDef kBinaryOp = define_op<fb::BinaryT, Binary>(kStrided | kBlocked | kInPlace);
extern const OpDef kSelectOp = define_op<fb::SelectT, Select>(kStrided);

}  // namespace knap
