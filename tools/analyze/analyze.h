// `knapper analyze`, after its flags are parsed.
#pragma once

#include "tools/pipeline.h"
#include "tools/vendor/vendor_conversion.h"

namespace knap::tools {

// `html` is the page to write, if any.
void analyze_command(const CompileOptions& flags, const FlagGiven& given, size_t samples, bool json,
                     const std::string& html);

}  // namespace knap::tools
