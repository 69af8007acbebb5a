// Changes of element type. Every pair goes through a double or a 64-bit integer.
#include <cmath>

#include "runtime/core/half.h"
#include "runtime/ops/peaks.h"
#include "runtime/ops/strided.h"

namespace knap {
namespace {

struct Half {
  uint16_t bits;
};
struct Truth {
  uint8_t byte;
};

template <class Body>
void with_element(Type type, const Body& body) {
  switch (type) {
    case Type::F32:
      return body(float{});
    case Type::F64:
      return body(double{});
    case Type::F16:
      return body(Half{});
    case Type::Bool:
      return body(Truth{});
    case Type::U8:
      return body(uint8_t{});
    case Type::I8:
      return body(int8_t{});
    case Type::U16:
      return body(uint16_t{});
    case Type::I16:
      return body(int16_t{});
    case Type::U32:
      return body(uint32_t{});
    case Type::I32:
      return body(int32_t{});
    case Type::U64:
      return body(uint64_t{});
    default:
      return body(int64_t{});
  }
}

// Defined for every value, as C++'s own conversion from floating point is not.
template <class To>
To truncate(double value) {
  if (std::isnan(value)) return 0;
  if (std::is_same_v<To, uint64_t> && value >= 0x1p63 && value < 0x1p64) {
    return static_cast<To>(static_cast<uint64_t>(value));
  }
  if (value >= 0x1p63) return std::numeric_limits<To>::max();
  if (value < -0x1p63) return std::numeric_limits<To>::lowest();
  return static_cast<To>(static_cast<int64_t>(value));
}

template <class To, class From>
To convert(From value) {
  if constexpr (std::is_same_v<From, Half>) {
    return convert<To>(half_to_float(value.bits));
  } else if constexpr (std::is_same_v<From, Truth>) {
    return convert<To>(value.byte != 0 ? 1 : 0);
  } else if constexpr (std::is_same_v<To, Half>) {
    return {float_to_half(static_cast<float>(value))};
  } else if constexpr (std::is_same_v<To, Truth>) {
    return {value != 0};
  } else if constexpr (std::is_integral_v<To> && std::is_floating_point_v<From>) {
    return truncate<To>(value);
  } else {
    return static_cast<To>(value);
  }
}

template <class Wide>
void cast_through(const Call& call) {
  map_elements(call, [&](const void* const* in, void* out, int64_t count) {
    constexpr int64_t kPiece = 256;
    std::array<Wide, kPiece> wide;
    for (int64_t at = 0; at < count; at += kPiece) {
      const int64_t taken = std::min(kPiece, count - at);
      with_element(call.in[0].type, [&]<class From>(From) {
        for (int64_t i = 0; i < taken; ++i)
          wide[i] = convert<Wide>(static_cast<const From*>(in[0])[at + i]);
      });
      with_element(call.out[0].type, [&]<class To>(To) {
        for (int64_t i = 0; i < taken; ++i) static_cast<To*>(out)[at + i] = convert<To>(wide[i]);
      });
    }
  });
}

// Where FP16 layers meet others.
void cast_blocks(const Call& call) {
  const View& in = call.in[0];
  const View& out = call.out[0];
  constexpr int kGroup = kernels::kHalfBlock;
  for_ranges(
      call.pool, in.stored_shape().count() / kGroup, kGroup, [&](int64_t first, int64_t end, int) {
        const int64_t at = first * kGroup;
        in.type == Type::F16 ? call.kernels.widen_halves(in.as<uint16_t>() + at,
                                                         out.as<float>() + at, kGroup, end - first)
                             : call.kernels.narrow_to_halves(in.as<float>() + at, kGroup,
                                                             out.as<uint16_t>() + at, end - first);
        if (call.findings == nullptr) return;
        raise_to(call.findings->half_peak, half_peak(in.type == Type::F16 ? in : out, at / in.lanes,
                                                     end * kGroup / in.lanes));
      });
  if (call.findings != nullptr && call.findings->half_peak == 0 && in.type == Type::F32 &&
      finite_peak(in, call.pool) > 0)
    call.findings->half_peak = 1;
  // The NPU multiplies the lanes past the last channel too, and zero times NaN is NaN.
  const int64_t real = out.shape[1] % out.lanes;
  for (int64_t image = 1; out.type == Type::F16 && real > 0 && image <= out.shape[0]; ++image) {
    uint16_t* last_block = out.as<uint16_t>() + image * out.strides[0] - out.strides[1];
    for (int64_t at = 0; at < out.strides[1]; at += out.lanes)
      std::fill_n(last_block + at + real, out.lanes - real, 0);
  }
}

struct Cast {
  static Types infer(const fb::CastT& op, const Types& in) {
    require_inputs(in, 1);
    return {{op.to, in[0].shape, in[0].lanes}};
  }

  static void run(const fb::CastT& /*op*/, const Call& call) {
    // In a run that holds its FP16 tensors as FP32, both sides are FP32.
    const std::pair types(call.in[0].type, call.out[0].type);
    if (types == std::pair(Type::F32, Type::F32))
      return copy_view(call.in[0], call.out[0], call.pool);
    if (call.in[0].lanes != 0 &&
        (types == std::pair(Type::F16, Type::F32) || types == std::pair(Type::F32, Type::F16)))
      return cast_blocks(call);
    is_float(types.first) || is_float(types.second) ? cast_through<double>(call)
                                                    : cast_through<int64_t>(call);
    if (call.findings != nullptr && types.first == Type::F32 && !is_float(types.second))
      call.findings->lost_nan = holds_nan(call.in[0]);
  }
};

}  // namespace

extern const OpDef kCastOp = define_op<fb::CastT, Cast>(kStrided | kBlocked);

}  // namespace knap
