// How close a tensor is to its float original, judged part by part.
#pragma once

#include <span>
#include <string>
#include <vector>

#include "quantize/analysis/sample_errors.h"
#include "runtime/core/tensor.h"

namespace knap::quantize {

struct PartError {
  std::string channels;        // as in "0-3, 7"; empty if the part is the whole tensor
  std::vector<double> errors;  // by sample: RMS of the difference over RMS of the original
  double average;
};

// Channels of different kinds, such as pixel coordinates and scores, are separate parts.
class Closeness {
 public:
  explicit Closeness(const Shape& shape);
  // One sample, dense.
  void add(std::span<const float> actual, std::span<const float> original);
  // `sizes` has each sample's size_of().
  std::vector<PartError> parts(std::span<const int> sizes) const;

 private:
  struct Channel {
    std::vector<Squares> samples;
    float peak = 0;
    bool like_probability = true;
  };

  std::vector<std::vector<size_t>> group_channels() const;

  std::vector<Channel> channels_;
  size_t stride_ = 1;
  double count_ = 0;  // of a channel's values in a sample
};

}  // namespace knap::quantize
