// What the DPU does behind BS: BN, the sum or the LUT, and the output converter.
#pragma once

#include "targets/rockchip/sim/int8_units.h"
#include "targets/rockchip/sim/whole_tasks.h"

namespace knap::rk3568 {

class Stages {
 public:
  Stages(const rockchip::sim::WholeTask& task, rockchip::sim::Traffic& traffic,
         const rockchip::sim::Int8Convolution& conv);

  void finish(int64_t y, int64_t x, std::span<int64_t> values);
  void report_doubts() const;

 private:
  struct Scale {
    int64_t offset, factor;
    int shift;
  };

  void decode_bn(const rockchip::sim::WholeTask& task);
  void decode_sum(const rockchip::sim::WholeTask& task, const rockchip::sim::Int8Convolution& conv);
  void decode_lut(const rockchip::sim::WholeTask& task);
  int64_t scaled(int64_t value, const Scale& scale);
  int64_t look_up(int64_t value);

  rockchip::sim::Traffic& traffic_;
  std::optional<Scale> bn_;
  std::optional<int64_t> limit_;  // of a ReLU
  rockchip::sim::Surfaces<const std::byte> residual_;
  Scale residual_scale_{};
  bool rectifies_sum_ = false;
  std::span<const int16_t> lower_, upper_;
  int64_t upper_start_ = 0;
  Scale below_{}, above_{};
  rockchip::sim::OutputConverter output_;
  bool rounded_ = false, tied_ = false, read_first_entries_ = false;
};

}  // namespace knap::rk3568
