#include "tools/compile/compile.h"

#include <fmt/core.h>
#include <malloc.h>

#include <filesystem>

#include "compiler/ir/dump.h"
#include "runtime/model.h"
#include "support/write_file.h"
#include "tools/common/console.h"
#include "tools/common/console_log.h"
#include "tools/common/estimate.h"
#include "tools/common/outputs.h"
#include "tools/common/report.h"

namespace knap::tools {
namespace {

// As with the vendor's converter, a YAML's result may go into a folder, under the YAML's name for
// it.
std::string file_to_write(const std::string& output, const std::string& name) {
  std::error_code ignored;
  if (name.empty() || !std::filesystem::is_directory(output, ignored)) return output;
  return output / std::filesystem::path(name + ".knap").filename();
}

std::string repair_text(const quantize::Repair& repair, const Program& program) {
  if (repair.layers.empty()) return "";
  return fmt::format(
      "  repair   {} layer(s) widened from INT8, for {:+.2f} ms a frame by the estimate; "
      "--pure-int8 takes {:.2f}\n",
      repair.layers.size(), (estimate_frame(program).frame() - repair.pure_microseconds) / 1000,
      repair.pure_microseconds / 1000);
}

}  // namespace

void compile_command(CompileOptions flags, const FlagGiven& given, std::string output,
                     bool dump_ir) {
  if (dump_ir) {
    flags.after_stage = [](std::string_view stage, const ir::Graph& graph) {
      print_result(join_text("== ", stage, "\n", ir::dump(graph)));
    };
  }
  // Freed weights then go back to the system, instead of leaving holes in the heap.
  mallopt(M_MMAP_THRESHOLD, 1 << 20);
  ConsoleLog log;
  const Conversion conversion(flags, given, log);
  output = file_to_write(output, conversion.name());
  std::vector<std::string> inputs;
  const auto check = [&](const std::vector<std::string>& files_read) {
    inputs = files_read;
    check_outputs(inputs, flags, {{"-o", output}});
  };
  const Compiled compiled = compile(conversion.checked_options(check), log);
  // Loading it first means that whatever is written also runs.
  const Model model(open_container(compiled.blob.bytes()), nullptr);
  io::write_file(output, {compiled.blob.bytes()});
  // For the Python package, which moves the result into place later.
  print_files_read(inputs);
  print_result(join_text(printable(output), ": ", size_text(compiled.blob.size()), "\n",
                         summary(model.programs().front()),
                         repair_text(compiled.repair, model.programs().front()),
                         "  plan     at most ", size_text(compiled.peak_live_bytes),
                         " of an instance's memory is in use at once\n"));
}

}  // namespace knap::tools
