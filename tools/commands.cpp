#include "tools/commands.h"

#include <malloc.h>

#include <filesystem>
#include <fstream>

#include "compiler/ir/dump.h"
#include "compiler/simplify/simplify.h"
#include "runtime/format/container.h"
#include "runtime/io/write_file.h"
#include "runtime/kernels/dispatch.h"
#include "targets/rk3588/simulator/disassemble.h"
#include "tools/analysis_report.h"
#include "tools/console.h"
#include "tools/console_log.h"
#include "tools/onnx_report.h"
#include "tools/report.h"

namespace knap::tools {
namespace {

void check_output(const std::string& output, const std::string& model, const char* flag = "-o") {
  std::error_code ignored;
  require(!std::filesystem::equivalent(output, model, ignored), output,
          ": the output would replace the model; give ", flag, " another name");
  io::check_writable(output);
}

void check_ranges_file(const CompileOptions& options, const std::string& output) {
  if (options.save_ranges.empty()) return;
  const auto is_ranges_file = [&](const std::string& path) {
    std::error_code ignored;
    return std::filesystem::weakly_canonical(std::filesystem::absolute(path), ignored) ==
           std::filesystem::weakly_canonical(std::filesystem::absolute(options.save_ranges),
                                             ignored);
  };
  io::check_writable(options.save_ranges);
  require(!is_ranges_file(options.model) && (output.empty() || !is_ranges_file(output)),
          options.save_ranges,
          ": the ranges would replace the model or the output; give --save-ranges another name");
}

// As with the vendor's converter, a YAML's result may go into a folder, under the YAML's name for
// it.
std::string file_to_write(const std::string& output, const std::string& name) {
  std::error_code ignored;
  if (name.empty() || !std::filesystem::is_directory(output, ignored)) return output;
  return output / std::filesystem::path(name + ".knap").filename();
}

// By content, or failing that by name, so that a damaged file gets the right advice.
bool is_onnx(const std::string& path) {
  std::error_code ignored;
  std::string start(4, '\0');
  if (std::filesystem::is_regular_file(path, ignored))
    std::ifstream(path, std::ios::binary).read(start.data(), std::ssize(start));
  return start != "KNAP" && (start[0] == '\x08' || path.ends_with(".onnx"));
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

void compile_command(CompileOptions flags, const FlagGiven& given, std::string output,
                     bool dump_ir) {
  if (dump_ir) {
    flags.after_stage = [](const std::string& stage, const ir::Graph& graph) {
      print_result("== " + stage + "\n" + ir::dump(graph));
    };
  }
  // Freed weights then go back to the system, instead of leaving holes in the heap.
  mallopt(M_MMAP_THRESHOLD, 1 << 20);
  ConsoleLog log;
  const Conversion conversion(flags, given, log);
  output = file_to_write(output, conversion.name());
  for (const CompileOptions& options : {flags, conversion.options()}) {
    check_output(output, options.model);
    check_ranges_file(options, output);
  }
  Compiled compiled;
  conversion.run([&](const CompileOptions& options) { compiled = compile(options, log); });
  // Loading it first means that whatever is written also runs.
  Container container = open_container(compiled.blob.bytes());
  const Program program(std::move(container.model), container.constants, nullptr,
                        kernels::chosen());
  io::write_file(output, {compiled.blob.bytes()});
  print_result(join_text(output, ": ", size_text(compiled.blob.size()), "\n", summary(program),
                         "  plan     at most ", size_text(compiled.peak_live_bytes),
                         " of an instance's memory is in use at once\n"));
}

void analyze_command(const CompileOptions& flags, const FlagGiven& given, size_t samples, bool json,
                     const std::string& html) {
  ConsoleLog log;
  const Conversion conversion(flags, given, log);
  for (const CompileOptions& options : {flags, conversion.options()}) {
    if (!html.empty()) check_output(html, options.model, "--html");
    check_ranges_file(options, html);
  }
  Analysis analysis;
  conversion.run([&](const CompileOptions& options) { analysis = analyze(options, samples, log); });
  analysis.model = conversion.options().model;
  if (!html.empty()) {
    const std::string page = analysis_page(analysis);
    io::write_file(html, {std::as_bytes(std::span(page))});
  }
  print_result(json ? analysis_json(analysis) : analysis_table(analysis));
}

void simplify_command(const CompileOptions& options, const std::string& output) {
  check_output(output, options.model);
  ConsoleLog log;
  const auto nodes = simplify::simplify_onnx(options.model, output, options.import, log);
  print_result(join_text(output, ": ", nodes.after, " node(s), from ", nodes.before, "\n"));
}

void inspect_command(const std::string& path, bool json, bool words) {
  if (is_onnx(path)) {
    require(!words, path, ": an ONNX file has no command words; compile it first");
    const import::Summary contents = import::summarize_onnx(path);
    return print_result(json ? onnx_report_json(contents) : onnx_report(contents));
  }
  const auto program = Program::from_file(path);
  if (words) return print_words(program->model());
  print_result(json ? summary_json(*program)
                    : join_text(layer_table(*program), "\n", path, "\n", summary(*program)));
}

}  // namespace knap::tools
