#include "compiler/ir/costs.h"

namespace knap::ir {
namespace {

double real(int64_t number) { return static_cast<double>(number); }
int64_t whole(double number) { return static_cast<int64_t>(std::min(number, 0x1p62)); }

// Kernels may walk the other axes of an empty tensor.
double positions(const Shape& shape) {
  double product = 1;
  for (const int64_t size : shape) product *= real(std::max<int64_t>(size, 1));
  return product;
}

double pool_steps(const fb::PoolT& op, const Shape& in, const Shape& out) {
  double rows = positions(out.part(0, out.rank() - 1));
  for (int axis = 2; axis < in.rank() - 1; ++axis)
    rows *= real(std::clamp<int64_t>(in[axis], 1, op.kernel[axis - 2]));
  const double taps = real(std::min(in.back(), op.kernel.back()));
  return rows * (real(in.back()) + real(out.back()) * (32 + 2 * taps));
}

double product_steps(const TensorType& a, const Shape& out) {
  const double rows = real(out[out.rank() - 2] + 4);
  const double columns = real(round_up(out.back(), kernels::kProductColumns));
  return positions(out.part(0, out.rank() - 2)) * rows * columns * real(a.shape.back() + 4) *
         (a.type == Type::F32 ? 0.25 : 2);
}

double steps_of(const fb::OpUnion& op, const Types& in, const Types& out) {
  const double results = positions(out[0].shape);
  double largest = results;
  for (const TensorType& input : in) largest = std::max(largest, positions(input.shape));
  switch (op.type) {
    case fb::Op::Cast:
    case fb::Op::Concat:
    case fb::Op::Expand:
    case fb::Op::Select:
      return 4 * results;
    case fb::Op::Gather:
    case fb::Op::Remap:
    case fb::Op::Slice:
    case fb::Op::Transpose:
      return 8 * results;
    case fb::Op::Unary:
      return (op.AsUnary()->function.kind() <= fb::UnaryKind::Round ? 8 : 64) * results;
    case fb::Op::Binary: {
      const fb::BinaryKind kind = op.AsBinary()->kind;
      return (kind >= fb::BinaryKind::Pow && kind <= fb::BinaryKind::Fmod ? 128 : 4) * results;
    }
    case fb::Op::MatMul:
      return product_steps(in[0], out[0].shape);
    case fb::Op::Pool:
      return pool_steps(*op.AsPool(), in[0].shape, out[0].shape);
    case fb::Op::Interpolate:
      return 4 * real(op.AsInterpolate()->taps) * results;
    case fb::Op::GridSample:
    case fb::Op::TopK:
      return 256 * largest;
    case fb::Op::NonMaxSuppression:
      return positions(in[1].shape) *
             (256 + 8 * real(std::min(op.AsNonMaxSuppression()->max_per_class, in[1].shape[2])));
    default:
      return 16 * largest;
  }
}

}  // namespace

int64_t steps_to_run(const fb::OpUnion& op, const Types& in, const Types& out) {
  return whole(steps_of(op, in, out));
}

int64_t bytes_to_load(const fb::OpUnion& op, const Types& in, const Types& out) {
  double bytes = 0;
  if (const auto* pool = op.AsPool()) {
    for (const int64_t size : pool->output) bytes += 48 * real(size);
  } else if (const auto* conv = op.AsConv()) {
    // Weights are packed in whole blocks of channels, and groups need not line up with those.
    const Shape& weights = in[1].shape;
    const bool depthwise = weights[1] == 1 && weights[0] == conv->groups;
    const int64_t depth =
        round_up(weights[1], 4) + (conv->groups == 1 || depthwise ? 0 : 2 * kLanes);
    bytes =
        4 * real(round_up(weights[0], kLanes) + kLanes) * real(depth) * real(weights.count(2, 4)) +
        32 * real(out[0].shape[3]);
  }
  return whole(bytes);
}

}  // namespace knap::ir
