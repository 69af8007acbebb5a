// What `knapper-run` does, after its flags are parsed.
#pragma once

#include <string>
#include <vector>

#include "tools/run/frame_input.h"

namespace knap::tools {

struct RunOptions {
  std::string model;
  std::vector<std::string> inputs;
  FrameOptions frame;
  uint32_t core_mask = 0;
  std::string output_folder;
  std::string device = "auto";
  bool skip_npu_check = false;
  std::string jobs_folder;
  int threads = 0;
  int bench_runs = 0;
  bool profile = false;
  bool json = false;
};

void run_model(const RunOptions& options);
// `chip` counts only for the simulator, and may be empty.
void run_selftest(const std::string& device, const std::string& chip);

}  // namespace knap::tools
