#include "targets/rockchip/selftest/selftest.h"

#include "targets/registry.h"
#include "tools/common/arguments.h"
#include "tools/common/console.h"
#include "tools/run/devices.h"
#include "tools/run/run_model.h"

namespace knap::tools {

void run_selftest(const std::string& device, const std::string& chip) {
  const std::string target = parse_target(chip);
  require(target.empty() || targets::find_chip(target) != nullptr,
          "--chip: there is no simulator of '", chip, "'; name ",
          npu::list_of_chips(&npu::Chip::name));
  const auto open = [&] { return open_device(device, target); };
  require(rockchip::selftest(*targets::find_chip(open()->chip().name), open, &print_result),
          "the self-test failed; please send us the report above, and compile with --proven-only "
          "or run with --device cpu meanwhile");
}

}  // namespace knap::tools
