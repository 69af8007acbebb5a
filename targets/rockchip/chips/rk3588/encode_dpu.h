// The DPU's stages and its writer, which convolutions and elementwise tasks share.
#pragma once

#include "targets/rockchip/chips/rk3588/task_writer.h"

namespace knap::rk3588 {

inline constexpr int kFp16Code = 2;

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
TaskWriter pass_through(npu::Blocks blocks, const Cube& cube, const Destination& to);

// All but the addresses of a combination's tensor.
void set_stages(TaskWriter& task, Type type, const rockchip::Stages& stages);
void point_at_operand(TaskWriter& task, Address operand, int64_t surface_atoms);
// In the DPU and its readers.
void set_fp16(TaskWriter& task);

}  // namespace knap::rk3588
