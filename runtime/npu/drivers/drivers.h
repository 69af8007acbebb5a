// The two kernel drivers, and how to find one.
#pragma once

#include <memory>

#include "runtime/npu/device.h"
#include "runtime/npu/drivers/node.h"

namespace knap::npu {

// Opens a file of its own, which lets the kernel give it a core of its own.
// Without a known chip's NPU it throws an Error that says why.
std::unique_ptr<Device> open_device(System& system = linux_system());

struct Board {
  const Chip& chip;
  std::string description;  // of the chip and the kernel
};

std::unique_ptr<Device> make_rocket_device(Node node, const Board& board);

// The vendor's driver has one of two faces, by how the kernel was built.
enum class RknpuNode { kDrm, kMisc };
std::unique_ptr<Device> make_rknpu_device(Node node, RknpuNode kind, const Board& board);

}  // namespace knap::npu
