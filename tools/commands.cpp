#include "tools/commands.h"

#include <malloc.h>

#include <filesystem>
#include <fstream>

#include "compiler/ir/dump.h"
#include "compiler/simplify/simplify.h"
#include "quantize/ranges_file.h"
#include "runtime/format/container.h"
#include "runtime/io/file_guard.h"
#include "runtime/io/write_file.h"
#include "runtime/kernels/dispatch.h"
#include "targets/rk3588/simulator/disassemble.h"
#include "tools/analysis_report.h"
#include "tools/console.h"
#include "tools/console_log.h"
#include "tools/files_read.h"
#include "tools/onnx_report.h"
#include "tools/report.h"

namespace knap::tools {
namespace {

struct Output {
  const char* flag;
  std::string path;  // empty if it is not asked for
};

// Before the work, so that a refusal is quick and nothing has been written.
io::FileGuard check_outputs(const std::vector<std::string>& inputs, const CompileOptions& options,
                            std::vector<Output> outputs) {
  io::FileGuard files(inputs);
  outputs.push_back({"--save-ranges", options.save_ranges});
  for (const auto& [flag, path] : outputs) {
    if (path.empty()) continue;
    files.claim(path, flag);
    io::check_writable(path);
  }
  if (!options.save_ranges.empty())
    files.claim(quantize::weights_path_for(options.save_ranges), "--save-ranges");
  return files;
}

void write_paths(const std::string& list, const std::vector<std::string>& paths) {
  std::string text;
  for (const std::string& path : paths) text += path + '\0';
  io::write_file(list, {std::as_bytes(std::span(text))});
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
      print_result(join_text("== ", printable(describe(*step)), ", task ", number++,
                             "; addresses count from their operands\n",
                             rk3588::disassemble(rest.first(task.words()))));
      rest = rest.subspan(task.words());
    }
  }
}

}  // namespace

void compile_command(CompileOptions flags, const FlagGiven& given, std::string output, bool dump_ir,
                     const std::string& read_list) {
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
  const std::vector<std::string> inputs = conversion.files_read();
  check_outputs(inputs, flags, {{"-o", output}, {"--list-files-read", read_list}});
  Compiled compiled;
  conversion.run([&](const CompileOptions& options) { compiled = compile(options, log); });
  // Loading it first means that whatever is written also runs.
  Container container = open_container(compiled.blob.bytes());
  const Program program(std::move(container.model), container.constants, nullptr,
                        kernels::chosen());
  io::write_file(output, {compiled.blob.bytes()});
  if (!read_list.empty()) write_paths(read_list, inputs);
  print_result(join_text(printable(output), ": ", size_text(compiled.blob.size()), "\n",
                         summary(program), "  plan     at most ",
                         size_text(compiled.peak_live_bytes),
                         " of an instance's memory is in use at once\n"));
}

void analyze_command(const CompileOptions& flags, const FlagGiven& given, size_t samples, bool json,
                     const std::string& html) {
  ConsoleLog log;
  const Conversion conversion(flags, given, log);
  check_outputs(conversion.files_read(), flags, {{"--html", html}});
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
  io::FileGuard files = check_outputs(files_read(options), options, {{"-o", output}});
  ConsoleLog log;
  const auto nodes =
      simplify::simplify_onnx(options.model, output, options.import, log, std::move(files));
  print_result(
      join_text(printable(output), ": ", nodes.after, " node(s), from ", nodes.before, "\n"));
}

void inspect_command(const std::string& path, bool json, bool words) {
  if (is_onnx(path)) {
    require(!words, path, ": an ONNX file has no command words; compile it first");
    const import::Summary contents = import::summarize_onnx(path);
    return print_result(json ? onnx_report_json(contents) : onnx_report(contents));
  }
  const auto program = Program::from_file(path);
  if (words) return print_words(program->model());
  print_result(
      json ? summary_json(*program)
           : join_text(layer_table(*program), "\n", printable(path), "\n", summary(*program)));
}

}  // namespace knap::tools
