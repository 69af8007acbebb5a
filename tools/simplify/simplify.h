// `knapper simplify`, after its flags are parsed.
#pragma once

#include "tools/pipeline.h"

namespace knap::tools {

void simplify_command(const CompileOptions& options, const std::string& output);

}  // namespace knap::tools
