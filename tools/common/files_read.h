#pragma once

#include <string>
#include <vector>

#include "tools/pipeline.h"

namespace knap::tools {

// The model, then every other file that these options name, or that is named by one of those.
// `dataset` is a further folder or list of samples.
std::vector<std::string> files_read(const import::SourceFiles& source,
                                    const CompileOptions& options, const std::string& dataset);

}  // namespace knap::tools
