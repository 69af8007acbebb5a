// `knapper replay`, after its flags are parsed.
#pragma once

#include <string>

#include "targets/rockchip/sim/core.h"

namespace knap::tools {

struct ReplayOptions {
  std::string folder;
  rockchip::SimOptions simulator;
  bool check = false;  // fail unless the output is the expected one
};

void replay_command(const ReplayOptions& options, const std::string& output);

}  // namespace knap::tools
