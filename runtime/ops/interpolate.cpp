// Linear and cubic resizing along one axis, from tables that the compiler works out.
#include <cstring>

#include "runtime/ops/strided.h"

namespace knap {
namespace {

struct Interpolate {
  static bool takes_blocks(const fb::InterpolateT& op, const Types& /*in*/) { return op.axis != 1; }

  static Types infer(const fb::InterpolateT& op, const Types& in) {
    require_inputs(in, 1);
    require_type(in[0], {Type::F32});
    require_axis(in[0], op.axis);
    TensorType out = in[0];
    const auto inside = [&](int32_t source) { return source >= 0 && source < out.shape[op.axis]; };
    require(op.taps > 0 && op.sources.size() == op.weights.size() &&
                op.sources.size() % op.taps == 0 && std::ranges::all_of(op.sources, inside),
            "its tables do not fit shape ", out.shape);
    out.shape[op.axis] = std::ssize(op.sources) / op.taps;
    return {out};
  }

  static void run(const fb::InterpolateT& op, const Call& call) {
    const Shape shape = call.out[0].stored_shape();
    const int64_t size = shape[op.axis];
    const int64_t inner = shape.count(op.axis + 1, shape.rank());
    const int64_t in_stride = call.in[0].shape[op.axis] * inner;
    for_ranges(call.pool, shape.count(0, op.axis + 1), op.taps * (2 + inner / 4),
               [&](int64_t first, int64_t end, int) {
                 const float* in = call.in[0].as<float>() + first / size * in_stride;
                 float* out = call.out[0].as<float>() + first * inner;
                 for (int64_t at = first % size; first < end; ++first, out += inner) {
                   int64_t i = 0;
                   for (; i + kLanes <= inner; i += kLanes)
                     mix<kLanes>(op, at, in + i, inner, out + i);
                   for (; i < inner; ++i) mix<1>(op, at, in + i, inner, out + i);
                   if (++at < size) continue;
                   at = 0;
                   in += in_stride;
                 }
               });
  }

  template <int Width>
  static void mix(const fb::InterpolateT& op, int64_t position, const float* in, int64_t stride,
                  float* out) {
    // Vectors of four, which every instruction set has, keep the sums in registers.
    using Part = std::conditional_t<Width == 1, float, float __attribute__((vector_size(16)))>;
    std::array<Part, (Width + 3) / 4> sums{};
    for (int64_t tap = position * op.taps; tap < (position + 1) * op.taps; ++tap) {
      const float* source = in + op.sources[tap] * stride;
#pragma GCC unroll 4
      for (Part& sum : sums) {
        Part part;
        std::memcpy(&part, source, sizeof part);
        sum += part * op.weights[tap];
        source += 4;
      }
    }
    std::memcpy(out, sums.data(), sizeof sums);
  }
};

}  // namespace

extern const OpDef kInterpolateOp = define_op<fb::InterpolateT, Interpolate>(kBlocked);

}  // namespace knap
