#include "quantize/statistics/histogram.h"

#include <algorithm>
#include <array>
#include <bit>

namespace knap::quantize {
namespace {

// A bin is a float's top 16 bits. Magnitudes under 2^-30 count as zero, and those over 2^30 share
// the last finite bin.
constexpr int32_t kFirstKey = (127 - 30) << 7;
constexpr int32_t kLastKey = (127 + 30) << 7;
constexpr int32_t kInfinityKey = 255 << 7;
constexpr int32_t kZeroBin = kLastKey - kFirstKey;
constexpr int32_t kOctaveBits = 7;
constexpr int32_t kNonFiniteBin = 2 * kZeroBin + (1 << kOctaveBits);

int32_t bin_of(int32_t bits) {
  const int32_t key = (bits >> 16) & 0x7fff;
  const int32_t distance = std::min(std::max(key, kFirstKey), kLastKey) - kFirstKey;
  return key >= kInfinityKey ? kNonFiniteBin : kZeroBin + (bits < 0 ? -distance : distance);
}

// Integers in the order of the floats, which unlike floats vectorise in a minimum. Its own inverse.
int32_t ordered(int32_t bits) { return bits ^ ((bits >> 31) & 0x7fffffff); }

}  // namespace

inline void Histogram::add_to_bin(int32_t bin, uint64_t count) {
  std::vector<uint64_t>& octave = counts_[bin >> kOctaveBits];
  if (octave.empty()) [[unlikely]]
    octave.resize(1 << kOctaveBits);
  octave[bin & ((1 << kOctaveBits) - 1)] += count;
}

void Histogram::add(std::span<const float> values, std::span<const uint32_t> weights) {
  constexpr uint32_t kOnce = 1;
  if (weights.empty()) weights = {&kOnce, 1};
  counts_.resize((kNonFiniteBin >> kOctaveBits) + 1);
  size_t turn = 0;
  int32_t low = ordered(std::bit_cast<int32_t>(lowest_));
  int32_t high = ordered(std::bit_cast<int32_t>(highest_));
  std::array<int32_t, 256> bins;
  for (size_t at = 0; at < values.size(); at += bins.size()) {
    const size_t count = std::min(bins.size(), values.size() - at);
    for (size_t i = 0; i < count; ++i) {
      const auto bits = std::bit_cast<int32_t>(values[at + i]);
      low = std::min(low, ordered(bits));
      high = std::max(high, ordered(bits));
      bins[i] = bin_of(bits);
    }
    for (size_t i = 0; i < count; ++i, turn = turn + 1 == weights.size() ? 0 : turn + 1)
      add_to_bin(bins[i], weights[turn]);
  }
  all_finite_ = counts_.back().empty();
  lowest_ = std::bit_cast<float>(ordered(low));
  highest_ = std::bit_cast<float>(ordered(high));
}

std::vector<Histogram::Bin> Histogram::bins() const {
  std::vector<Bin> filled;
  for (int32_t bin = 0; bin < kNonFiniteBin && !counts_.empty(); ++bin) {
    const std::vector<uint64_t>& octave = counts_[bin >> kOctaveBits];
    const uint64_t count = octave.empty() ? 0 : octave[bin & ((1 << kOctaveBits) - 1)];
    if (count == 0) continue;
    const float middle =
        std::bit_cast<float>((std::abs(bin - kZeroBin) + kFirstKey) << 16 | 0x8000);
    const float value = bin == kZeroBin ? 0 : (bin < kZeroBin ? -middle : middle);
    filled.push_back({std::min(std::max(value, lowest_), highest_), static_cast<double>(count)});
  }
  return filled;
}

}  // namespace knap::quantize
