// Runs a float graph over the calibration data, one sample at a time.
#pragma once

#include "compiler/ir/graph.h"
#include "compiler/log.h"
#include "quantize/samples/calibration.h"

namespace knap::quantize {

// Sees a value of the source graph: dense FP32, plain or blocked.
using Watcher = FunctionRef<void(ir::ValueId value, const View& elements, size_t sample)>;

// A watched constant is seen once. `task` names the progress bar.
void observe(const ir::Graph& graph, const std::vector<ir::ValueId>& watched,
             const Calibration& data, Log& log, const std::string& task, Watcher watcher);

// The elements of one channel block: `lanes` real channels from `first_channel` on, in each of
// `pixels` pixels that lie `step` apart. A plain tensor comes one channel at a time.
struct Surface {
  const float* data;
  int64_t first_channel, lanes, pixels, step;
};
void for_surfaces(const View& view, FunctionRef<void(const Surface&)> body);

}  // namespace knap::quantize
