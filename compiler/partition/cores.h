// Shares a frame's NPU layers between cores, by bands of rows.
#pragma once

#include "compiler/target.h"

namespace knap::partition {

// Cores can wait for each other only by ending their jobs, so layers are grouped into rounds in
// which each core reads only what it has written itself. For that it may compute some of its
// neighbours' rows too. The rounds are those with the least time by the estimate.
// The nodes are in their final order.
void share_between_cores(ir::Graph& graph, const Target::Traits& target);

}  // namespace knap::partition
