// Ranges that a loaded scheme lacks, as when another release or target needs one for a new tensor.
#pragma once

#include "quantize/scheme/labels.h"
#include "quantize/scheme/scheme.h"
#include "quantize/statistics/observe.h"

namespace knap::quantize {

// Measures them on the equalised graph. Without samples, a tensor that only moves its input's
// values takes that range, a convolution's input or result is refused, and any other stays float.
// `tensors` are in running order, and the parts of a last convolution among them need no range.
// Gives the labels of those that got one.
Labels add_missing_ranges(const ir::Graph& graph, const std::vector<ir::ValueId>& tensors,
                          const Labels& labels, const Calibration& data, Scheme& scheme, Log& log);

}  // namespace knap::quantize
