// From the caller's pixels to the first tensor.
#include <cmath>
#include <cstring>

#include "runtime/core/half.h"
#include "runtime/ops/strided.h"
#include "runtime/ops/window.h"

namespace knap {
namespace {

constexpr int64_t kMaxChannels = 4;
constexpr int kPadding = 256;
constexpr uint64_t kSignBits = 0x8080808080808080;

uint64_t signed_word(const uint8_t* from) {
  uint64_t word = 0;
  std::memcpy(&word, from, sizeof word);
  return word ^ kSignBits;
}

void store_word(uint64_t word, int8_t* to) { std::memcpy(to, &word, sizeof word); }

// Each pixel gets `piece` bytes of both rows, which may run on into the second block of eight.
void pack_half_blocks(const uint8_t* upper, const uint8_t* lower, int64_t piece, int64_t count,
                      const View& result, int8_t* out) {
  const int64_t bits = 8 * piece, second = result.shape[1] > result.lanes ? result.strides[1] : 0;
  const uint64_t own = ~uint64_t{0} >> (64 - bits);
  for (int64_t at = 0; at < count * piece; at += piece, out += kLanes / 2) {
    const uint64_t below = signed_word(lower + at);
    store_word(below >> (64 - bits), out + second);
    store_word((signed_word(upper + at) & own) | below << 1 << (bits - 1), out);
  }
}

class Image : public Kernel {
 public:
  static Types infer(const fb::ImageT& op, const Types& in) {
    require_inputs(in, 1);
    require_type(in[0], {Type::U8});
    const Shape& shape = in[0].shape;
    require(shape.rank() == 4 && shape[3] >= 1 && shape[3] <= kMaxChannels &&
                std::ssize(op.mean) == shape[3] && std::ssize(op.deviation) == shape[3],
            "its normalisation does not fit shape ", shape);
    require((op.block == 1 || op.block == 2) &&
                (op.type == Type::F32 || (op.type == Type::I8 && op.lanes % (kLanes / 2) == 0) ||
                 (op.type == Type::F16 && op.lanes == lanes_of(op.type))),
            "its output form is unknown");
    require_window(op.pads, 4, 0, "pads");
    return {{op.type,
             {shape[0], shape[3] * op.block * op.block,
              ceil_div(shape[1] + op.pads[0] + op.pads[2], op.block),
              ceil_div(shape[2] + op.pads[1] + op.pads[3], op.block)},
             op.lanes}};
  }

  Image(const fb::ImageT& op, const Setup& /*setup*/) : op_(op) {
    for (size_t c = 0; c < op.mean.size(); ++c) {
      require(std::isfinite(op.mean[c]), "its mean is not a number");
      for (int pixel = 0; pixel < kPadding; ++pixel) {
        bytes_[c][pixel] = static_cast<int8_t>(pixel - 128);
        floats_[c][pixel] = (static_cast<float>(pixel) - op.mean[c]) / op.deviation[c];
        halves_[c][pixel] = float_to_half(floats_[c][pixel]);
      }
      bytes_[c][kPadding] =
          static_cast<int8_t>(std::nearbyint(std::clamp(op.mean[c], 0.F, 255.F)) - 128);
    }
  }

  void run(const Call& call) const override {
    const Shape& shape = call.out[0].shape;
    for_ranges(call.pool, shape[0] * shape[2], 4 * shape[3], [&](int64_t first, int64_t end, int) {
      for (int64_t row = first; row < end; ++row) {
        const int64_t image = row / shape[2];
        const int64_t y = row % shape[2];
        if (op_.type == Type::F16) clear_last_block(call.out[0], image, y);
        if (call.out[0].type == Type::F32) {
          convert<float>(call, image, y, 0, shape[3]);
        } else if (op_.type == Type::F16) {
          convert<uint16_t>(call, image, y, 0, shape[3]);
        } else {
          const auto [from, to] = pack_inside(call, image, y);
          convert<int8_t>(call, image, y, 0, from);
          convert<int8_t>(call, image, y, to, shape[3]);
        }
      }
    });
  }

 private:
  // The NPU multiplies the lanes past the last channel too, and zero times NaN is NaN.
  static void clear_last_block(const View& out, int64_t image, int64_t y) {
    const int64_t size = element_bytes(out.type);
    const int64_t first = (image + 1) * out.strides[0] - out.strides[1] + y * out.strides[2];
    std::memset(out.data + first * size, 0, out.strides[2] * size);
  }

  // The common case, a word at a time. Gives the range of columns that it did.
  std::pair<int64_t, int64_t> pack_inside(const Call& call, int64_t image, int64_t y) const {
    const Shape& shape = call.in[0].shape;
    const int64_t top = y * op_.block - op_.pads[0];
    if (op_.lanes == 0 || top < 0 || top + op_.block > shape[1]) return {0, 0};
    const int64_t piece = op_.block * shape[3];
    const int64_t row_bytes = shape[2] * shape[3];
    const int64_t from = ceil_div(op_.pads[1], op_.block);
    const int64_t skipped = (from * op_.block - op_.pads[1]) * shape[3];
    // The loads are 8 bytes wide, and must end inside the row.
    const int64_t count = std::max<int64_t>(row_bytes - skipped - 8, 0) / piece;
    if (count == 0) return {0, 0};
    const uint8_t* upper =
        call.in[0].as<uint8_t>() + (image * shape[1] + top) * row_bytes + skipped;
    const uint8_t* lower = upper + (op_.block - 1) * row_bytes;
    const View& result = call.out[0];
    auto* out = result.as<int8_t>() + image * result.strides[0] + y * result.strides[2] +
                from * result.lanes;
    const bool two_rows = op_.block > 1;
    if (result.lanes == kLanes) {
      for (int64_t at = 0; at < count * piece; at += piece, out += kLanes) {
        store_word(signed_word(upper + at), out);
        if (two_rows) store_word(signed_word(lower + at), out + piece);
      }
    } else {
      pack_half_blocks(upper, lower, piece, count, result, out);
    }
    return {from, from + count};
  }

  template <class T>
  void convert(const Call& call, int64_t image, int64_t y, int64_t from, int64_t to) const {
    const Shape& shape = call.in[0].shape;
    const View& out = call.out[0];
    const int64_t pixel_step = std::max<int64_t>(out.lanes, 1);
    const int64_t width = shape[2];
    const int64_t colors = shape[3];
    const int64_t block = op_.block;
    T* line = out.as<T>() + image * out.strides[0] + y * out.strides[2];
    int64_t lane = 0;
    for (int64_t corner = 0; corner < block * block && from < to; ++corner) {
      const int64_t row = y * block + corner / 2 - op_.pads[0];
      const int64_t left = corner % 2 - op_.pads[1];
      const bool row_inside = row >= 0 && row < shape[1];
      for (int64_t c = 0; c < colors; ++c) {
        const T* values = table<T>(c);
        const uint8_t* pixels =
            row_inside ? call.in[0].as<uint8_t>() + (image * shape[1] + row) * width * colors + c
                       : nullptr;
        const auto first_at = [&](int64_t column) {
          return std::clamp(ceil_div(std::max<int64_t>(column - left, 0), block), from, to);
        };
        const int64_t inside = row_inside ? first_at(0) : to, outside = first_at(width);
        T* result = line + lane;
        int64_t x = from;
        for (; x < inside; ++x) result[x * pixel_step] = values[kPadding];
#pragma GCC unroll 4
        for (; x < outside; ++x)
          result[x * pixel_step] = values[pixels[(x * block + left) * colors]];
        for (; x < to; ++x) result[x * pixel_step] = values[kPadding];
        if (++lane < pixel_step) continue;
        lane = 0;
        line += out.strides[1];
      }
    }
  }

  template <class T>
  const T* table(int64_t channel) const {
    if constexpr (sizeof(T) == 1) {
      return bytes_[channel].data();
    } else if constexpr (sizeof(T) == 2) {
      return halves_[channel].data();
    } else {
      return floats_[channel].data();
    }
  }

  const fb::ImageT& op_;
  // What each channel's pixel values become, and last its padding.
  std::array<std::array<int8_t, kPadding + 1>, kMaxChannels> bytes_{};
  std::array<std::array<uint16_t, kPadding + 1>, kMaxChannels> halves_{};
  std::array<std::array<float, kPadding + 1>, kMaxChannels> floats_{};
};

}  // namespace

extern const OpDef kImageOp = define_op<fb::ImageT, Image>(kGaps);

}  // namespace knap
