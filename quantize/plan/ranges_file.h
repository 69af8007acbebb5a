// A plan as a YAML file that people edit. docs/quantization.md has the format.
#pragma once

#include "compiler/import/identity.h"
#include "quantize/plan/plan.h"
#include "quantize/search/layer_precision.h"

namespace knap::quantize {

// `graph` is the equalised float graph that the plan is for.
void save_ranges(const std::string& path, const import::Identity& source, const ir::Graph& graph,
                 const Plan& plan, const LayerPrecisions& layers);

// In place of make_plan(): equalises the prepared graph, and gives its plan. Adds the file's
// precisions to `layers`, whose own entries win. Ranges that the file lacks are measured on `data`,
// which may be empty.
Plan load_ranges(const std::string& path, const import::Identity& source, ir::Graph& graph,
                 LayerPrecisions& layers, const Calibration& data, Log& log);

std::string weights_path_for(const std::string& ranges_path);
// The tuned weights that reading this file would read too. A renamed copy keeps the old name.
std::optional<std::string> weights_named_by(const std::string& ranges_path);

}  // namespace knap::quantize
