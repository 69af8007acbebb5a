#include "tools/simplify/simplify.h"

#include "compiler/simplify/simplify.h"
#include "tools/common/console.h"
#include "tools/common/console_log.h"
#include "tools/common/files_read.h"
#include "tools/common/outputs.h"

namespace knap::tools {

void simplify_command(const CompileOptions& options, const std::string& output) {
  io::FileGuard files = check_outputs(files_read(options), options, {{"-o", output}});
  ConsoleLog log;
  const auto nodes =
      simplify::simplify_onnx(options.model, output, options.import, log, std::move(files));
  print_result(
      join_text(printable(output), ": ", nodes.after, " node(s), from ", nodes.before, "\n"));
}

}  // namespace knap::tools
