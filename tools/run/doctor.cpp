#include "tools/run/doctor.h"

#include <fmt/format.h>

#include <cstdlib>

#include "runtime/core/thread_pool.h"
#include "runtime/kernels/dispatch.h"
#include "runtime/model.h"
#include "runtime/npu/drivers/board.h"
#include "runtime/npu/drivers/drivers.h"
#include "support/printable.h"
#include "tools/common/console.h"
#include "tools/common/json.h"

namespace knap::tools {
namespace {

std::string first_line(npu::System& system, const std::string& path) {
  const std::string text = system.read_text(path);
  return text.substr(0, text.find('\n'));
}

// Without opening a node, which may not be allowed.
std::string loaded_driver(npu::System& system) {
  const auto is_loaded = [&](const std::string& driver) {
    return std::ranges::count(system.names_in("/sys/bus/platform/drivers/" + driver), "uevent") > 0;
  };
  if (is_loaded("rocket")) return "rocket";
  return is_loaded("RKNPU") ? "rknpu" : "";
}

void read_clock(npu::System& system, const npu::Chip* chip, Diagnosis& found) {
  for (const std::string& name : system.names_in("/sys/class/devfreq")) {
    if (!name.ends_with("npu")) continue;
    const std::string folder = "/sys/class/devfreq/" + name;
    const auto megahertz = [&](const char* file) {
      return std::strtoll(first_line(system, folder + file).c_str(), nullptr, 10) / 1'000'000;
    };
    const std::string governor = first_line(system, folder + "/governor");
    const auto now = megahertz("/cur_freq"), highest = megahertz("/max_freq");
    found.clock = fmt::format("{} MHz of at most {}, governor {}", now, highest, governor);
    // The other governors raise it under load.
    if (now < highest && (governor == "powersave" || governor == "userspace")) {
      found.fixes.push_back(fmt::format(
          "the NPU's clock is held low; as root, write 'performance' to {}/governor", folder));
    }
    return;
  }
  found.clock = "not shown by this kernel";
  if (found.driver.starts_with("rocket") && chip != nullptr && !chip->mainline_clock.empty())
    found.clock += fmt::format("; {}", chip->mainline_clock);
}

}  // namespace

Diagnosis diagnose(npu::System& system) {
  Diagnosis found{.chip = npu::chip_in_device_tree(system),
                  .cpu = fmt::format("{} kernels, on {} thread(s) by default",
                                     kernels::chosen().name, default_thread_count()),
                  .driver = loaded_driver(system),
                  .access = "none",
                  .target = std::string(kCpuTarget)};
  const npu::Chip* known = nullptr;
  const auto use = [&](const npu::Chip& chip) {
    known = &chip;
    found.chip = chip.title;
    found.target = chip.name;
  };
  std::string problem;
  try {
    if (!found.chip.empty()) use(npu::confirmed_chip(system, "", ""));
    const auto device = npu::open_device(system);
    use(device->chip());
    found.driver = device->identity().substr(0, device->identity().find('\n'));
    found.access = "read and write";
    found.npu_works = true;
  } catch (const Error& error) {
    problem = error.what();
  }
  const bool is_known = known != nullptr, is_hidden = found.chip.empty();
  if (is_hidden) found.chip = "not named by a device tree";
  if (!is_known && !is_hidden) found.chip += ", which has no NPU that Knapper drives";
  if (!found.npu_works && (is_known || (is_hidden && !found.driver.empty()))) {
    if (is_known && found.driver.empty()) {
      problem += "; use Rockchip's 5.10 or 6.1 kernel";
      if (!known->mainline_kernel.empty())
        problem += fmt::format(", or {}", known->mainline_kernel);
    } else if (problem.ends_with("driver")) {
      problem +=
          "; enable the NPU in the device tree, and in a container pass its node with --device";
    }
    found.fixes.push_back(problem);
  }
  if (found.driver.empty()) found.driver = "none";
  read_clock(system, known, found);
  return found;
}

void run_doctor(bool json) {
  const Diagnosis found = diagnose(npu::linux_system());
  const std::pair<const char*, const std::string&> rows[] = {
      {"chip", found.chip},     {"cpu", found.cpu},     {"driver", found.driver},
      {"access", found.access}, {"clock", found.clock}, {"target", found.target}};
  if (json) {
    Json report{{"npu", found.npu_works}, {"fixes", found.fixes}};
    for (const auto& [name, value] : rows) report[name] = value;
    print_result(json_text(report));
  } else {
    std::string text;
    for (const auto& [name, value] : rows) text += fmt::format("{:8}{}\n", name, printable(value));
    for (const std::string& fix : found.fixes) text += fmt::format("fix     {}\n", printable(fix));
    print_result(
        fmt::format("{}Compile with --target {}.{}\n", text, found.target,
                    found.npu_works ? " To try the NPU, run knapper-run --selftest." : ""));
  }
  if (!found.npu_works && !found.fixes.empty())
    fail(KNAP_ERROR_DEVICE, "the NPU cannot be used until that is fixed");
}

}  // namespace knap::tools
