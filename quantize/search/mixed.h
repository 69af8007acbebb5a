// Automatic mixed precision.
#pragma once

#include "quantize/analysis/trial.h"
#include "quantize/scheme/scheme.h"
#include "quantize/search/back_end.h"
#include "quantize/search/layer_precision.h"

namespace knap::quantize {

// The errors of an equalised graph as the target would run it, with these precisions.
std::vector<OutputError> errors_with(const ir::Graph& graph, Scheme& scheme,
                                     const LayerPrecisions& layers, const BackEnd& back_end,
                                     const Trial& trial, size_t samples = SIZE_MAX);

// Moves layers out of INT8 until every part of every output is within `max_error`, or refuses.
// `outside` holds the layers that may move, each with the precision that it would get.
LayerPrecisions meet_error(const ir::Graph& graph, Scheme& scheme, const LayerPrecisions& layers,
                           const LayerPrecisions& outside, const BackEnd& back_end,
                           const Trial& trial, double max_error, Log& log);

}  // namespace knap::quantize
