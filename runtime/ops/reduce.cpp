// Sums, products and extremes along one axis, and their running forms.
#include <cmath>
#include <limits>

#include "runtime/ops/strided.h"

namespace knap {
namespace {

using Kind = fb::ReduceKind;

// Integers wrap, so they add up as unsigned ones.
template <class T>
using Total = std::conditional_t<std::is_same_v<T, float>, double, uint64_t>;

// The lines along an axis: `size` elements each, `step` apart.
struct Lines {
  Lines(const Shape& shape, int axis)
      : size(shape[axis]), step(shape.count(axis + 1, shape.rank())) {}
  int64_t start(int64_t line) const { return line / step * size * step + line % step; }

  int64_t size;
  int64_t step;
};

// Independent partial sums, which the compiler turns into vectors.
double dense_sum(const float* in, int64_t size) {
  std::array<double, 8> parts{};
  int64_t at = 0;
  for (; at + 8 <= size; at += 8) {
    for (int i = 0; i < 8; ++i) parts[i] += in[at + i];
  }
  double sum = 0;
  for (; at < size; ++at) sum += in[at];
  for (const double part : parts) sum += part;
  return sum;
}

// Neighbouring lines go together, so that memory is read in order.
template <class T>
void total_lines(bool product, const T* in, const Lines& lines, T* out, int64_t count) {
  if constexpr (std::is_same_v<T, float>) {
    if (lines.step == 1 && !product) {
      *out = static_cast<float>(dense_sum(in, lines.size));
      return;
    }
  }
  std::array<Total<T>, 64> totals;
  for (int64_t first = 0; first < count; first += std::ssize(totals)) {
    const int64_t taken = std::min<int64_t>(totals.size(), count - first);
    std::fill_n(totals.begin(), taken, product ? 1 : 0);
    for (int64_t at = 0; at < lines.size; ++at) {
      const T* row = in + at * lines.step + first;
      for (int64_t i = 0; i < taken; ++i) {
        const auto value = static_cast<Total<T>>(row[i]);
        totals[i] = product ? totals[i] * value : totals[i] + value;
      }
    }
    for (int64_t i = 0; i < taken; ++i) out[first + i] = static_cast<T>(totals[i]);
  }
}

// The extreme of a line and its position. As in NumPy, NaN beats every number.
template <class T>
std::pair<T, int64_t> extreme(Kind kind, const T* in, const Lines& lines) {
  using Limits = std::numeric_limits<T>;
  const bool largest = kind == Kind::Max || kind == Kind::ArgMax || kind == Kind::LastArgMax;
  const bool last = kind >= Kind::LastArgMax;
  T best = largest ? Limits::lowest() : Limits::max();
  if constexpr (Limits::has_infinity) best = largest ? -Limits::infinity() : Limits::infinity();
  int64_t position = 0;
  for (int64_t at = 0; at < lines.size; ++at) {
    const T value = in[at * lines.step];
    if (largest ? value < best : value > best) continue;
    if (std::isnan(value)) return {value, at};
    if (value == best && !last) continue;
    best = value;
    position = at;
  }
  return {best, position};
}

struct Reduce {
  static Types infer(const fb::ReduceT& op, const Types& in) {
    require_inputs(in, 1);
    require_type(in[0], {Type::F32, Type::I64});
    require_axis(in[0], op.axis);
    require(op.kind <= Kind::MAX, "its function is unknown");
    Shape shape = in[0].shape;
    require(op.kind < Kind::ArgMax || shape[op.axis] > 0, "its axis is empty");
    shape[op.axis] = 1;
    return {{op.kind < Kind::ArgMax ? in[0].type : Type::I64, shape}};
  }

  template <class T>
  static void run_lines(const fb::ReduceT& op, const Call& call, int64_t first, int64_t end) {
    const Lines lines(call.in[0].shape, op.axis);
    for (int64_t line = first, count = 1; line < end; line += count) {
      const T* in = call.in[0].as<T>() + (lines.size == 0 ? 0 : lines.start(line));
      if (op.kind <= Kind::Product) {
        count = std::min(end - line, lines.step - line % lines.step);
        total_lines(op.kind == Kind::Product, in, lines, call.out[0].as<T>() + line, count);
      } else if (const auto [best, position] = extreme(op.kind, in, lines); op.kind <= Kind::Min) {
        call.out[0].as<T>()[line] = best;
      } else {
        call.out[0].as<int64_t>()[line] = position;
      }
    }
  }

  static void run(const fb::ReduceT& op, const Call& call) {
    const auto body = call.in[0].type == Type::F32 ? run_lines<float> : run_lines<int64_t>;
    for_ranges(call.pool, call.out[0].shape.count(), 1 + call.in[0].shape[op.axis],
               [&](int64_t first, int64_t end, int) { body(op, call, first, end); });
  }
};

struct Accumulate {
  static Types infer(const fb::AccumulateT& op, const Types& in) {
    require_inputs(in, 1);
    require_type(in[0], {Type::F32, Type::I64});
    require_axis(in[0], op.axis);
    return in;
  }

  template <class T>
  static void run_line(const fb::AccumulateT& op, const Call& call, const Lines& lines,
                       int64_t line) {
    Total<T> total = op.product ? 1 : 0;
    const int64_t start = lines.start(line);
    for (int64_t i = 0; i < lines.size; ++i) {
      const int64_t at = start + (op.reverse ? lines.size - 1 - i : i) * lines.step;
      const auto value = static_cast<Total<T>>(call.in[0].as<T>()[at]);
      const Total<T> next = op.product ? total * value : total + value;
      call.out[0].as<T>()[at] = static_cast<T>(op.exclusive ? total : next);
      total = next;
    }
  }

  static void run(const fb::AccumulateT& op, const Call& call) {
    const Lines lines(call.in[0].shape, op.axis);
    const auto body = call.in[0].type == Type::F32 ? run_line<float> : run_line<int64_t>;
    for_ranges(call.pool, call.in[0].shape.count() / lines.size, 2 * lines.size,
               [&](int64_t first, int64_t end, int) {
                 for (int64_t line = first; line < end; ++line) body(op, call, lines, line);
               });
  }
};

struct Normalize {
  static Types infer(const fb::NormalizeT& /*op*/, const Types& in) {
    if (in.size() != 3) require_inputs(in, 1);
    require_type(in[0], {Type::F32});
    require_axis(in[0], 0);
    for (size_t i = 1; i < in.size(); ++i) {
      require(in[i] == TensorType{Type::F32, {in[0].shape.back()}}, "its gain or offset ", in[i],
              " does not fit ", in[0]);
    }
    return {in[0]};
  }

  static void run(const fb::NormalizeT& op, const Call& call) {
    const int64_t size = call.in[0].shape.back();
    const bool scales = call.in.size() == 3;
    const kernels::Normalization how{op.epsilon, op.center,
                                     scales ? call.in[1].as<float>() : nullptr,
                                     scales ? call.in[2].as<float>() : nullptr};
    for_ranges(call.pool, call.in[0].shape.count() / size, 3 * size,
               [&](int64_t first, int64_t end, int) {
                 for (int64_t at = first * size; at < end * size; at += size) {
                   call.kernels.normalize(how, call.in[0].as<float>() + at,
                                          call.out[0].as<float>() + at, size);
                 }
               });
  }
};

}  // namespace

extern const OpDef kReduceOp = define_op<fb::ReduceT, Reduce>(kDenseOnly);
extern const OpDef kAccumulateOp = define_op<fb::AccumulateT, Accumulate>(kDenseOnly);
extern const OpDef kNormalizeOp = define_op<fb::NormalizeT, Normalize>(kDenseOnly);

}  // namespace knap
