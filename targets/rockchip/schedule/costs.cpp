#include "targets/rockchip/schedule/costs.h"

namespace knap::rockchip {

float LayerCosts::convolution(const ConvProblem& problem, bool with_lut) const {
  const auto pixels =
      static_cast<float>(problem.rows.within(problem.y.out).count() * problem.x.out);
  // FP16 has half the multipliers and twice the bytes.
  const int64_t size = element_bytes(problem.type);
  const int64_t passes = problem.depthwise ? ceil_div(problem.kernels * size, depthwise_bytes)
                                           : ceil_div(problem.in_channels, array_inputs) *
                                                 ceil_div(problem.kernels * size, array_bytes);
  const float multiplying =
      pixels * static_cast<float>(problem.y.kernel * problem.x.kernel * passes);
  const float writing = pixels * static_cast<float>(problem.kernels * size) *
                        (with_lut ? cycles_per_lut_output : cycles_per_output);
  return std::max(multiplying, writing) / cycles_per_microsecond;
}

float LayerCosts::elementwise(int64_t bytes_moved) const {
  return elementwise_start + elementwise_per_byte * static_cast<float>(bytes_moved);
}

float LayerCosts::look_up(int64_t outputs) const {
  return static_cast<float>(outputs) * cycles_per_lut_output / cycles_per_microsecond;
}

float LayerCosts::pooling(int64_t atoms_read) const {
  return static_cast<float>(atoms_read) * pooling_per_atom;
}

}  // namespace knap::rockchip
