// The binary file of tuned weights that lies beside a ranges file.
#pragma once

#include <string>

#include "quantize/plan/plan.h"

namespace knap::quantize {

// FNV-1a. It tells files apart, and is no defence against forgery.
class Checksum {
 public:
  void add(std::span<const std::byte> bytes);
  uint64_t number() const { return state_; }
  std::string text() const;

 private:
  uint64_t state_ = 0xcbf29ce484222325;
};

struct WeightSlot {
  ir::ValueId layer;
  size_t weights, biases;
};

// Gives the file's checksum.
std::string write_weights(const std::string& path, const std::vector<WeightSlot>& slots,
                          const Plan& plan);

// Into a plan that has its gains, which must be those that the weights were tuned for.
void read_weights(const std::string& path, const std::string& checksum,
                  const std::vector<WeightSlot>& slots, Plan& plan);

}  // namespace knap::quantize
