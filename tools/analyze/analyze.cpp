#include "tools/analyze/analyze.h"

#include "support/write_file.h"
#include "tools/analyze/analysis_report.h"
#include "tools/common/console.h"
#include "tools/common/console_log.h"
#include "tools/common/outputs.h"

namespace knap::tools {

void analyze_command(const CompileOptions& flags, const FlagGiven& given, size_t samples, bool json,
                     const std::string& html) {
  ConsoleLog log;
  const Conversion conversion(flags, given, log);
  const auto check = [&](const std::vector<std::string>& files_read) {
    check_outputs(files_read, flags, {{"--html", html}});
    require(!conversion.options().calibration.empty(), conversion.options().model,
            ": analyze needs sample inputs; add --calibration with a folder or list of pictures or "
            ".npy files");
  };
  const Analysis analysis = analyze(conversion.checked_options(check), samples, log);
  if (!html.empty()) {
    const std::string page = analysis_page(analysis);
    io::write_file(html, {std::as_bytes(std::span(page))});
  }
  print_result(json ? analysis_json(analysis) : analysis_table(analysis));
}

}  // namespace knap::tools
