// What `knapper-run` does, after its flags are parsed.
#pragma once

#include <string>
#include <vector>

namespace knap::tools {

struct RunOptions {
  std::string model;
  std::vector<std::string> inputs;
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
void run_selftest(const std::string& device);

}  // namespace knap::tools
