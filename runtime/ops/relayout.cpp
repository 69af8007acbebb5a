// Between the plain and the blocked layout. The plain side may have any strides, NHWC's included.
#include <cstring>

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

struct Relayout {
  static Types infer(const fb::RelayoutT& op, const Types& in) {
    require_inputs(in, 1);
    require((op.lanes == 0) != (in[0].lanes == 0), "exactly one side must be blocked");
    return {{in[0].type, in[0].shape, op.lanes}};
  }

  static void run(const fb::RelayoutT& op, const Call& call) {
    if (op.lanes == kPlanar) return copy_view(call.in[0], call.out[0], call.pool);
    with_word(element_bytes(call.in[0].type), [&]<class Word>(Word) {
      op.lanes != 0 ? move_rows<Word, true>(call.out[0], call.in[0], call.pool)
                    : move_rows<Word, false>(call.in[0], call.out[0], call.pool);
    });
  }
};

}  // namespace

extern const OpDef kRelayoutOp = define_op<fb::RelayoutT, Relayout>(kStrided | kBlocked);

}  // namespace knap
