// Automatic mixed precision.
#pragma once

#include "quantize/analysis/trial.h"
#include "quantize/plan/plan.h"
#include "quantize/search/layer_precision.h"

namespace knap::quantize {

// The errors of an equalised graph as the target would run it, with these precisions.
std::vector<OutputError> errors_with(const ir::Graph& graph, Plan& plan,
                                     const LayerPrecisions& layers, const Target& target,
                                     const Trial& trial, size_t samples = SIZE_MAX);

// Moves layers out of INT8 until every part of every output is within `max_error`, or refuses.
// `outside` holds the layers that may move, each with the precision that it would get.
LayerPrecisions meet_error(const ir::Graph& graph, Plan& plan, const LayerPrecisions& layers,
                           const LayerPrecisions& outside, const Target& target, const Trial& trial,
                           double max_error, Log& log);

}  // namespace knap::quantize
