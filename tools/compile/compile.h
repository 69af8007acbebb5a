// `knapper compile`, after its flags are parsed.
#pragma once

#include "tools/pipeline.h"
#include "tools/vendor/vendor_conversion.h"

namespace knap::tools {

// `read_list`, if given, gets the paths of the inputs, each ended by a NUL. It is for the Python
// package, which moves the result into place later.
void compile_command(CompileOptions flags, const FlagGiven& given, std::string output, bool dump_ir,
                     const std::string& read_list);

}  // namespace knap::tools
