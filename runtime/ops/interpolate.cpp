// Linear and cubic resizing along one axis, from tables that the compiler works out.
#include <cstring>

#include "runtime/ops/half_blocks.h"
#include "runtime/ops/strided.h"
#include "runtime/ops/window.h"

namespace knap {
namespace {

struct Interpolate {
  static bool takes_blocks(const fb::InterpolateT& op, const Types& /*in*/) { return op.axis != 1; }

  static Types infer(const fb::InterpolateT& op, const Types& in) {
    require_inputs(in, 1);
    if (in[0].type != Type::F16 || in[0].lanes != kernels::kHalfBlock)
      require_type(in[0], {Type::F32, Type::I8});
    require(in[0].type != Type::I8 ||
                std::ranges::all_of(op.weights, [](float w) { return w >= 0 && w <= 1; }),
            "its weights are out of range for INT8");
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
    if (inner == 1 && op.taps == 2 && call.in[0].type == Type::F32) return mix_in_rows(op, call);
    for_ranges(call.pool, shape.count(0, op.axis + 1), op.taps * (2 + inner / 4),
               [&](int64_t first, int64_t end, int) {
                 int64_t in = first / size * in_stride;
                 for (int64_t at = first % size; first < end; ++first) {
                   mix_line(op, call, at, in, inner, first * inner);
                   if (++at < size) continue;
                   at = 0;
                   in += in_stride;
                 }
               });
  }

  // Between two neighbours along the last axis, as a segmentation network ends.
  static void mix_in_rows(const fb::InterpolateT& op, const Call& call) {
    const int64_t from = call.in[0].shape[op.axis], to = call.out[0].shape[op.axis];
    const int32_t* sources = op.sources.data();
    const float* weights = op.weights.data();
    for_ranges(call.pool, call.out[0].shape.count(0, op.axis), 2 * to,
               [=, &call](int64_t first, int64_t end, int) {
                 for (int64_t row = first; row < end; ++row) {
                   const float* in = call.in[0].as<float>() + row * from;
                   float* out = call.out[0].as<float>() + row * to;
                   for (int64_t i = 0; i < to; ++i)
                     out[i] = in[sources[2 * i]] * weights[2 * i] +
                              in[sources[2 * i + 1]] * weights[2 * i + 1];
                 }
               });
  }

  // `in` and `out` count elements.
  static void mix_line(const fb::InterpolateT& op, const Call& call, int64_t position, int64_t in,
                       int64_t inner, int64_t out) {
    if (call.in[0].type == Type::F16) return mix_halves(op, call, position, in, inner, out);
    const auto each = [&](const auto* from, auto* to) {
      int64_t i = 0;
      for (; i + kLanes <= inner; i += kLanes) mix<kLanes>(op, position, from + i, inner, to + i);
      for (; i < inner; ++i) mix<1>(op, position, from + i, inner, to + i);
    };
    call.in[0].type == Type::I8 ? each(call.in[0].as<int8_t>() + in, call.out[0].as<int8_t>() + out)
                                : each(call.in[0].as<float>() + in, call.out[0].as<float>() + out);
  }

  static void mix_halves(const fb::InterpolateT& op, const Call& call, int64_t position, int64_t in,
                         int64_t inner, int64_t out) {
    constexpr int64_t kWidth = kernels::kHalfBlock;
    for (int64_t i = 0; i < inner; i += kWidth) {
      std::array<float, kWidth> sums{}, values;
      for (int64_t tap = position * op.taps; tap < (position + 1) * op.taps; ++tap) {
        load_pixels(call, call.in[0], in + op.sources[tap] * inner + i, 1, values.data(), kWidth);
        for (int lane = 0; lane < kWidth; ++lane) sums[lane] += values[lane] * op.weights[tap];
      }
      store_pixels(call, sums.data(), kWidth, call.out[0], out + i, 1);
    }
  }

  template <int Width>
  static void mix(const fb::InterpolateT& op, int64_t position, const int8_t* in, int64_t stride,
                  int8_t* out) {
    constexpr int kShift = kInterpolationBits;
    std::array<int16_t, Width> sums{};
    for (int64_t tap = position * op.taps; tap < (position + 1) * op.taps; ++tap) {
      const auto weight = static_cast<int16_t>(op.weights[tap] * (1 << kShift));
      const int8_t* source = in + op.sources[tap] * stride;
      for (int i = 0; i < Width; ++i) sums[i] = static_cast<int16_t>(sums[i] + source[i] * weight);
    }
    for (int i = 0; i < Width; ++i) {
      const int odd = sums[i] >> kShift & 1;
      out[i] = static_cast<int8_t>((sums[i] + (1 << (kShift - 1)) - 1 + odd) >> kShift);
    }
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
