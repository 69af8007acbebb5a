// The largest or smallest values along an axis.
#include <bit>
#include <cmath>

#include "runtime/ops/strided.h"

namespace knap {
namespace {

// An integer in the same order as the float, with NaN above everything.
int64_t order_of(float value) {
  if (std::isnan(value)) return INT32_MAX;
  const int64_t magnitude = std::bit_cast<int32_t>(std::abs(value));
  return value < 0 ? -magnitude : magnitude;
}

class TopK : public Kernel {
 public:
  static Types infer(const fb::TopKT& op, const Types& in) {
    require_inputs(in, 1);
    require_type(in[0], {Type::F32, Type::I64});
    require_axis(in[0], op.axis);
    Shape shape = in[0].shape;
    require(op.count >= 0 && op.count <= shape[op.axis], "it asks for ", op.count, " of ",
            shape[op.axis], " values");
    shape[op.axis] = op.count;
    return {{in[0].type, shape}, {Type::I64, shape}};
  }

  TopK(const fb::TopKT& op, const Setup& setup)
      : op_(op),
        size_(setup.in[0].shape[op.axis]),
        step_(setup.in[0].shape.count(op.axis + 1, setup.in[0].shape.rank())) {}

  int64_t scratch_bytes() const override { return size_ * int64_t{sizeof(Entry)}; }

  void run(const Call& call) const override {
    for_ranges(call.pool, call.in[0].shape.count() / size_, 8 * size_,
               [&](int64_t first, int64_t end, int worker) {
                 for (int64_t line = first; line < end; ++line)
                   run_line(call, line, reinterpret_cast<Entry*>(call.scratch(worker)));
               });
  }

 private:
  using Entry = std::pair<int64_t, int64_t>;  // order and position

  void run_line(const Call& call, int64_t line, Entry* entries) const {
    const View& in = call.in[0];
    const bool floats = in.type == Type::F32;
    const int64_t start = line / step_ * size_ * step_ + line % step_;
    for (int64_t i = 0; i < size_; ++i) {
      const int64_t at = start + i * step_;
      const int64_t order = floats ? order_of(in.as<float>()[at]) : in.as<int64_t>()[at];
      entries[i] = {op_.largest ? ~order : order, i};
    }
    std::partial_sort(entries, entries + op_.count, entries + size_);
    for (int64_t i = 0; i < op_.count; ++i) {
      const int64_t from = start + entries[i].second * step_;
      const int64_t to = (line / step_ * op_.count + i) * step_ + line % step_;
      if (floats) {
        call.out[0].as<float>()[to] = in.as<float>()[from];
      } else {
        call.out[0].as<int64_t>()[to] = in.as<int64_t>()[from];
      }
      call.out[1].as<int64_t>()[to] = entries[i].second;
    }
  }

  const fb::TopKT& op_;
  int64_t size_;
  int64_t step_;
};

}  // namespace

extern const OpDef kTopKOp = define_op<fb::TopKT, TopK>(kDenseOnly);

}  // namespace knap
