#include "runtime/ops/strided.h"

#include <cstring>

#include "runtime/core/half.h"

namespace knap {
namespace {

constexpr int64_t kRunElements = 1024;
constexpr int64_t kRangeCost = 16384;
constexpr int kMaxInputs = 3;

struct alignas(64) RunBuffer {
  std::array<std::byte, kRunElements * sizeof(uint64_t)> bytes;
};

template <class Word>
void copy_row(const Word* from, int64_t from_step, Word* to, int64_t to_step, int64_t count) {
  constexpr int64_t kPiece = 16 / sizeof(Word);
  if (from_step == 1 && to_step == 1 && count >= kPiece) {
    if (count > 8 * kPiece) return static_cast<void>(std::memmove(to, from, count * sizeof(Word)));
    // Short rows are common, and a library call would cost more than the copy.
    for (int64_t i = 0; i < count; i += kPiece) {
      const int64_t at = std::min(i, count - kPiece);
      std::memmove(to + at, from + at, 16);
    }
  } else if (from_step == 0 && to_step == 1) {
    std::fill_n(to, count, *from);
  } else {
    for (int64_t i = 0; i < count; ++i) to[i * to_step] = from[i * from_step];
  }
}

template <class Word>
void copy_rows(const Word* from, int64_t from_step, int64_t from_row_step, Word* to,
               int64_t to_step, int64_t to_row_step, int64_t width, int64_t rows) {
  const auto each_row = [&](auto copy) {
    for (; rows > 0; --rows, from += from_row_step, to += to_row_step) copy();
  };
  // A detector's pairs of coordinates, and a channel block's lanes.
  const auto fixed = [&](auto words) {
    each_row([&] { std::memmove(to, from, words * sizeof(Word)); });
  };
  if (from_step == 1 && to_step == 1 && width == 2)
    return fixed(std::integral_constant<size_t, 2>());
  if (from_step == 1 && to_step == 1 && width == kLanes)
    return fixed(std::integral_constant<size_t, kLanes>());
  each_row([&] { copy_row(from, from_step, to, to_step, width); });
}

// A plain view with the axes that continue each other merged.
class Walker {
 public:
  Walker() = default;
  explicit Walker(const View& view) : data_(view.data), bytes_(element_bytes(view.type)) {
    for (int axis = 0; axis < view.shape.rank(); ++axis) {
      if (view.shape[axis] == 1) continue;
      if (dims_.rank() > 0 && strides_.back() == view.strides[axis] * view.shape[axis]) {
        dims_[dims_.rank() - 1] *= view.shape[axis];
        strides_[dims_.rank() - 1] = view.strides[axis];
      } else {
        dims_.push_back(view.shape[axis]);
        strides_.push_back(view.strides[axis]);
      }
    }
    if (dims_.rank() > 0) return;
    dims_.push_back(1);
    strides_.push_back(1);
  }

  bool is_dense() const { return dims_.rank() == 1 && strides_[0] == 1; }
  bool is_one_value() const { return dims_.rank() == 1 && strides_[0] == 0; }
  std::byte* dense_at(int64_t element) const { return data_ + element * bytes_; }

  // Elements first..first+count in row-major order, to or from a dense run.
  void gather(int64_t first, int64_t count, void* run) const { transfer<true>(first, count, run); }
  void scatter(int64_t first, int64_t count, void* run) const {
    transfer<false>(first, count, run);
  }

 private:
  template <bool Gather>
  void transfer(int64_t first, int64_t count, void* run) const {
    with_word(bytes_,
              [&]<class Word>(Word) { rows<Gather>(first, count, static_cast<Word*>(run)); });
  }

  template <bool Gather, class Word>
  void rows(int64_t first, int64_t count, Word* run) const {
    const int last = dims_.rank() - 1;
    const int64_t width = dims_[last];
    const int64_t step = strides_[last];
    std::array<int64_t, kMaxRank> index{};
    int64_t column = first % width;
    int64_t row = 0;
    int64_t rest = first / width;
    for (int axis = last - 1; axis >= 0; --axis) {
      index[axis] = rest % dims_[axis];
      rest /= dims_[axis];
      row += index[axis] * strides_[axis];
    }
    Word* const data = reinterpret_cast<Word*>(data_);
    const int64_t row_step = last > 0 ? strides_[last - 1] : 0;
    while (count > 0) {
      // As many whole rows at once as lie along the next axis.
      const int64_t taken = std::min(count, width - column);
      const int64_t rows = taken == width && last > 0
                               ? std::min(count / width, dims_[last - 1] - index[last - 1])
                               : 1;
      Word* const at = data + row + column * step;
      Gather ? copy_rows(at, step, row_step, run, 1, taken, taken, rows)
             : copy_rows(run, 1, taken, at, step, row_step, taken, rows);
      run += taken * rows;
      count -= taken * rows;
      column = 0;
      int64_t advance = rows;
      for (int axis = last - 1; axis >= 0; --axis, advance = 1) {
        row += advance * strides_[axis];
        if ((index[axis] += advance) < dims_[axis]) break;
        row -= strides_[axis] * dims_[axis];
        index[axis] = 0;
      }
    }
  }

  Shape dims_;
  Shape strides_;
  std::byte* data_ = nullptr;
  int bytes_ = 0;
};

// Long contiguous rows are worked on where they lie, with no copy.
bool map_rows(const Call& call, const View& out, std::span<const View> in, ElementRun body) {
  constexpr int64_t kLongRow = 48;
  const int last = out.shape.rank() - 1;
  if (last < 1 || out.shape[last] < kLongRow) return false;
  const auto contiguous = [&](const View& view) { return view.strides[last] == 1; };
  if (!contiguous(out) || !std::ranges::all_of(in, contiguous)) return false;
  const int64_t height = out.shape[last - 1];
  for_ranges(call.pool, out.shape.count(0, last), out.shape[last],
             [&](int64_t row, int64_t end, int) {
               while (row < end) {
                 const auto start = [&](const View& view) {
                   int64_t offset = 0;
                   int64_t rest = row;
                   for (int axis = last - 1; axis >= 0; rest /= out.shape[axis--])
                     offset += rest % out.shape[axis] * view.strides[axis];
                   return std::pair(view.data + offset * element_bytes(view.type),
                                    view.strides[last - 1] * element_bytes(view.type));
                 };
                 std::array<const void*, kMaxInputs> runs{};
                 std::array<int64_t, kMaxInputs> steps{};
                 for (size_t i = 0; i < in.size(); ++i) std::tie(runs[i], steps[i]) = start(in[i]);
                 auto [result, result_step] = start(out);
                 for (const int64_t stop = std::min(end, (row / height + 1) * height); row < stop;
                      ++row, result += result_step) {
                   body(runs.data(), result, out.shape[last]);
                   for (size_t i = 0; i < in.size(); ++i)
                     runs[i] = static_cast<const std::byte*>(runs[i]) + steps[i];
                 }
               }
             });
  return true;
}

void for_runs(ThreadPool& pool, int64_t count, FunctionRef<void(int64_t, int64_t)> body) {
  for_ranges(pool, ceil_div(count, kRunElements), kRunElements,
             [&](int64_t first, int64_t end, int) {
               body(first * kRunElements, std::min(end * kRunElements, count));
             });
}

}  // namespace

void for_ranges(ThreadPool& pool, int64_t count, int64_t item_cost,
                FunctionRef<void(int64_t, int64_t, int)> body) {
  const int64_t size = ceil_div(kRangeCost, std::max<int64_t>(item_cost, 1));
  pool.run(ceil_div(count, size), [&](int64_t range, int worker) {
    body(range * size, std::min((range + 1) * size, count), worker);
  });
}

namespace {

TensorType broadcast_type(Type type, const Types& in) {
  TensorType out{type, in[0].shape, in[0].lanes};
  for (const TensorType& input : in) {
    out.shape = broadcast(out.shape, input.shape);
    out.lanes = std::max(out.lanes, input.lanes);
  }
  return out;
}

}  // namespace

bool layouts_agree(const Types& in) {
  const TensorType out = broadcast_type(in[0].type, in);
  // One number is the same in any layout, but a lone channel does not stretch over lanes.
  return std::ranges::all_of(in, [&](const TensorType& input) {
    return input.lanes == 0 ? out.lanes == 0 || input.shape.count() == 1
                            : input.lanes == out.lanes && out.shape.rank() == 4 &&
                                  input.shape[1] == out.shape[1];
  });
}

TensorType elementwise_type(Type type, const Types& in) {
  require(layouts_agree(in), "its inputs differ in layout");
  return broadcast_type(type, in);
}

View broadcast_view(const View& in, const Shape& shape) {
  View out{{in.type, shape, 0}, Shape::filled(shape.rank(), 0), in.data};
  for (int axis = 0; axis < in.shape.rank(); ++axis) {
    if (in.shape[axis] != 1) out.strides[axis + shape.rank() - in.shape.rank()] = in.strides[axis];
  }
  return out;
}

void map_elements(const Call& call, ElementRun body) {
  const View stored = call.out[0].stored();
  const Walker out(stored);
  std::array<View, kMaxInputs> views;
  std::array<Walker, kMaxInputs> in;
  bool all_dense = out.is_dense();
  for (size_t i = 0; i < call.in.size(); ++i) {
    views[i] = broadcast_view(call.in[i].stored(), stored.shape);
    in[i] = Walker(views[i]);
    all_dense &= in[i].is_dense();
  }
  if (!all_dense && map_rows(call, stored, std::span(views).first(call.in.size()), body)) return;
  for_runs(call.pool, stored.shape.count(), [&](int64_t first, int64_t end) {
    std::array<RunBuffer, kMaxInputs + 1> buffers;
    for (int64_t at = first; at < end; at += kRunElements) {
      const int64_t count = std::min(kRunElements, end - at);
      std::array<const void*, kMaxInputs> runs{};
      for (size_t i = 0; i < call.in.size(); ++i) {
        runs[i] = in[i].is_dense() ? in[i].dense_at(at) : buffers[i].bytes.data();
        const bool ready = in[i].is_dense() || (in[i].is_one_value() && at > first);
        if (!ready) in[i].gather(at, count, buffers[i].bytes.data());
      }
      void* result = out.is_dense() ? out.dense_at(at) : buffers.back().bytes.data();
      body(runs.data(), result, count);
      if (!out.is_dense()) out.scatter(at, count, result);
    }
  });
}

void map_floats(const Call& call, ElementRun body) {
  if (call.in[0].type == Type::F32) return map_elements(call, body);
  map_elements(call, [&](const void* const* in, void* out, int64_t count) {
    constexpr int64_t kPiece = 256, kGroup = kernels::kHalfBlock;
    std::array<std::array<float, kPiece>, 3> wide;
    const std::array<const void*, 2> operands{wide[0].data(), wide[1].data()};
    for (int64_t at = 0; at < count; at += kPiece) {
      const int64_t taken = std::min(kPiece, count - at), groups = taken / kGroup;
      for (size_t operand = 0; operand < call.in.size(); ++operand) {
        const uint16_t* halves = static_cast<const uint16_t*>(in[operand]) + at;
        call.kernels.widen_halves(halves, wide[operand].data(), kGroup, groups);
        for (int64_t i = groups * kGroup; i < taken; ++i)
          wide[operand][i] = half_to_float(halves[i]);
      }
      body(operands.data(), wide[2].data(), taken);
      uint16_t* results = static_cast<uint16_t*>(out) + at;
      call.kernels.narrow_to_halves(wide[2].data(), kGroup, results, groups);
      for (int64_t i = groups * kGroup; i < taken; ++i) results[i] = float_to_half(wide[2][i]);
    }
  });
}

void copy_view(const View& from, const View& to, ThreadPool& pool) {
  const Walker source(from.stored());
  const Walker target(to.stored());
  for_runs(pool, to.stored_shape().count(), [&](int64_t first, int64_t end) {
    if (target.is_dense()) return source.gather(first, end - first, target.dense_at(first));
    if (source.is_dense()) return target.scatter(first, end - first, source.dense_at(first));
    RunBuffer buffer;
    for (int64_t at = first; at < end; at += kRunElements) {
      const int64_t count = std::min(kRunElements, end - at);
      source.gather(at, count, buffer.bytes.data());
      target.scatter(at, count, buffer.bytes.data());
    }
  });
}

}  // namespace knap
