// A frame's time on a board, from the models in docs/estimate.md. Nothing here is measured.
#pragma once

#include "runtime/program.h"

namespace knap::tools {

// In microseconds.
struct Estimate {
  std::vector<double> steps;  // each by itself, on one core
  const char* cpu_core = "";
  int npu_runs = 0;
  int cores = 1;  // of the NPU
  double npu = 0, crossing = 0;
  double cpu = 0;   // up to the last NPU run, or all without one
  double tail = 0;  // after it

  double frame() const { return npu + crossing + cpu + tail; }
};

Estimate estimate_frame(const Program& program);

int64_t multiplies_of(const Program& program, const fb::StepT& step);

}  // namespace knap::tools
