// A self-contained NPU job: a folder with job.json and the .bin files that it names.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "targets/rockchip/chip.h"

namespace knap::rockchip {

struct JobFolder {
  struct Buffer {
    uint32_t address = 0;
    size_t size = 0;
    std::vector<std::byte> bytes;  // the start of the buffer; the rest is zeros
  };
  struct Task {
    uint32_t address = 0;
    uint32_t words = 0;  // with the tail
  };
  enum class Type { kInt8, kFp16, kInt32 };

  std::string chip;          // empty for the default one
  std::vector<int16_t> lut;  // 1026 entries that a kernel loads first, or none
  std::vector<Buffer> buffers;
  std::vector<Task> tasks;
  uint32_t output_address = 0;
  size_t output_size = 0;
  std::vector<std::byte> expected;  // empty, or output_size bytes
  std::vector<std::byte> mask;  // empty to compare everything, or nonzero at each byte to compare
  Type type = Type::kInt8;
  double tolerance = 0;
  std::string layer;               // a description, for people
  std::vector<std::string> files;  // those that it was read from
};

JobFolder read_job_folder(const std::string& folder);
// Makes the folder if it is missing.
void write_job_folder(const std::string& folder, const JobFolder& job);
// The names that writing a job of so many buffers may use.
std::vector<std::string> job_file_names(size_t buffers);

struct JobResult {
  std::vector<std::byte> output;
  std::vector<std::string> warnings;
};

// Starts each task by itself, as one job.
JobResult run_job(const Chip& chip, const JobFolder& job, SimOptions options = {});

struct Comparison {
  size_t compared = 0;   // values that the mask selects
  size_t different = 0;  // those beyond the tolerance
  size_t first_offset = 0;
  double largest_difference = 0;
};

// The job must have `expected`.
Comparison compare_output(const JobFolder& job, std::span<const std::byte> output);

}  // namespace knap::rockchip
