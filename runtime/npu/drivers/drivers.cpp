#include "runtime/npu/drivers/drivers.h"

#include <algorithm>
#include <array>
#include <cerrno>
#include <cstring>

#include "runtime/core/error.h"
#include "runtime/npu/drivers/board.h"

namespace knap::npu {
namespace {

struct NodeFamily {
  const char* folder;
  const char* prefix;
  const char* sysfs_class;
  bool drm;
};

// Cards come last, as opening one can make this process the display's master.
constexpr std::array<NodeFamily, 4> kNodeFamilies = {{{"/dev/accel", "accel", "accel", true},
                                                      {"/dev/dri", "renderD", "drm", true},
                                                      {"/dev", "rknpu", "misc", false},
                                                      {"/dev/dri", "card", "drm", true}}};

// Null if the node is no NPU's.
std::unique_ptr<Device> device_of(Node node, const NodeFamily& family, const std::string& name) {
  // Any other request means something else to a GPU or a display.
  const std::string driver = family.drm ? node.drm_driver().name : "rknpu";
  if (driver != "rocket" && driver != "rknpu") return nullptr;
  System& system = node.system();
  const std::string folder = join_text("/sys/class/", family.sysfs_class, "/", name);
  const std::string platform_driver = driver == "rocket" ? "rocket" : "RKNPU";
  const Chip& chip = confirmed_chip(system, folder, platform_driver);
  const Board board{chip, join_text(chip.compatibles[0], ", Linux ",
                                    system.read_text("/proc/sys/kernel/osrelease"))};
  if (driver == "rocket") return make_rocket_device(std::move(node), board);
  return make_rknpu_device(std::move(node), family.drm ? RknpuNode::kDrm : RknpuNode::kMisc, board);
}

const char* way_to_access(const NodeFamily& family) {
  return std::string_view(family.prefix) == "accel"
             ? ", so add this user to that file's group, after installing Knapper's udev rule if "
               "that is root"
             : ", so add this user to that file's group";
}

}  // namespace

std::unique_ptr<Device> open_device(System& system) {
  refuse_other_chip(system);
  std::string obstacle;
  for (const NodeFamily& family : kNodeFamilies) {
    for (const std::string& name : system.names_in(family.folder)) {
      if (family.drm ? !name.starts_with(family.prefix) : name != family.prefix) continue;
      const std::string path = join_text(family.folder, "/", name);
      const int fd = system.open(path);
      if (fd < 0 && obstacle.empty()) {
        obstacle = join_text("; ", path, " could not be opened (", std::strerror(-fd), ")",
                             fd == -EACCES ? way_to_access(family) : "");
      }
      if (fd < 0) continue;
      if (auto device = device_of(Node(system, fd), family, name)) return device;
    }
  }
  fail(KNAP_ERROR_DEVICE, "found no NPU with a 'rocket' or 'rknpu' driver", obstacle);
}

}  // namespace knap::npu
