#pragma once

#include "quantize/scheme/scheme.h"
#include "quantize/search/back_end.h"
#include "quantize/statistics/observe.h"

namespace knap::quantize {

// Rounding errors do not average out on their way through curved activations: a detector's scores
// come out a little low. This moves the tuned biases of the last convolutions' scores by what the
// whole INT8 model is off, counting each value by how steep the function behind it is.
// False if there are no such scores.
bool correct_score_biases(const ir::Graph& graph, const Calibration& data, const BackEnd& back_end,
                          Scheme& scheme, Log& log);

}  // namespace knap::quantize
