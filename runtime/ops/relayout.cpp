// Between the plain and the blocked layout. The plain side may have any strides, NHWC's included.
#include <cstring>

#include "runtime/ops/half_blocks.h"
#include "runtime/ops/peaks.h"
#include "runtime/ops/strided.h"

namespace knap {
namespace {

// One row of one block.
template <class Word, bool ToBlocked>
void move_row(Word* blocked, int lanes, Word* plain, const View& layout, int64_t channels) {
  const int64_t width = layout.shape[3];
  const int64_t channel_step = layout.strides[1];
  const int64_t pixel_step = layout.strides[3];
  const auto move = [](Word* in_block, Word* in_plain, size_t count) {
    std::memmove(ToBlocked ? in_block : in_plain, ToBlocked ? in_plain : in_block,
                 count * sizeof(Word));
  };
  if (ToBlocked && channels < lanes) std::memset(blocked, 0, width * lanes * sizeof(Word));
  if (channel_step == 1 && channels == kLanes) {
    for (int64_t x = 0; x < width; ++x) move(blocked + x * kLanes, plain + x * pixel_step, kLanes);
  } else if (channel_step == 1) {
    for (int64_t x = 0; x < width; ++x) move(blocked + x * lanes, plain + x * pixel_step, channels);
  } else {
    for (int64_t c = 0; c < channels; ++c) {
      for (int64_t x = 0; x < width; ++x)
        move(blocked + x * lanes + c, plain + c * channel_step + x * pixel_step, 1);
    }
  }
}

template <class Word, bool ToBlocked>
void move_rows(const View& blocked, const View& plain, ThreadPool& pool) {
  const Shape& shape = plain.shape;
  for_ranges(pool, shape[0] * shape[2], shape[1] * shape[3], [&](int64_t first, int64_t end, int) {
    for (int64_t row = first; row < end; ++row) {
      const auto start = [&](const View& view, int64_t second_index) {
        return view.as<Word>() + row / shape[2] * view.strides[0] + second_index * view.strides[1] +
               row % shape[2] * view.strides[2];
      };
      for (int64_t c = 0; c < shape[1]; c += blocked.lanes) {
        move_row<Word, ToBlocked>(start(blocked, c / blocked.lanes), blocked.lanes, start(plain, c),
                                  plain, std::min<int64_t>(blocked.lanes, shape[1] - c));
      }
    }
  });
}

// A column of pixels, as a dense layer has, is quicker to walk as a row.
View as_row(View view) {
  if (view.shape[3] != 1) return view;
  std::swap(view.shape[2], view.shape[3]);
  std::swap(view.strides[2], view.strides[3]);
  return view;
}

// Changes the layout and the type in one pass, a piece of a row at a time.
class HalfMover {
 public:
  HalfMover(const Call& call, bool to_blocked)
      : call_(call),
        to_blocked_(to_blocked),
        blocked_(as_row(to_blocked ? call.out[0] : call.in[0])),
        plain_(as_row(to_blocked ? call.in[0] : call.out[0])),
        finds_peak_(call.findings != nullptr && blocked_.type == Type::F16) {}

  void run() const {
    const Shape& shape = plain_.shape;
    const int64_t pieces = ceil_div(shape[3], kPiece);
    for_ranges(call_.pool, shape[0] * shape[2] * pieces, shape[1] * std::min(kPiece, shape[3]),
               [&](int64_t first, int64_t end, int) {
                 for (int64_t item = first; item < end; ++item)
                   move_piece(item / pieces / shape[2], item / pieces % shape[2],
                              item % pieces * kPiece);
               });
    if (!finds_peak_) return;
    std::atomic<uint32_t>& peak = call_.findings->half_peak;
    peak = half_peak(blocked_, call_.pool);
    if (peak == 0 && to_blocked_ && !holds_only_zeros(plain_)) peak = 1;
  }

 private:
  static constexpr int64_t kPiece = 64, kWidth = kernels::kHalfBlock;

  void move_piece(int64_t image, int64_t y, int64_t x) const {
    const int64_t pixels = std::min(kPiece, plain_.shape[3] - x);
    const int64_t channel_step = plain_.strides[1], pixel_step = plain_.strides[3];
    std::array<float, kPiece * kWidth> staged;
    for (int64_t c = 0; c < plain_.shape[1]; c += kWidth) {
      const int64_t channels = std::min(kWidth, plain_.shape[1] - c);
      const int64_t first = image * blocked_.strides[0] + c / kWidth * blocked_.strides[1] +
                            (y * plain_.shape[3] + x) * kWidth;
      float* plain = plain_.as<float>() + image * plain_.strides[0] + c * channel_step +
                     y * plain_.strides[2] + x * pixel_step;
      const bool is_direct = channel_step == 1 && channels == kWidth;
      float* floats = is_direct ? plain : staged.data();
      const int64_t step = is_direct ? pixel_step : kWidth;
      if (!to_blocked_) load_pixels(call_, blocked_, first, pixels, floats, step);
      if (!is_direct) shuffle(plain, staged.data(), pixels, channels);
      if (to_blocked_) store_pixels(call_, floats, step, blocked_, first, pixels);
    }
  }

  void shuffle(float* __restrict plain, float* __restrict staged, int64_t pixels,
               int64_t channels) const {
    // The NPU multiplies the lanes past the last channel too, and zero times NaN is NaN.
    if (to_blocked_ && channels < kWidth) std::fill_n(staged, pixels * kWidth, 0.F);
    const int64_t step = plain_.strides[3];
    for (int64_t c = 0; c < channels; ++c, plain += plain_.strides[1]) {
      if (to_blocked_) {
#pragma GCC unroll 4
        for (int64_t i = 0; i < pixels; ++i) staged[i * kWidth + c] = plain[i * step];
      } else {
#pragma GCC unroll 4
        for (int64_t i = 0; i < pixels; ++i) plain[i * step] = staged[i * kWidth + c];
      }
    }
  }

  const Call& call_;
  bool to_blocked_;
  View blocked_, plain_;
  bool finds_peak_;
};

struct Relayout {
  static Types infer(const fb::RelayoutT& op, const Types& in) {
    require_inputs(in, 1);
    require((op.lanes == 0) != (in[0].lanes == 0), "exactly one side must be blocked");
    if (op.to == Type::None) return {{in[0].type, in[0].shape, op.lanes}};
    const auto [from, to] =
        op.lanes == 0 ? std::pair(Type::F16, Type::F32) : std::pair(Type::F32, Type::F16);
    require(in[0].type == from && op.to == to && op.lanes + in[0].lanes == lanes_of(Type::F16),
            "it converts only between plain FP32 and blocked FP16");
    return {{op.to, in[0].shape, op.lanes}};
  }

  static void run(const fb::RelayoutT& op, const Call& call) {
    if (op.to != Type::None) return HalfMover(call, op.lanes != 0).run();
    if (op.lanes == kPlanar) return copy_view(call.in[0], call.out[0], call.pool);
    const View in = as_row(call.in[0]), out = as_row(call.out[0]);
    with_word(element_bytes(in.type), [&]<class Word>(Word) {
      op.lanes != 0 ? move_rows<Word, true>(out, in, call.pool)
                    : move_rows<Word, false>(in, out, call.pool);
    });
  }
};

}  // namespace

extern const OpDef kRelayoutOp = define_op<fb::RelayoutT, Relayout>(kStrided | kBlocked);

}  // namespace knap
