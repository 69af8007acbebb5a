#pragma once

#include "compiler/ir/graph.h"
#include "compiler/log.h"
#include "quantize/sample_list.h"
#include "quantize/samples.h"

namespace knap::quantize {

// The samples of a folder or list, ordered by what the model gets from them. Files' names and
// formats then change nothing in the blob, and an unreadable file is found at once.
SampleList ordered_samples(const std::string& path, const ir::Graph& graph,
                           const import::ImageOptions& options, Log& log);

}  // namespace knap::quantize
