#include "tools/inspect/inspect.h"

#include <filesystem>
#include <fstream>

#include "runtime/model.h"
#include "targets/registry.h"
#include "tools/common/console.h"
#include "tools/common/report.h"
#include "tools/inspect/onnx_report.h"

namespace knap::tools {
namespace {

// By content, or failing that by name, so that a damaged file gets the right advice.
bool is_onnx(const std::string& path) {
  std::error_code ignored;
  std::string start(4, '\0');
  if (std::filesystem::is_regular_file(path, ignored))
    std::ifstream(path, std::ios::binary).read(start.data(), std::ssize(start));
  return start != "KNAP" && (start[0] == '\x08' || path.ends_with(".onnx"));
}

void print_words(const Program& program) {
  const rockchip::Chip* chip = targets::find_chip(program.model().target());
  for (const auto& step : program.plan().steps) {
    if (step->npu == nullptr) continue;
    require(chip != nullptr, "its commands are for '", program.model().target(),
            "', which this release does not know; update Knapper");
    std::span<const uint64_t> rest = step->npu->words;
    int number = 0;
    for (const fb::NpuTask& task : step->npu->tasks) {
      print_result(join_text("== ", printable(describe(*step)), ", task ", number++,
                             "; addresses count from their operands\n",
                             chip->registers().disassemble(rest.first(task.words()))));
      rest = rest.subspan(task.words());
    }
  }
}

}  // namespace

void inspect_command(const std::string& path, bool json, bool words) {
  if (is_onnx(path)) {
    require(!words, path, ": an ONNX file has no command words; compile it first");
    const import::Summary contents = import::summarize_onnx(path);
    return print_result(json ? onnx_report_json(contents) : onnx_report(contents));
  }
  const auto program = program_of(Model::from_file(path));
  if (words) return print_words(*program);
  print_result(
      json ? summary_json(*program)
           : join_text(layer_table(*program), "\n", printable(path), "\n", summary(*program)));
}

}  // namespace knap::tools
