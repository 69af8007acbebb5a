// The PC block, which the chips share: it fetches command words, starts the other blocks and
// follows links.
#pragma once

#include <optional>

#include "targets/rockchip/sim/traffic.h"

namespace knap::rockchip::sim {

class Sequencer : public SimCore {
 public:
  void begin_job() final;
  void load_lut(std::span<const int16_t> entries) override;
  uint8_t run_task(uint32_t address, uint32_t words) final;
  std::vector<npu::Task> run_chain(uint32_t address, uint32_t amount, uint32_t count,
                                   Prefetch prefetch) final;
  const std::vector<std::string>& warnings() const final { return warnings_; }

 protected:
  struct Limits {
    int atom_bytes;
    uint32_t most_tasks;
    uint32_t words_per_amount = 2;
    uint32_t most_words = words_per_amount << 16;
  };
  struct Start {
    uint32_t address;
    uint8_t blocks;
    Prefetch prefetch;
    bool follows;  // another task of the same kick
    bool ends_chain;
    std::optional<uint32_t> next_address, next_amount;
  };

  Sequencer(const SimMemory& memory, SimOptions options, Limits limits)
      : memory_(memory), options_(options), limits_(limits) {}

  virtual void forget() = 0;
  virtual void write(Traffic& traffic, uint16_t offset, uint32_t value) = 0;
  // Gives all the task's doubts.
  virtual std::vector<std::string> start(Traffic& traffic, const Start& start) = 0;

 private:
  void run(Start& task, uint32_t words);
  void apply_words(Traffic& traffic, Start& task, uint32_t words);

  const SimMemory& memory_;
  SimOptions options_;
  Limits limits_;
  std::vector<std::string> warnings_;
  int64_t finished_tasks_ = 0;
};

}  // namespace knap::rockchip::sim
