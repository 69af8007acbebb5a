// What a frame takes besides its NPU layers. docs/estimate.md has the source of each figure.
#pragma once

#include "runtime/ops/op.h"

namespace knap::partition {

// Modelled cycles of the runtime's kernels on one core.
struct CpuCore {
  const char* name;
  float cycles_per_microsecond;
  float step;
  // For each multiply.
  float int8, int8_depthwise, fp32, fp32_depthwise, product;
  // For each value that a convolution takes in, or gives.
  float staged, int8_result, twin_result, fp32_result;
  // For each value of other operators.
  float simple, curve, long_curve, library_curve, softmax, softmax_across, normalize;
  float quantized, byte_table, float_table, pooled_tap, plain_pooled_tap;
  float copied, gathered, relaid, image_byte, image_float, other;
};

inline constexpr CpuCore kCortexA76{.name = "Cortex-A76",
                                    .cycles_per_microsecond = 2300,
                                    .step = 1000,
                                    .int8 = 0.035F,
                                    .int8_depthwise = 0.12F,
                                    .fp32 = 0.137F,
                                    .fp32_depthwise = 0.23F,
                                    .product = 0.14F,
                                    .staged = 0.5F,
                                    .int8_result = 1.25F,
                                    .twin_result = 9.5F,
                                    .fp32_result = 0.65F,
                                    .simple = 0.7F,
                                    .curve = 4.5F,
                                    .long_curve = 8,
                                    .library_curve = 12,
                                    .softmax = 5.2F,
                                    .softmax_across = 8,
                                    .normalize = 2.3F,
                                    .quantized = 2.3F,
                                    .byte_table = 0.7F,
                                    .float_table = 1.2F,
                                    .pooled_tap = 0.3F,
                                    .plain_pooled_tap = 2.8F,
                                    .copied = 0.55F,
                                    .gathered = 1.5F,
                                    .relaid = 1.3F,
                                    .image_byte = 0.37F,
                                    .image_float = 1.5F,
                                    .other = 8};

// A core that takes `slowness` times the Cortex-A76's cycles, and `int8` for an INT8 multiply.
constexpr CpuCore slower_core(const char* name, float megahertz, float slowness, float int8) {
  CpuCore core = kCortexA76;
  core.name = name;
  core.cycles_per_microsecond = megahertz / slowness;
  core.int8 = int8 / slowness;
  return core;
}

inline constexpr CpuCore kCortexA72 = slower_core("Cortex-A72", 2200, 2, 0.14F);
inline constexpr CpuCore kCortexA55 = slower_core("Cortex-A55", 1800, 3, 0.075F);

// In microseconds.
struct FrameCosts {
  CpuCore core = kCortexA76;
  float bytes_per_microsecond = 17e3F;  // of memory
  float job = 0;                        // its round trip through the kernel
  float layer = 0;                      // that each NPU layer takes, however small
  float prefetched_layer = 0;           // in its place, if its words are fetched ahead
  float weight_bytes_per_microsecond = 16e3F;

  // The operands' strides count only if they are given.
  float on_cpu(const fb::OpUnion& op, std::span<const View> in, const View& out) const;
  float moving(int64_t bytes) const { return static_cast<float>(bytes) / bytes_per_microsecond; }
  // Between the NPU's form and the CPU's, with the caches' part, and without the job.
  float conversion(const Shape& shape) const {
    return core.relaid * static_cast<float>(shape.count()) / core.cycles_per_microsecond +
           moving(2 * shape.count());
  }
};

// Of a convolution or a matrix product; 0 for any other operator.
int64_t multiplies_of(const fb::OpUnion& op, std::span<const View> in, const View& out);

}  // namespace knap::partition
