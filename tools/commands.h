// The subcommands of `knapper`, after their flags are parsed.
#pragma once

#include <string>

#include "tools/pipeline.h"
#include "tools/vendor_conversion.h"

namespace knap::tools {

// `read_list`, if given, gets the paths of the inputs, each ended by a NUL. It is for the Python
// package, which moves the result into place later.
void compile_command(CompileOptions flags, const FlagGiven& given, std::string output, bool dump_ir,
                     const std::string& read_list);
// `html` is the page to write, if any.
void analyze_command(const CompileOptions& flags, const FlagGiven& given, size_t samples, bool json,
                     const std::string& html);
void simplify_command(const CompileOptions& options, const std::string& output);
void inspect_command(const std::string& path, bool json, bool words);

}  // namespace knap::tools
