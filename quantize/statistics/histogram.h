#pragma once

#include <cstdint>
#include <limits>
#include <span>
#include <vector>

namespace knap::quantize {

// The distribution of a tensor's values. Bins are under 1% wide relative to their value, so one
// pass in any order gives the same counts, and memory does not grow with the data.
class Histogram {
 public:
  struct Bin {
    float value;
    double count;
  };

  // Each value counts as often as its weight says. The weights repeat along the values.
  void add(std::span<const float> values, std::span<const uint32_t> weights = {});

  float lowest() const { return lowest_; }
  float highest() const { return highest_; }
  bool all_finite() const { return all_finite_; }
  // Those that hold something, by rising value.
  std::vector<Bin> bins() const;

 private:
  void add_to_bin(int32_t bin, uint64_t count);

  // By octave, then by bin. Only octaves that hold something take memory.
  std::vector<std::vector<uint64_t>> counts_;
  bool all_finite_ = true;
  float lowest_ = std::numeric_limits<float>::infinity();
  float highest_ = -std::numeric_limits<float>::infinity();
};

}  // namespace knap::quantize
