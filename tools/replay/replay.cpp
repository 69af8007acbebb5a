#include "tools/replay/replay.h"

#include <fmt/core.h>

#include "runtime/core/error.h"
#include "support/file_guard.h"
#include "support/write_file.h"
#include "targets/registry.h"
#include "targets/rockchip/sim/job_folder.h"
#include "tools/common/console.h"

namespace knap::tools {
namespace {

std::string describe(const rockchip::Comparison& comparison, double tolerance) {
  const std::string verdict =
      comparison.different == 0
          ? fmt::format("all {} values match", comparison.compared)
          : fmt::format("{} of {} values differ, the first at byte {}", comparison.different,
                        comparison.compared, comparison.first_offset);
  return fmt::format("{} (largest difference {:g}, tolerance {:g})\n", verdict,
                     comparison.largest_difference, tolerance);
}

}  // namespace

void replay_command(const ReplayOptions& options, const std::string& output) {
  io::check_writable(output);
  const rockchip::JobFolder job = rockchip::read_job_folder(options.folder);
  io::FileGuard(job.files).claim(output, "-o");
  const rockchip::Chip* chip =
      job.chip.empty() ? &targets::default_chip() : targets::find_chip(job.chip);
  require(chip != nullptr, options.folder, ": there is no simulator of the chip '", job.chip,
          "'; \"chip\" can be ", npu::list_of_chips(&npu::Chip::name));
  const rockchip::JobResult result =
      in_context([&] { return options.folder; },
                 [&] { return rockchip::run_job(*chip, job, options.simulator); });
  for (const std::string& warning : result.warnings) print_message("warning: " + warning);
  io::write_file(output, {result.output});
  print_result(join_text(printable(output), ": ", result.output.size(), " bytes\n"));

  if (job.expected.empty()) {
    const char* nothing = "the job has no expected output to compare with";
    require(!options.check, options.folder, ": ", nothing);
    return print_result(join_text(nothing, "\n"));
  }
  const rockchip::Comparison comparison = rockchip::compare_output(job, result.output);
  print_result(describe(comparison, job.tolerance));
  require(!options.check || comparison.different == 0, options.folder,
          ": the output is not the expected one");
}

}  // namespace knap::tools
