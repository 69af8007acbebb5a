#include "targets/rockchip/selftest/selftest.h"

#include <fmt/core.h>
#include <sys/utsname.h>

#include <cmath>

#include "targets/rockchip/selftest/probe.h"

namespace knap::rockchip {
namespace {

constexpr size_t kShownValues = 8;

// Empty if they agree.
std::string difference(const std::vector<float>& npu, const std::vector<float>& cpu) {
  // Only FP16 has fractions, and its twin adds in another order.
  const bool exact =
      std::ranges::all_of(cpu, [](float value) { return value == std::floor(value); });
  std::string examples;
  size_t count = 0;
  for (size_t i = 0; i < cpu.size(); ++i) {
    if (std::abs(npu[i] - cpu[i]) <= (exact ? 0 : 0.002F * (1 + std::abs(cpu[i])))) continue;
    if (++count <= kShownValues) examples += fmt::format(" [{}] {} for {};", i, npu[i], cpu[i]);
  }
  return count == 0 ? ""
                    : fmt::format("DIFFERS in {} of {} values:{}", count, cpu.size(), examples);
}

std::string rounding_of(const std::vector<float>& halves) {
  constexpr std::pair<const char*, float (*)(float)> kRules[] = {
      {"ties to even", [](float x) { return std::nearbyint(x); }},
      {"ties away from zero", [](float x) { return std::round(x); }},
      {"ties up", [](float x) { return std::ceil(x); }},
      {"ties down", [](float x) { return std::floor(x); }},
      {"ties toward zero", [](float x) { return std::trunc(x); }}};
  for (const auto& [name, rule] : kRules) {
    bool fits = true;
    for (int x = -128; x < 128; ++x) fits &= halves[x + 128] == rule(static_cast<float>(x) / 2);
    if (fits) return name;
  }
  std::string text = "no known rule; halves of -8..8:";
  for (int x = -8; x <= 8; ++x) text += fmt::format(" {}", halves[x + 128]);
  return text;
}

}  // namespace

bool selftest(const Chip& chip, const std::function<std::unique_ptr<npu::Device>()>& open,
              FunctionRef<void(const std::string&)> print) {
  const npu::Policy policy{open, true, false};
  const bool can_pool = open()->can_pool();
  utsname system{};
  uname(&system);
  print(fmt::format("Knapper {} self-test on {}, {}, Linux {} {}\n", KNAPPER_VERSION,
                    open()->name(), chip.npu.title, system.release, system.machine));
  int wrong = 0;
  const auto try_all = [&](std::span<const Trial> trials,
                           FunctionRef<std::string(const Probe&)> judge) {
    for (const Trial& trial : trials) {
      print(fmt::format("  {:<36} {:<9} ", trial.name, trial.evidence));
      Probe probe(chip);
      trial.build(probe);
      print((probe.pools() && !can_pool ? "skipped: this driver cannot pool" : judge(probe)) +
            "\n");
    }
  };
  const auto ask_roundings = [&] {
    print("Roundings:\n");
    try_all(chip.rounding_questions(),
            [&](const Probe& probe) { return rounding_of(probe.run(policy)); });
  };
  try {
    // Before the LUT can hang it.
    if (chip.npu.doubts_lut) ask_roundings();
    print("Features, with the evidence so far:\n");
    try_all(chip.features(), [&](const Probe& probe) {
      const std::string text = difference(probe.run(policy), probe.run({}));
      wrong += text.empty() ? 0 : 1;
      return text.empty() ? "ok" : text;
    });
    if (!chip.npu.doubts_lut) ask_roundings();
  } catch (const Error& error) {
    print(fmt::format(
        "FAILED: {}\nStopped, as a hung NPU can spoil later jobs. Reboot before the next try.\n",
        error.what()));
    return false;
  }
  print(wrong == 0 ? "Every feature tried matches the CPU.\n"
                   : fmt::format("{} feature(s) differ from the CPU.\n", wrong));
  return wrong == 0;
}

}  // namespace knap::rockchip
