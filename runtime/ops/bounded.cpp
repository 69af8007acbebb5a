// Where a result whose size depends on the data begins and ends. See docs/bounded-results.md.
#include <cstring>

#include "runtime/ops/op.h"

namespace knap {
namespace {

struct FindTrue {
  static Types infer(const fb::FindTrueT&, const Types& in) {
    require_inputs(in, 1);
    require_type(in[0], {Type::Bool});
    return {{Type::I64, {in[0].shape.count()}}, {Type::I64, {}}};
  }

  static void run(const fb::FindTrueT&, const Call& call) {
    const int64_t size = call.out[0].shape[0];
    auto* out = call.out[0].as<int64_t>();
    int64_t count = 0;
    for (int64_t i = 0; i < size; ++i) {
      if (call.in[0].as<uint8_t>()[i] != 0) out[count++] = i;
    }
    std::fill(out + count, out + size, 0);
    *call.out[1].as<int64_t>() = count;
  }
};

struct Trim {
  static Types infer(const fb::TrimT&, const Types& in) {
    require_inputs(in, 2);
    require(in[0].shape.rank() > 0 && in[1] == TensorType{Type::I64, {in[0].shape.rank()}},
            "its sizes do not fit shape ", in[0].shape);
    return {in[0]};
  }

  static void run(const fb::TrimT&, const Call& call) {
    const View& in = call.in[0];
    Shape real = in.shape;
    int last = 0;  // inside this axis nothing is cut
    for (int axis = 0; axis < real.rank(); ++axis) {
      real[axis] = call.in[1].as<int64_t>()[axis];
      if (real[axis] < 0 || real[axis] > in.shape[axis])
        fail(KNAP_ERROR_INPUT, "size ", real[axis], " is outside the bound of ", in.shape[axis]);
      if (real[axis] < in.shape[axis]) last = axis;
    }
    const Shape strides = dense_strides(in.shape);
    const int bytes = element_bytes(in.type);
    const int64_t row_bytes = real.count(last, real.rank()) * bytes;
    const int64_t rows = real.count(0, last);
    for (int64_t row = 0; row < rows; ++row) {
      int64_t offset = 0;
      int64_t rest = row;
      for (int axis = last - 1; axis >= 0; rest /= real[axis--])
        offset += rest % real[axis] * strides[axis];
      std::memmove(call.out[0].data + row * row_bytes, in.data + offset * bytes, row_bytes);
    }
    std::memset(call.out[0].data + rows * row_bytes, 0, in.bytes() - rows * row_bytes);
  }
};

}  // namespace

extern const OpDef kFindTrueOp = define_op<fb::FindTrueT, FindTrue>(kDenseOnly);
extern const OpDef kTrimOp = define_op<fb::TrimT, Trim>(kDenseOnly);

}  // namespace knap
