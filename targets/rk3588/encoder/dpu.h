// The DPU's stages and its writer, which convolutions and elementwise tasks share.
#pragma once

#include "targets/rk3588/encoder/task.h"

namespace knap::rk3588 {

struct Cube {
  int64_t width, height;
  int64_t channels;       // as programmed
  int64_t real_channels;  // in whole atoms
};

struct Destination {
  Address address;
  int64_t row_atoms;
  int64_t surface_atoms;
  int group_surfaces;  // how many leave together
};

// A task that reads nothing yet, and passes its values through every stage unchanged.
Task pass_through(npu::Blocks blocks, const Cube& cube, const Destination& to);

void enable_bs(Task& task, bool multiply, int shift);
void enable_relu(Task& task, std::optional<uint32_t> limit_bits);
// The value is multiplied by `gain`, a power of two, on its way into the LUT, whose steps are 32.
void enable_lut(Task& task, int gain, int slope);
// Adds (e - zero) * gain, with e read from memory.
void enable_sum(Task& task, Address operand, int64_t surface_atoms, int zero, int gain);
void convert_output(Task& task, const fb::NpuScale& scale);

}  // namespace knap::rk3588
