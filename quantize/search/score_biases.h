#pragma once

#include "compiler/target.h"
#include "quantize/plan/plan.h"
#include "quantize/statistics/observe.h"

namespace knap::quantize {

// Rounding errors do not average out on their way through curved activations: a detector's scores
// come out a little low. This moves the tuned biases of the last convolutions' scores by what the
// whole INT8 model is off, counting each value by how steep the function behind it is.
void correct_score_biases(const ir::Graph& graph, const Calibration& data, const Target& target,
                          Plan& plan, Log& log);

}  // namespace knap::quantize
