// Rounds one group of filters so that their output changes least, rather than each weight.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

namespace knap::quantize {

// The mean and covariance of a layer's input windows, gathered in batches.
class Moments {
 public:
  explicit Moments(int64_t size);

  // Rows of `size` values.
  void add(std::span<const float> windows);

  int64_t count() const { return count_; }
  double mean(int64_t index) const { return sums_[index] / static_cast<double>(count_); }

  // Rounds filters of `size` weights, given in units of their steps, to whole numbers up to 127.
  // Each weight's error is made up for by those not yet rounded, as far as their inputs correlate:
  // the optimal brain surgeon's update, as in GPTQ (Frantar et al., 2022).
  void round(std::span<float> filters) const;

 private:
  void round_block(std::span<float> filters, size_t block) const;

  int64_t size_;
  int64_t block_size_;  // correlations are kept only inside blocks, which bounds time and memory
  int64_t count_ = 0;
  std::vector<double> sums_;
  std::vector<std::vector<float>> products_;  // for each block
};

}  // namespace knap::quantize
