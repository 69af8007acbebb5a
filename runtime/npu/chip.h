// What the runtime knows of a chip. Each folder in chips/ defines one.
#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "runtime/core/tensor.h"

namespace knap::npu {

// Bytes begin..end-1, counted from a relocation's base.
struct Reach {
  fb::NpuBase base;
  uint16_t operand;
  int64_t begin, end;
  bool written;
};

// A convolution's weights as the NPU reads them, with their padding.
struct PackedShape {
  int64_t kernels, channels, rows, bytes;
};

// What a task has to do for the job that it is in.
struct TaskSetting {
  std::span<const int16_t> lut_to_load;
  bool follows_convolution = false;
};

struct Chip {
  std::string_view name;        // as in --target and the blob
  std::string_view other_name;  // of a chip with the same NPU, if any
  std::string_view title;
  std::string_view compatible;  // how its entries in the device tree start
  int atom_bytes;
  int cores;
  size_t max_job_tasks;

  // One for each address that a task uses. Neither the kernel nor the chip checks an address, so
  // this refuses code that is malformed or cannot be bounded.
  std::vector<Reach> (*reach_of)(const fb::NpuCodeT& code);
  // Of code that has passed reach_of(): whether the chip would never finish it.
  bool (*would_hang)(const fb::NpuCodeT& code);

  // `weights` is OIHW, I8 or F16. Refuses a form that does not fit them.
  PackedShape (*packed_shape)(fb::NpuWeights form, const TensorType& weights,
                              const fb::ConvT& conv);
  // Into zeroed memory.
  void (*pack_weights)(fb::NpuWeights form, const View& weights, const fb::ConvT& conv,
                       std::byte* packed);

  // Appends a task's words as the job needs them, without the tail.
  void (*frame_task)(std::span<const uint64_t> words, const TaskSetting& setting,
                     std::vector<uint64_t>& job);
  // A convolution that copies the first atom of `source` to `copy`, for EndMarker. It prepares its
  // weights in `memory`, which is zeroed and lies at `address`. Each has room for kMarkerBytes.
  std::vector<uint64_t> (*marker_task)(std::byte* memory, uint32_t address, uint32_t source,
                                       uint32_t copy);
};

inline constexpr int kMaxCores = 3;
inline constexpr uint32_t kMarkerBytes = 2048;

std::span<const Chip* const> chips();
// By either name. Null if there is none.
const Chip* find_chip(std::string_view name);
// One member of every chip, joined by " or ".
std::string list_of_chips(std::string_view Chip::*member);

}  // namespace knap::npu
