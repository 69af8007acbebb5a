// Reading and writing by indices that are data.
#include <cmath>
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

struct CheckIndex {
  static Types infer(const fb::CheckIndexT& op, const Types& in) {
    require_inputs(in, 1);
    require_type(in[0], {Type::I64});
    require(!op.sizes.empty(), "it has no sizes");
    for (const int64_t size : op.sizes) require(size >= 0, "it has a negative size");
    return in;
  }

  static void run(const fb::CheckIndexT& op, const Call& call) {
    const int64_t count = call.in[0].shape.count();
    for (int64_t i = 0; i < count; ++i) {
      const int64_t index = call.in[0].as<int64_t>()[i];
      const int64_t size = op.sizes[i % op.sizes.size()];
      if (!op.message.empty() && (index < -size || index >= size))
        fail(KNAP_ERROR_INPUT, op.message);
      call.out[0].as<int64_t>()[i] = checked_index(index, size);
    }
  }
};

template <class T>
void merge_row(fb::ScatterKind kind, const std::byte* from, std::byte* to, int64_t count) {
  // Integers wrap.
  using Number = std::conditional_t<std::is_same_v<T, float>, float, uint64_t>;
  for (int64_t i = 0; i < count; ++i) {
    const T update = reinterpret_cast<const T*>(from)[i];
    T& value = reinterpret_cast<T*>(to)[i];
    if (kind == fb::ScatterKind::Add) {
      value = static_cast<T>(static_cast<Number>(value) + static_cast<Number>(update));
    } else if (kind == fb::ScatterKind::Mul) {
      value = static_cast<T>(static_cast<Number>(value) * static_cast<Number>(update));
    } else if (std::isnan(update) ||
               (kind == fb::ScatterKind::Max ? update > value : update < value)) {
      value = update;
    }
  }
}

struct Scatter {
  static Types infer(const fb::ScatterT& op, const Types& in) {
    require_inputs(in, 3);
    require(op.kind <= fb::ScatterKind::MAX, "its function is unknown");
    if (op.kind != fb::ScatterKind::Replace) require_type(in[0], {Type::F32, Type::I64});
    require_type(in[1], {Type::I64});
    require(in[0].shape.rank() == 2 && in[1].shape.rank() == 1 &&
                in[2] == TensorType{in[0].type, {in[1].shape[0], in[0].shape[1]}},
            "its updates ", in[2], " do not fit its data ", in[0], " and indices ", in[1]);
    return {in[0]};
  }

  static void run(const fb::ScatterT& op, const Call& call) {
    const View& out = call.out[0];
    const int64_t row_bytes = out.shape[1] * element_bytes(out.type);
    const auto merge = out.type == Type::F32 ? merge_row<float> : merge_row<int64_t>;
    std::memmove(out.data, call.in[0].data, out.bytes());
    for (int64_t i = 0; i < call.in[1].shape[0]; ++i) {
      const std::byte* from = call.in[2].data + i * row_bytes;
      std::byte* to =
          out.data + checked_index(call.in[1].as<int64_t>()[i], out.shape[0]) * row_bytes;
      if (op.kind == fb::ScatterKind::Replace) {
        std::memmove(to, from, row_bytes);
      } else {
        merge(op.kind, from, to, out.shape[1]);
      }
    }
  }
};

}  // namespace

extern const OpDef kGatherOp = define_op<fb::GatherT, Gather>(kDenseOnly);
extern const OpDef kCheckIndexOp = define_op<fb::CheckIndexT, CheckIndex>(kDenseOnly);
extern const OpDef kScatterOp = define_op<fb::ScatterT, Scatter>(kDenseOnly);

}  // namespace knap
