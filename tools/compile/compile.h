// `knapper compile`, after its flags are parsed.
#pragma once

#include "tools/pipeline.h"
#include "tools/vendor/vendor_conversion.h"

namespace knap::tools {

void compile_command(CompileOptions flags, const FlagGiven& given, std::string output,
                     bool dump_ir);

}  // namespace knap::tools
