// The weights that instances have put into NPU memory, for further instances to use.
#pragma once

#include <map>
#include <mutex>

#include "runtime/core/function_ref.h"
#include "runtime/core/per_process.h"
#include "runtime/npu/device.h"
#include "runtime/program.h"

namespace knap::npu {

// For the devices of one driver. Threads may share it.
class WeightShelf {
 public:
  using Weights = std::shared_ptr<DeviceBuffer>;

  // They last as long as someone holds them, which must be no longer than the program.
  Weights find_or_load(const Program& program, FunctionRef<Weights()> load) {
    const std::lock_guard lock(mutex_);
    std::erase_if(weights_, [](const auto& entry) { return entry.second.expired(); });
    Weights weights = weights_[&program].lock();
    if (!weights) weights_[&program] = weights = load();
    return weights;
  }

 private:
  std::mutex mutex_;
  std::map<const Program*, std::weak_ptr<DeviceBuffer>> weights_;
};

inline WeightShelf& process_shelf() {
  return per_process<WeightShelf>([] { return WeightShelf(); });
}

}  // namespace knap::npu
