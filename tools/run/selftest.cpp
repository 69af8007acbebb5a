#include "targets/rk3588/selftest/selftest.h"

#include "tools/common/console.h"
#include "tools/run/devices.h"
#include "tools/run/run_model.h"

namespace knap::tools {

void run_selftest(const std::string& device) {
  require(rk3588::selftest([&] { return open_device(device); }, &print_result),
          "the self-test failed; please send us the report above, and compile with --proven-only "
          "or run with --device cpu meanwhile");
}

}  // namespace knap::tools
