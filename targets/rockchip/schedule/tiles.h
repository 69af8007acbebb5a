// Cuts a convolution into tiles that fit the NPU's on-chip buffer and its register fields.
#pragma once

#include <vector>

#include "compiler/ir/assignment.h"

namespace knap::rockchip {

struct Chip;
using ir::Rows;

struct Axis {
  int64_t in, out, kernel, stride, dilation, pad;
  int64_t extent() const { return (kernel - 1) * dilation + 1; }
};

// A stretch of outputs on one axis, and the inputs that it reads.
struct Span {
  int64_t out_first, out_count;
  int64_t in_first, in_count;
  int64_t pad_before, pad_after;
};

// As few as have at most this many inputs and outputs each. None if a window is larger.
// It stops once there are more than a job's tasks.
std::vector<Span> cut_axis(const Chip& chip, const Axis& axis, int64_t max_in, int64_t max_out,
                           Rows outputs = {});

struct ConvProblem {
  Type type;
  bool depthwise;
  int64_t in_channels;
  int64_t kernels;       // padded to whole groups
  int64_t kernel_bytes;  // of one, as packed
  Axis y, x;
  int64_t out_row_atoms;  // from one output row to the next
  bool has_residual;
  Rows rows;
  // Where the input is part of a larger tensor: from one of its rows, and surfaces, to the next.
  int64_t in_row_atoms = x.in, in_surface_atoms = x.in * y.in;
};

struct ConvTile {
  Span y, x;
  int64_t first_kernel, kernels;
  int64_t in_channels;  // padded to whole atoms
  int64_t row_entries;  // buffer entries, of four atoms each, for one input row
  int64_t data_banks, weight_banks;
};

// None if one window with its weights does not fit. It stops as cut_axis() does.
std::vector<ConvTile> tiles_of(const Chip& chip, const ConvProblem& problem);

}  // namespace knap::rockchip
