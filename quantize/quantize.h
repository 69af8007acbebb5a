#pragma once

#include <string>

#include "compiler/import/image_inputs.h"
#include "compiler/log.h"

namespace knap::quantize {

struct Options {
  std::string calibration;  // a folder or a list
  import::ImageOptions image;
};

// Calibrates, chooses ranges and rewrites the graph to INT8.
void quantize(ir::Graph& graph, const Options& options, Log& log);

// Rewrites a graph with pinned scales to INT8, without calibration.
void quantize_pinned(ir::Graph& graph);

}  // namespace knap::quantize
