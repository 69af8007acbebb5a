// Runs the float graph over the calibration data, one sample at a time.
#pragma once

#include <map>

#include "compiler/import/image_inputs.h"
#include "compiler/ir/graph.h"
#include "compiler/log.h"
#include "quantize/histogram.h"
#include "quantize/sample_list.h"

namespace knap::quantize {

using Statistics = std::map<ir::ValueId, Histogram>;

Statistics calibrate(const ir::Graph& graph, const std::vector<ir::ValueId>& watched,
                     const SampleList& samples, const import::ImageOptions& image, Log& log);

}  // namespace knap::quantize
