#include "compiler/partition/frame_costs.h"

#include "runtime/ops/conv_driver.h"
#include "runtime/ops/unary.h"

namespace knap::partition {
namespace {

float stored_count(const TensorType& tensor) {
  return static_cast<float>(tensor.stored_shape().count());
}

float curve_cycles(const CpuCore& core, const fb::Function& function) {
  using enum fb::UnaryKind;
  constexpr std::array kCurves{Sigmoid, Silu, Exp, Sqrt, Reciprocal};
  constexpr std::array kLongCurves{Tanh, Gelu, Erf};
  if (std::ranges::count(kLongCurves, function.kind()) > 0) return core.long_curve;
  if (std::ranges::count(kCurves, function.kind()) > 0) return core.curve;
  return function.kind() <= Round ? core.simple : core.library_curve;
}

float convolution_cycles(const CpuCore& core, const fb::ConvT& op, std::span<const View> in,
                         const View& out) {
  const Shape& weights = in[1].shape;
  const bool depthwise = is_depthwise(op, weights), int8 = out.type == Type::I8;
  const auto results =
      static_cast<float>(out.shape[0] * round_up(out.shape[1], kLanes) * out.shape.count(2, 4));
  const float multiply = int8 ? (depthwise ? core.int8_depthwise : core.int8)
                              : (depthwise ? core.fp32_depthwise : core.fp32);
  float result = op.npu_requant != nullptr ? core.twin_result : core.int8_result;
  if (!int8) {
    const bool is_linear = op.activation.kind() <= fb::UnaryKind::Clip;
    result = core.fp32_result + (is_linear ? 0 : curve_cycles(core, op.activation));
  }
  return results * (multiply * static_cast<float>(weights.count(1, 4)) + result) +
         core.staged * static_cast<float>(in[0].bytes()) / 4;
}

bool has_long_rows(const View& view) {
  return view.is_dense() || (view.strides.back() == 1 && view.shape.back() >= 8);
}

float cycles_of(const CpuCore& core, const fb::OpUnion& op, std::span<const View> in,
                const View& out) {
  const float values = stored_count(out), given = stored_count(in[0]);
  const bool in_rows = has_long_rows(out) && std::ranges::all_of(in, has_long_rows);
  const float walking = in_rows ? 0 : core.gathered;
  const float copying = core.copied * static_cast<float>(element_bytes(out.type)) / 4;
  switch (op.type) {
    case fb::Op::Conv:
      return convolution_cycles(core, *op.AsConv(), in, out);
    case fb::Op::MatMul:
    case fb::Op::PackedProduct:
      return core.product * static_cast<float>(multiplies_of(op, in, out)) +
             (in[1].strides.back() == 1 ? core.copied : core.gathered) * stored_count(in[1]) +
             core.copied * values;
    case fb::Op::Unary:
      return values * (curve_cycles(core, op.AsUnary()->function) + walking);
    case fb::Op::Binary: {
      const fb::BinaryKind kind = op.AsBinary()->kind;
      const bool is_slow = kind >= fb::BinaryKind::Pow && kind <= fb::BinaryKind::Fmod;
      return values * ((is_slow ? core.library_curve : core.simple) + walking);
    }
    case fb::Op::Quantize:
      return values * (core.quantized + walking);
    case fb::Op::Cast:
    case fb::Op::Dequantize:
    case fb::Op::Select:
      return values * (core.simple + walking);
    case fb::Op::QuantizedBinary:
    case fb::Op::NpuBinary:
      return values * (core.quantized + walking);
    case fb::Op::Lookup:
      return values * ((out.type == Type::I8 ? core.byte_table : core.float_table) + walking);
    case fb::Op::Softmax:
      return values *
             (out.lanes != 0 || out.shape.count(op.AsSoftmax()->axis + 1, out.shape.rank()) == 1
                  ? core.softmax
                  : core.softmax_across);
    case fb::Op::Normalize:
      return values * core.normalize;
    case fb::Op::Reduce:
      return given * (op.AsReduce()->kind <= fb::ReduceKind::Product ? core.simple : core.curve);
    case fb::Op::Pool:
      return values * (out.lanes == 0 ? core.plain_pooled_tap : core.pooled_tap) *
             static_cast<float>(Shape(op.AsPool()->kernel).count());
    case fb::Op::Interpolate:
      return values * static_cast<float>(op.AsInterpolate()->taps) *
             (out.lanes == 0 && op.AsInterpolate()->axis + 1 == out.shape.rank() ? core.gathered
                                                                                 : core.copied);
    case fb::Op::Image:
      return static_cast<float>(out.shape.count()) *
             (out.type == Type::I8 ? core.image_byte : core.image_float);
    case fb::Op::Relayout: {
      const View& plain = out.lanes == 0 ? out : in[0];
      return values * (plain.strides[1] == 1 ? core.simple : core.relaid);
    }
    case fb::Op::Transpose:
      return values * (op.AsTranspose()->order.back() + 1 == out.shape.rank() && in_rows
                           ? copying
                           : core.gathered);
    case fb::Op::Remap:
    case fb::Op::DepthToSpace:
      return values * (out.lanes == 0 ? core.gathered : copying);
    case fb::Op::Reshape:
    case fb::Op::Slice:
    case fb::Op::Expand:
    case fb::Op::Concat:
    case fb::Op::Gather:
      return values * (copying + walking);
    default:
      return std::max(values, given) * core.other;
  }
}

}  // namespace

float FrameCosts::on_cpu(const fb::OpUnion& op, std::span<const View> in, const View& out) const {
  int64_t bytes = out.bytes();
  // These read no more than they write.
  const bool picks = op.type == fb::Op::Gather || op.type == fb::Op::Slice;
  for (const View& input : in)
    bytes += picks ? std::min(input.bytes(), out.bytes()) : input.bytes();
  return std::max((core.step + cycles_of(core, op, in, out)) / core.cycles_per_microsecond,
                  moving(bytes));
}

int64_t multiplies_of(const fb::OpUnion& op, std::span<const View> in, const View& out) {
  if (op.type == fb::Op::Conv) return out.shape.count() * in[1].shape.count(1, 4);
  if (op.type == fb::Op::PackedProduct) return out.shape.count() * in[0].shape[1];
  return op.type == fb::Op::MatMul ? out.shape.count() * in[0].shape.back() : 0;
}

}  // namespace knap::partition
