// Tasks that stay inside their memory, but that the chip would never finish.
#pragma once

#include "runtime/format/model_generated.h"

namespace knap::npu {

// Files from release 0.1 hold such pooling tasks. `code` has passed reach_of().
bool would_hang(const fb::NpuCodeT& code);

}  // namespace knap::npu
