#include "tools/commands.h"

#include <filesystem>

#include "compiler/ir/dump.h"
#include "runtime/io/write_file.h"
#include "targets/rk3588/simulator/disassemble.h"
#include "tools/console.h"
#include "tools/console_log.h"
#include "tools/report.h"

namespace knap::tools {
namespace {

void check_output(const std::string& output, const std::string& model) {
  std::error_code ignored;
  require(!std::filesystem::equivalent(output, model, ignored), output,
          ": the output would replace the model; give -o another name");
  io::check_writable(output);
}

void print_words(const fb::ModelT& model) {
  for (const auto& step : model.steps) {
    if (step->npu == nullptr) continue;
    std::span<const uint64_t> rest = step->npu->words;
    int number = 0;
    for (const fb::NpuTask& task : step->npu->tasks) {
      print_result(join_text("== ", describe(*step), ", task ", number++,
                             "; addresses count from their operands\n",
                             rk3588::disassemble(rest.first(task.words()))));
      rest = rest.subspan(task.words());
    }
  }
}

}  // namespace

void compile_command(CompileOptions options, const std::string& output, bool dump_ir) {
  check_output(output, options.model);
  if (dump_ir) {
    options.after_stage = [](const std::string& stage, const ir::Graph& graph) {
      print_result("== " + stage + "\n" + ir::dump(graph));
    };
  }
  ConsoleLog log;
  const Compiled compiled = compile(options, log);
  // Loading it first means that whatever is written also runs.
  const auto program = Program::from_memory(compiled.blob.bytes());
  io::write_file(output, {compiled.blob.bytes()});
  print_result(join_text(output, ": ", size_text(compiled.blob.size()), "\n", summary(*program)));
}

void inspect_command(const std::string& path, bool json, bool words) {
  const auto program = Program::from_file(path);
  if (words) return print_words(program->model());
  print_result(json ? summary_json(*program)
                    : join_text(layer_table(*program), "\n", path, "\n", summary(*program)));
}

}  // namespace knap::tools
