#include "runtime/npu/check/ledger.h"

#include <fcntl.h>
#include <sys/stat.h>

#include <cinttypes>
#include <cstdio>
#include <fstream>

#include "runtime/core/error.h"
#include "runtime/core/per_process.h"
#include "runtime/format/container.h"
#include "support/descriptor.h"

namespace knap::npu {
namespace {

// A file has a line of "remedy subject" for each time-out.
constexpr std::array<std::string_view, 4> kRemedyWords = {"layer", "kind", "jobs", "model"};

std::string page_name(uint64_t model, const std::string& device) {
  const std::string setting = join_text(KNAPPER_VERSION, " ", device);
  std::array<char, 48> name{};
  std::snprintf(name.data(), name.size(), "time-outs-%016" PRIx64 "-%08" PRIx32 ".txt", model,
                crc32(std::as_bytes(std::span(setting))));
  return name.data();
}

std::vector<Finding> read_time_outs(const std::string& file) {
  const std::string problem =
      join_text("the NPU timed out on this model before (delete ", file, " to try again)");
  std::vector<Finding> findings;
  std::ifstream lines(file);
  std::string word;
  for (uint32_t subject = 0; lines >> word >> subject;) {
    // A time-out is never blamed on one layer alone.
    const auto* found = std::find(kRemedyWords.begin() + 1, kRemedyWords.end(), word);
    if (found == kRemedyWords.end()) break;
    findings.push_back({static_cast<Remedy>(found - kRemedyWords.begin()), subject, problem, true});
  }
  return findings;
}

// Where it fails, the time-out is only forgotten at exit.
void write_time_out(const std::string& file, const Finding& finding) {
  // Not std::filesystem, which the boards' library would have to carry.
  for (size_t end = 0; (end = file.find('/', end + 1)) != std::string::npos;)
    mkdir(file.substr(0, end).c_str(), 0777);
  const Descriptor out(
      ::open(file.c_str(), O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC | O_NOFOLLOW, 0644));
  const std::string line =
      join_text(kRemedyWords[static_cast<size_t>(finding.remedy)], " ", finding.subject, "\n");
  // A board whose NPU hangs may be about to lose its power.
  if (out && write(out.get(), line.data(), line.size()) > 0) fsync(out.get());
}

}  // namespace

void Ledger::Page::add(const Finding& finding) {
  record_.findings.push_back(finding);
  if (finding.timed_out && !file_.empty()) write_time_out(file_, finding);
}

Ledger::Page Ledger::open(uint64_t model, const std::string& device) {
  const std::string name = page_name(model, device);
  std::string file = folder_.empty() ? "" : join_text(folder_, "/", name);
  std::unique_lock lock(mutex_);
  if (!records_.contains(name))
    records_.emplace(name, file.empty() ? Record{} : Record{read_time_outs(file)});
  return {std::move(lock), records_.at(name), std::move(file)};
}

std::string cache_folder() {
  if (const char* chosen = secure_getenv("KNAPPER_CACHE_DIR")) return chosen;
  for (const auto& [variable, below] :
       {std::pair{"XDG_CACHE_HOME", "/knapper"}, std::pair{"HOME", "/.cache/knapper"}}) {
    const char* folder = secure_getenv(variable);
    if (folder != nullptr && *folder == '/') return join_text(folder, below);
  }
  return {};
}

Ledger& process_ledger() {
  return per_process<Ledger>([] { return Ledger(cache_folder()); });
}

}  // namespace knap::npu
