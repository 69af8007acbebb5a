// How far each layer of a lowered graph is from the float graph that it was made from.
#pragma once

#include <optional>

#include "quantize/statistics/observe.h"
#include "quantize/statistics/ranges.h"

namespace knap::quantize {

// An error is the norm of the difference over the norm of the float values, on the worst
// sample. After an overflow it is infinite.
struct LayerError {
  ir::ValueId value{};  // in the lowered graph
  std::string name;     // of the source model's node
  std::string tensor;   // empty if the source model has no such tensor
  fb::Op op = fb::Op::NONE;
  TensorType type;
  double own = 0;  // fed the float graph's values, rounded as its inputs are
  double accumulated = 0;
  Histogram values;            // in the float graph
  std::optional<Range> range;  // what INT8 can hold, if all channels share it
  double clipped = 0;          // the share of values that the range cuts, where that matters
};

// In running order. `reference` was marked as that before `lowered` was made of it. A step whose
// result stands for none of its values counts towards the layers that read it.
std::vector<LayerError> measure_errors(ir::Graph reference, ir::Graph lowered,
                                       const Calibration& data, Log& log);

}  // namespace knap::quantize
