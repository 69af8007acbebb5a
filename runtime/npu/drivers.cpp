#include "runtime/npu/drivers.h"

#include <algorithm>
#include <array>
#include <cerrno>
#include <cstring>

#include "runtime/core/error.h"

namespace knap::npu {
namespace {

struct NodeFamily {
  const char* folder;
  const char* prefix;
  bool drm;
};

// Cards come last, as opening one can make this process the display's master.
constexpr std::array<NodeFamily, 4> kNodeFamilies = {{{"/dev/accel", "accel", true},
                                                      {"/dev/dri", "renderD", true},
                                                      {"/dev", "rknpu", false},
                                                      {"/dev/dri", "card", true}}};

// Other chips have the same drivers and other registers. A container may hide the device tree.
void check_chip(System& system) {
  std::string names = system.read_text("/proc/device-tree/compatible");
  if (names.empty() || names.find("rockchip,rk3588") != std::string::npos) return;
  // The list ends with the chip.
  if (names.back() == '\0') names.pop_back();
  fail(KNAP_ERROR_DEVICE, "this chip is '", names.substr(names.rfind('\0') + 1),
       "', not an RK3588");
}

}  // namespace

std::unique_ptr<Device> open_device(System& system) {
  check_chip(system);
  std::string obstacle;
  for (const NodeFamily& family : kNodeFamilies) {
    for (const std::string& name : system.names_in(family.folder)) {
      if (family.drm ? !name.starts_with(family.prefix) : name != family.prefix) continue;
      const std::string path = join_text(family.folder, "/", name);
      const int fd = system.open(path);
      if (fd < 0 && obstacle.empty()) {
        obstacle = join_text("; ", path, " could not be opened (", std::strerror(-fd), ")",
                             fd == -EACCES ? ", so add this user to that file's group" : "");
      }
      if (fd < 0) continue;
      Node node(system, fd);
      if (!family.drm) return make_rknpu_device(std::move(node), RknpuNode::kMisc);
      // Any other request means something else to a GPU or a display.
      const std::string driver = node.drm_name();
      if (driver == "rocket") return make_rocket_device(std::move(node));
      if (driver == "rknpu") return make_rknpu_device(std::move(node), RknpuNode::kDrm);
    }
  }
  fail(KNAP_ERROR_DEVICE, "found no NPU with a 'rocket' or 'rknpu' driver", obstacle);
}

}  // namespace knap::npu
