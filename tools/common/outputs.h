// The files that a command of the compiler is to write.
#pragma once

#include "support/file_guard.h"
#include "tools/pipeline.h"

namespace knap::tools {

struct Output {
  const char* flag;
  std::string path;  // empty if it is not asked for
};

// Before the work, so that a refusal is quick and nothing has been written.
io::FileGuard check_outputs(const std::vector<std::string>& inputs, const CompileOptions& options,
                            std::vector<Output> outputs);

}  // namespace knap::tools
