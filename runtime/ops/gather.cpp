// Reading by indices that are data.
#include <cstring>

#include "runtime/ops/strided.h"

namespace knap {
namespace {

// Negative indices count from the end.
int64_t checked_index(int64_t index, int64_t size) {
  if (index < -size || index >= size) {
    fail(KNAP_ERROR_INPUT, "index ", index, " is outside a dimension of size ", size);
  }
  return index < 0 ? index + size : index;
}

struct Gather {
  static Types infer(const fb::GatherT& op, const Types& in) {
    require_inputs(in, 2);
    require_axis(in[0], op.axis);
    require_type(in[1], {Type::I64});
    Shape shape = in[0].shape.part(0, op.axis);
    shape.append(in[1].shape);
    shape.append(in[0].shape.part(op.axis + 1, in[0].shape.rank()));
    return {{in[0].type, shape}};
  }

  static void run(const fb::GatherT& op, const Call& call) {
    const View& data = call.in[0];
    const int64_t size = data.shape[op.axis];
    const int64_t row_bytes =
        data.shape.count(op.axis + 1, data.shape.rank()) * element_bytes(data.type);
    const int64_t picks = call.in[1].shape.count();
    for_ranges(call.pool, data.shape.count(0, op.axis) * picks, 8 + row_bytes / 4,
               [&](int64_t first, int64_t end, int) {
                 for (int64_t row = first; row < end; ++row) {
                   const int64_t index = checked_index(call.in[1].as<int64_t>()[row % picks], size);
                   std::memmove(call.out[0].data + row * row_bytes,
                                data.data + (row / picks * size + index) * row_bytes, row_bytes);
                 }
               });
  }
};

}  // namespace

extern const OpDef kGatherOp = define_op<fb::GatherT, Gather>(kDenseOnly);

}  // namespace knap
