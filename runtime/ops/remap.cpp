// Nearest resizing and padding: each axis picks its input positions from a table.
#include <cstring>

#include "runtime/ops/strided.h"

namespace knap {
namespace {

class Remap : public Kernel {
 public:
  static Types infer(const fb::RemapT& op, const Types& in) {
    require_inputs(in, 1);
    TensorType out = in[0];
    require(std::ssize(op.axes) == out.shape.rank() && !op.axes.empty(),
            "its tables do not fit shape ", out.shape);
    for (int axis = 0; axis < out.shape.rank(); ++axis) {
      const std::vector<int32_t>& source = op.axes[axis]->source;
      if (source.empty()) continue;
      const auto [lowest, highest] = std::ranges::minmax(source);
      require(lowest >= -1 && highest < out.shape[axis], "its tables do not fit shape ",
              in[0].shape);
      out.shape[axis] = std::ssize(source);
    }
    return {out};
  }

  static bool takes_blocks(const fb::RemapT& op, const Types& /*in*/) {
    return op.axes[1]->source.empty();
  }

  Remap(const fb::RemapT& op, const Setup& setup) : op_(op) {
    for (int axis = 0; axis < std::ssize(op.axes); ++axis) {
      if (!op.axes[axis]->source.empty()) last_ = axis;
    }
    const Shape stored = setup.out[0].stored_shape();
    cell_ = stored.count(last_ + 1, stored.rank());
  }

  void run(const Call& call) const override {
    const View in = call.in[0].stored();
    const Shape shape = call.out[0].stored_shape();
    const int64_t cell_bytes = cell_ * element_bytes(in.type);
    const int64_t row_bytes = shape[last_] * cell_bytes;
    const Shape in_strides = dense_strides(in.shape.part(0, last_ + 1));
    for_ranges(call.pool, shape.count(0, last_), row_bytes / 4,
               [&](int64_t first, int64_t end, int) {
                 for (int64_t row = first; row < end; ++row) {
                   int64_t cell = 0;
                   bool inside = true;
                   int64_t rest = row;
                   for (int axis = last_ - 1; axis >= 0; rest /= shape[axis--]) {
                     const int64_t index = source(axis, rest % shape[axis]);
                     inside &= index >= 0;
                     cell += index * in_strides[axis];
                   }
                   std::byte* out = call.out[0].data + row * row_bytes;
                   inside ? copy_row(in.data + cell * cell_bytes, out, shape[last_], in.type)
                          : fill(out, row_bytes, in.type);
                 }
               });
  }

 private:
  int64_t source(int axis, int64_t index) const {
    const std::vector<int32_t>& table = op_.axes[axis]->source;
    return table.empty() ? index : table[index];
  }

  void fill(std::byte* out, int64_t bytes, Type type) const {
    with_word(element_bytes(type), [&]<class Word>(Word) {
      std::fill_n(reinterpret_cast<Word*>(out), bytes / sizeof(Word), static_cast<Word>(op_.fill));
    });
  }

  void copy_row(const std::byte* in, std::byte* out, int64_t cells, Type type) const {
    const int64_t cell_bytes = cell_ * element_bytes(type);
    const int32_t* table = op_.axes[last_]->source.data();
    if (op_.axes[last_]->source.empty())
      return static_cast<void>(std::memmove(out, in, cells * cell_bytes));
    const auto copy_cells = [&](auto bytes) {
      for (int64_t i = 0; i < cells; ++i) {
        table[i] < 0
            ? fill(out + i * bytes, bytes, type)
            : static_cast<void>(std::memmove(out + i * bytes, in + table[i] * bytes, bytes));
      }
    };
    with_fixed_size(cell_bytes, copy_cells);
  }

  const fb::RemapT& op_;
  int last_ = 0;  // the innermost axis that changes; a cell is all that lies inside it
  int64_t cell_;  // its elements
};

}  // namespace

extern const OpDef kRemapOp = define_op<fb::RemapT, Remap>(kBlocked);

}  // namespace knap
