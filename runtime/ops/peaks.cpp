#include "runtime/ops/peaks.h"

#include <cmath>
#include <cstring>
#include <limits>

#include "runtime/core/half.h"
#include "runtime/ops/strided.h"

namespace knap {
namespace {

// Without their signs, floats order as their bits do. 16 bytes are a vector on every CPU.
template <class Word>
struct Magnitudes {
  using Vector [[gnu::vector_size(16)]] = Word;
  static constexpr int kWidth = 16 / sizeof(Word);

  void raise(const std::byte* from) {
    Vector bits;
    std::memcpy(&bits, from, sizeof bits);
    bits &= std::numeric_limits<Word>::max();
    if constexpr (sizeof(Word) == sizeof(float)) bits &= bits < 0x7f800000;
    const Vector before = peaks;
    peaks = before > bits ? before : bits;
  }

  Vector peaks{};
};

// Over pixels of one block, in its first `real` lanes.
template <class Word>
uint32_t block_peak(const std::byte* data, int64_t bytes, int lanes, int64_t real) {
  constexpr int kWidth = Magnitudes<Word>::kWidth;
  std::array<Magnitudes<Word>, 4> chains;
  for (; bytes >= 64; bytes -= 64, data += 64) {
#pragma GCC unroll 4
    for (ptrdiff_t i = 0; i < 4; ++i) chains[i].raise(data + 16 * i);
  }
#pragma GCC unroll 3
  for (ptrdiff_t i = 0; i < 3; ++i) {
    if (16 * i < bytes) chains[i].raise(data + 16 * i);
  }
  const auto values = reinterpret_bits<std::array<Word, size_t{4} * kWidth>>(chains);
  Word peak = 0;
  for (int i = 0; i < 4 * kWidth; ++i) {
    if ((i & (lanes - 1)) < real) peak = std::max(peak, values[i]);
  }
  return peak;
}

template <class Word>
uint32_t peak_within(const View& view, int64_t first, int64_t end) {
  const int64_t pixels = view.shape.count(2, 4);
  const int64_t pixel_bytes = view.lanes * int64_t{sizeof(Word)};
  const int64_t channels = view.shape[1];
  uint32_t peak = 0;
  for (int64_t stop = 0; first < end; first = stop) {
    // The whole blocks of an image go as one.
    const int64_t block = first / pixels % ceil_div(channels, view.lanes);
    const int64_t blocks = std::max<int64_t>(channels / view.lanes - block, 1);
    stop = std::min(end, (first / pixels + blocks) * pixels);
    peak = std::max(peak,
                    block_peak<Word>(view.data + first * pixel_bytes, (stop - first) * pixel_bytes,
                                     view.lanes, channels - block * view.lanes));
  }
  return peak;
}

template <class Word>
uint32_t shared_peak(const View& view, ThreadPool& pool) {
  std::atomic<uint32_t> peak = 0;
  for_ranges(pool, view.stored_shape().count() / view.lanes, 2,
             [&](int64_t first, int64_t end, int) {
               raise_to(peak, peak_within<Word>(view, first, end));
             });
  return peak;
}

}  // namespace

uint32_t half_peak(const View& halves, int64_t first, int64_t end) {
  return peak_within<int16_t>(halves, first, end);
}

uint32_t half_peak(const View& halves, ThreadPool& pool) {
  return shared_peak<int16_t>(halves, pool);
}

float finite_peak(const View& floats, ThreadPool& pool) {
  return reinterpret_bits<float>(shared_peak<int32_t>(floats, pool));
}

namespace {

bool holds_any(const View& floats, bool (*is_wanted)(float)) {
  const Shape dims = floats.stored_shape();
  const int last = dims.rank() - 1;
  if (last < 0) return is_wanted(*floats.as<float>());
  for (int64_t row = 0, rows = dims.count(0, last); row < rows; ++row) {
    const float* values = floats.as<float>();
    int64_t count = dims[last];
    int64_t rest = row;
    for (int axis = last - 1; axis >= 0; rest /= dims[axis--]) {
      values += rest % dims[axis] * floats.strides[axis];
      if (floats.lanes != 0 && axis == 1)
        count = std::min(count, floats.shape[1] - rest % dims[axis] * floats.lanes);
    }
    for (int64_t i = 0; i < count; ++i) {
      if (is_wanted(values[i * floats.strides[last]])) return true;
    }
  }
  return false;
}

}  // namespace

bool holds_nan(const View& floats) {
  return holds_any(floats, [](float value) { return std::isnan(value); });
}

bool holds_only_zeros(const View& floats) {
  return !holds_any(floats, [](float value) { return value != 0; });
}

}  // namespace knap
