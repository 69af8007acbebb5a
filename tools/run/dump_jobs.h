// Writes a model's NPU layers as jobs that `knapper replay` runs.
#pragma once

#include <string>
#include <vector>

#include "runtime/io/array.h"
#include "targets/rockchip/sim/job_folder.h"

namespace knap::tools {

// `call` is the step's twin, just after it ran.
rockchip::JobFolder job_of(const Program& program, size_t step, const Call& call);

// The paths that dump_jobs() may write.
std::vector<std::string> job_files(const Program& program, const std::string& folder);

// Runs the model on the CPU and writes one folder for each NPU layer. Gives the folders.
std::vector<std::string> dump_jobs(const std::shared_ptr<const Program>& program, int threads,
                                   const std::vector<io::Array>& inputs, const std::string& folder);

}  // namespace knap::tools
