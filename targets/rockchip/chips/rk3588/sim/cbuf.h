// The on-chip buffer, which holds a convolution's input tile and weights.
#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

#include "targets/rockchip/chips/rk3588/sim/convolution.h"

namespace knap::rk3588::sim {

class Cbuf {
 public:
  // Refuses what does not fit its banks, and reuse of bytes that the buffer does not hold.
  void load(Task& task, const Convolution& conv);

  // In memory order, without the gaps between rows and surfaces.
  const std::vector<std::byte>& input() const { return input_; }
  const std::vector<std::byte>& weights() const { return weights_; }

 private:
  std::vector<std::byte> input_;
  std::vector<std::byte> weights_;
  int64_t data_banks_ = 0;
  int64_t weight_banks_ = 0;
};

}  // namespace knap::rk3588::sim
