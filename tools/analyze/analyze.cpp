#include "tools/analyze/analyze.h"

#include <filesystem>

#include "compiler/text.h"
#include "support/write_file.h"
#include "tools/analyze/analysis_report.h"
#include "tools/common/console.h"
#include "tools/common/console_log.h"
#include "tools/common/outputs.h"

namespace knap::tools {

namespace {

std::string compile_command_for(const std::string& model, const std::vector<std::string>& words) {
  const std::string output = std::filesystem::path(model).filename().replace_extension(".knap");
  std::string command =
      "knapper compile -o " + shell_word(output.starts_with('-') ? "./" + output : output);
  for (size_t i = 0; i < words.size(); ++i) {
    const std::string flag = words[i].substr(0, words[i].find('='));
    if (flag == "--samples" || flag == "--html") {
      i += flag == words[i] ? 1 : 0;
    } else if (flag != "--json") {
      command += " " + shell_word(words[i]);
    }
  }
  return command;
}

}  // namespace

void analyze_command(const CompileOptions& flags, const FlagGiven& given,
                     const AnalyzeOptions& options) {
  const std::string& html = options.html;
  ConsoleLog log;
  const Conversion conversion(flags, given, log);
  const auto check = [&](const std::vector<std::string>& files_read) {
    check_outputs(files_read, flags, {{"--html", html}});
    require(!conversion.options().calibration.empty(), conversion.options().model,
            ": analyze needs sample inputs; add --calibration with a folder or list of pictures or "
            ".npy files");
  };
  const Analysis analysis = analyze(conversion.checked_options(check), options.samples,
                                    compile_command_for(flags.model, options.words), log);
  if (!html.empty()) {
    const std::string page = analysis_page(analysis);
    io::write_file(html, {std::as_bytes(std::span(page))});
  }
  print_result(options.json ? analysis_json(analysis) : analysis_table(analysis));
}

}  // namespace knap::tools
