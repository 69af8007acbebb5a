// `knapper-run --doctor`: what a board has, and what to fix. It starts no NPU job.
#pragma once

#include <string>
#include <vector>

#include "runtime/npu/drivers/system.h"

namespace knap::tools {

struct Diagnosis {
  std::string chip, cpu, driver, access, clock, target;
  std::vector<std::string> fixes;
  bool npu_works = false;  // as far as opening it shows
};

Diagnosis diagnose(npu::System& system);

// Exits with 1 if there is an NPU that Knapper could drive, but cannot as things are.
void run_doctor(bool json);

}  // namespace knap::tools
