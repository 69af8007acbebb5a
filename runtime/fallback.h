// On an NPU whose LUT turns out not to work, the convolutions stay and the CPU does the
// activations.
#pragma once

#include "runtime/executor.h"

namespace knap {

// An executor of the program, or if its check at load calls for that, of its form without the LUT.
std::unique_ptr<Executor> start_executor(const std::shared_ptr<const Program>& program, int threads,
                                         const npu::Policy& policy);

std::shared_ptr<const Program> without_lut(const std::shared_ptr<const Program>& program);

}  // namespace knap
