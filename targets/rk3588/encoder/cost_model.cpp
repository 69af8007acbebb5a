#include "targets/rk3588/encoder/cost_model.h"

namespace knap::rk3588::cost {
namespace {

constexpr float kCyclesPerOutput = 0.23F;
constexpr float kCyclesPerLutOutput = 0.55F;
constexpr float kCyclesPerMicrosecond = 1000;

}  // namespace

float convolution(const ConvProblem& problem, bool with_lut) {
  const auto pixels = static_cast<float>(problem.y.out * problem.x.out);
  // FP16 has half the multipliers and twice the bytes. No depthwise timings are published, so
  // those layers are taken to use one row of the multipliers.
  const int64_t size = element_bytes(problem.type);
  const int64_t passes = (problem.depthwise ? 1 : ceil_div(problem.in_channels, 32)) *
                         ceil_div(problem.kernels * size, 32);
  const float multiplying =
      pixels * static_cast<float>(problem.y.kernel * problem.x.kernel * passes);
  const float writing = pixels * static_cast<float>(problem.kernels * size) *
                        (with_lut ? kCyclesPerLutOutput : kCyclesPerOutput);
  return std::max(multiplying, writing) / kCyclesPerMicrosecond;
}

float elementwise(int64_t bytes_moved) { return 8 + 144e-6F * static_cast<float>(bytes_moved); }

float look_up(int64_t outputs) {
  return static_cast<float>(outputs) * kCyclesPerLutOutput / kCyclesPerMicrosecond;
}

// From the one published figure: 13 microseconds for a 5x5 window on 20x20x128.
float pooling(int64_t atoms_read) {
  return static_cast<float>(atoms_read) * 13 / (25 * 20 * 20 * 8);
}

float on_cpu(int64_t macs, int64_t bytes_moved) {
  return static_cast<float>(macs) / 50e3F + static_cast<float>(bytes_moved) / 2e3F;
}

}  // namespace knap::rk3588::cost
