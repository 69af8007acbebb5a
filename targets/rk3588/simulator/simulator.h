// One RK3588 NPU core, as seen through device memory and command words.
// A task that would hang the chip or silently go wrong is an Error with KNAP_ERROR_DEVICE.
#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "runtime/npu/device.h"

namespace knap::rk3588 {

struct SimOptions {
  // The other reported tie rule of the output converter (erratum C1).
  bool ties_always_away = false;
  // A task that rests on an unknown rounding or an unproven form is an error, not a warning.
  bool strict = false;
};

// The NPU's address space. The caller owns the bytes.
class SimMemory {
 public:
  // Regions must not overlap, nor reach past 4 GiB.
  void map(uint32_t address, std::span<std::byte> bytes, bool writable = true);
  void unmap(uint32_t address);

  // The range must lie inside one region. `what` names it in the error.
  std::span<const std::byte> read(int64_t address, int64_t size, const char* what) const;
  std::span<std::byte> write(int64_t address, int64_t size, const char* what) const;

 private:
  struct Region {
    std::span<std::byte> bytes;
    bool writable;
  };
  std::span<std::byte> find(int64_t address, int64_t size, const char* what, bool writing) const;

  std::map<int64_t, Region> regions_;
};

// Whether a chained task's words are fetched while the task before it runs.
enum class Prefetch { kOff, kOn };

class Simulator {
 public:
  // The memory must outlive the simulator. Its regions may change between calls.
  explicit Simulator(const SimMemory& memory, SimOptions options = {});
  ~Simulator();

  // Makes the registers, the LUT and the on-chip buffer undefined, and counts tasks from 0 again.
  void begin_job();

  // Runs one task, whose `words` include its tail, and ignores its link. Gives the started blocks.
  uint8_t run_task(uint32_t address, uint32_t words);

  // Runs `count` linked tasks. `amount` is the first one's REGISTER_AMOUNTS: its pairs of words,
  // less one. Gives what ran, each with the even number of words that the chip fetched.
  std::vector<npu::Task> run_chain(uint32_t address, uint32_t amount, uint32_t count,
                                   Prefetch prefetch);

  // Since begin_job(), each naming its task.
  const std::vector<std::string>& warnings() const;

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace knap::rk3588
