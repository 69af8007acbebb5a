// One NPU core, as seen through device memory and command words. Each chip has its own.
// A task that would hang the chip or silently go wrong is an Error with KNAP_ERROR_DEVICE.
#pragma once

#include <string>
#include <vector>

#include "runtime/npu/device.h"
#include "targets/rockchip/sim/memory.h"

namespace knap::rockchip {

struct SimOptions {
  // The other reported tie rule of the output converter (erratum C1).
  bool ties_always_away = false;
  // A task that rests on an unknown rounding or an unproven form is an error, not a warning.
  bool strict = false;
  // The FP16 LUT's fault gives the chip's wrong values and a warning, not an error.
  bool shows_lut_fault = false;
};

// Whether a chained task's words are fetched while the task before it runs.
enum class Prefetch { kOff, kOn };

class SimCore {
 public:
  virtual ~SimCore() = default;

  // Makes the registers, the LUT and the on-chip buffer undefined, and counts tasks from 0 again.
  virtual void begin_job() = 0;

  // As a kernel that writes the LUT's 1026 entries itself does, before the first task.
  virtual void load_lut(std::span<const int16_t> entries) = 0;

  // Runs one task, whose `words` include its tail, and ignores its link. Gives the started blocks.
  virtual uint8_t run_task(uint32_t address, uint32_t words) = 0;

  // Runs `count` linked tasks. `amount` is the first one's REGISTER_AMOUNTS. Gives what ran, each
  // with the number of words that the chip fetched.
  virtual std::vector<npu::Task> run_chain(uint32_t address, uint32_t amount, uint32_t count,
                                           Prefetch prefetch) = 0;

  // Since begin_job(), each naming its task.
  virtual const std::vector<std::string>& warnings() const = 0;
};

}  // namespace knap::rockchip
