#include "tools/simplify/simplify.h"

#include "compiler/simplify/simplify.h"
#include "tools/common/console.h"
#include "tools/common/console_log.h"

namespace knap::tools {

void simplify_command(const CompileOptions& options, const std::string& output) {
  ConsoleLog log;
  const auto nodes = simplify::simplify_onnx(options.model, output, options.import, log);
  print_result(
      join_text(printable(output), ": ", nodes.after, " node(s), from ", nodes.before, "\n"));
}

}  // namespace knap::tools
