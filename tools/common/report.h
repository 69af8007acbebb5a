// What a compiled model is made of, for people and for scripts.
#pragma once

#include <string>
#include <vector>

#include "runtime/program.h"

namespace knap::tools {

struct Layer {
  std::string name;
  std::string operation;  // with what is fused into it: "Conv 3x3 + Silu"
  std::string precision;
  std::string device;
  Shape shape;
  int64_t macs = 0;
  double estimated_us = 0;  // on one core of its device
  std::string cpu_reason;
  std::vector<uint32_t> sources;
};

// One for each step.
std::vector<Layer> layers_of(const Program& program);

std::string describe_port(const fb::PortT& port);
std::string size_text(int64_t bytes);

// A few lines: inputs, outputs, memory, and the layers by placement and precision.
std::string summary(const Program& program);
std::string layer_table(const Program& program);
std::string summary_json(const Program& program);

}  // namespace knap::tools
