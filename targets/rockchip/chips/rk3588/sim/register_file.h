// The state that command words write: two register sets in each block, and the LUT.
#pragma once

#include <array>
#include <bitset>
#include <cstdint>

#include "targets/rockchip/chips/rk3588/sim/common.h"
#include "targets/rockchip/chips/rk3588/sim/simulator.h"
#include "targets/rockchip/sim/traffic.h"

namespace knap::rk3588::sim {

struct Lut {
  // The table for negative inputs (LE), then the other (LO).
  std::array<int16_t, 2 * npu::kLutHalfEntries> entries{};
  std::bitset<2 * npu::kLutHalfEntries> loaded;
  int64_t writes = 0;
};

// A new one is undefined throughout.
class RegisterFile {
 public:
  RegisterFile();

  void write(Traffic& task, uint16_t offset, uint32_t value);
  // Every register of the blocks must be defined.
  void start(Traffic& task, uint8_t blocks) const;
  // Moves the blocks on to their next set.
  void finish(uint8_t blocks);

  uint32_t value(uint16_t offset) const;
  const Lut& lut() const { return lut_; }

 private:
  static constexpr int kSlots = 128;
  struct Set {
    std::array<uint32_t, kSlots> values{};
    std::bitset<kSlots> defined;
  };
  struct Block {
    std::array<Set, 2> sets;
    std::bitset<kSlots> fresh;  // written since the block last ran
    int pointer = 0;
    bool swaps = false;
    bool pointer_defined = false;
  };

  void write_pointer(uint16_t offset, uint32_t value);
  void write_lut_entry(uint32_t value);

  std::array<Block, 8> blocks_;  // by the offset's top digit
  Lut lut_;
  bool lut_open_ = false;
  int lut_table_ = 0;
  int lut_address_ = 0;
};

}  // namespace knap::rk3588::sim
