// `knapper analyze`, after its flags are parsed.
#pragma once

#include "tools/pipeline.h"
#include "tools/vendor/vendor_conversion.h"

namespace knap::tools {

struct AnalyzeOptions {
  int samples = 4;
  bool json = false;
  std::string html;                // the page to write, if any
  std::vector<std::string> words;  // all that follow `analyze`
};

void analyze_command(const CompileOptions& flags, const FlagGiven& given,
                     const AnalyzeOptions& options);

}  // namespace knap::tools
