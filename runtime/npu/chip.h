// What the runtime knows of a chip. Each folder in chips/ defines one.
#pragma once

#include <array>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "runtime/core/function_ref.h"
#include "runtime/core/tensor.h"
#include "runtime/npu/words.h"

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

// A task that belongs to no layer, without its tail.
struct OwnTask {
  std::vector<uint64_t> words;
  uint8_t blocks;
};

struct Framing {
  uint32_t words_per_amount = 2;  // what the chip counts a task's length in
  int64_t alignment_words = 8;
  bool pads_before_tail = false;  // to an even length

  // REGISTER_AMOUNTS for a task of so many words.
  uint32_t amount_for(uint32_t words) const { return (words - 1) / words_per_amount; }
};

// How the kernel's `rocket` can be used for a chip. Patched ones differ.
struct RocketSeries {
  enum class Kick {
    kEachTask,
    kWholeJobByFlag,   // if the job asks for it
    kWholeJobWithLut,  // always, after the kernel has loaded the job's LUT
  };
  const char* refusal = nullptr;
  Kick kick = Kick::kEachTask;
  double time_out_microseconds = 500'000;
  bool runs_alone = false;  // two jobs at once would spoil each other
};

struct RocketKernel {
  std::pair<int, int> version;  // major, minor
  FunctionRef<bool(const char* name)> has_parameter;
};

struct Chip {
  std::string_view name;        // as in --target and the blob
  std::string_view other_name;  // of a chip with the same NPU, if any
  std::string_view title;
  std::array<std::string_view, 3> compatibles;  // how its entries in the device tree can start
  int atom_bytes;
  int cores;  // that can be used
  size_t max_job_tasks;
  Framing framing;
  uint8_t convolution_blocks = kConvolutionBlocks;
  // No way to load the LUT is proven with every kernel, so layers come with a form without it.
  bool doubts_lut = false;
  // Where mainline Linux drives the chip: which kernel, and what to know of its clock.
  std::string_view mainline_kernel, mainline_clock;

  // One for each address that a task uses. Neither the kernel nor the chip checks an address, so
  // this refuses code that is malformed or cannot be bounded.
  std::vector<Reach> (*reach_of)(const fb::NpuCodeT& code);
  // Of code that has passed reach_of(): whether the chip would never finish it. May be null.
  bool (*would_hang)(const fb::NpuCodeT& code);

  // `weights` is OIHW, I8 or F16. Refuses a form that does not fit them.
  PackedShape (*packed_shape)(fb::NpuWeights form, const TensorType& weights,
                              const fb::ConvT& conv);
  // Into zeroed memory.
  void (*pack_weights)(fb::NpuWeights form, const View& weights, const fb::ConvT& conv,
                       std::byte* packed);

  // Appends a task's words as the job needs them, without the tail. Null if they need no change.
  void (*frame_task)(std::span<const uint64_t> words, const TaskSetting& setting,
                     std::vector<uint64_t>& job);
  // These three may be null. Their tasks may read and write the kSpareBytes at `spare`.
  // Where frame_task() does not load the LUT:
  std::vector<OwnTask> (*lut_tasks)(std::span<const int16_t> lut, uint32_t spare);
  // Where a job must not end in a pool:
  OwnTask (*closing_task)(uint32_t spare);
  // Whether a later task of the same job might read the layer's result too early.
  bool (*ends_job)(const fb::NpuCodeT& code);
  // A convolution that copies the first atom of `source` to `copy`, for EndMarker. It prepares its
  // weights in `memory`, which is zeroed and lies at `address`. Each has room for kMarkerBytes.
  std::vector<uint64_t> (*marker_task)(std::byte* memory, uint32_t address, uint32_t source,
                                       uint32_t copy);
  RocketSeries (*rocket_series)(const RocketKernel& kernel);

  int lanes(Type type) const { return atom_bytes / element_bytes(type); }
};

inline constexpr int kMaxCores = 3;
inline constexpr uint32_t kMarkerBytes = 2048, kSpareBytes = 4096;

std::span<const Chip* const> chips();
// By either name. Null if there is none.
const Chip* find_chip(std::string_view name);
// One member of every chip, joined by " or ".
std::string list_of_chips(std::string_view Chip::*member);

}  // namespace knap::npu
