// The registers as one task of a blob leaves them.
#pragma once

#include <array>
#include <initializer_list>
#include <span>

#include "runtime/format/model_generated.h"
#include "runtime/npu/chips/rk3588/registers.h"

namespace knap::rk3588 {

#define KNAP_REGISTER(block, name, offset, ...) uint16_t{offset},
inline constexpr std::array kRegisterOffsets = {
#include "runtime/npu/chips/rk3588/registers.def"
};
#undef KNAP_REGISTER

// Has each block swap its two sets of registers after every task.
inline constexpr uint32_t kSwapRegisterSets = 0xe;

class TaskRegisters {
 public:
  // There is a relocation or null for each word. Refuses writes that a task may not make.
  TaskRegisters(uint8_t blocks, std::span<const uint64_t> words,
                std::span<const fb::Relocation* const> relocations);

  bool starts(uint16_t offset) const { return npu::starts_block_of(blocks_, offset); }
  // These refuse a register that is not written, as it would hold what an earlier task left.
  uint32_t value(uint16_t offset) const { return npu::value_of(words_[word_of(offset)]); }
  int64_t operator[](const Field& field) const { return field.of(value(field.offset)); }
  const fb::Relocation& relocation(uint16_t offset) const;

  void expect(const Field& field, int64_t wanted) const;
  void expect_zero(std::initializer_list<Field> fields) const;

 private:
  size_t word_of(uint16_t offset) const;

  uint8_t blocks_;
  std::span<const uint64_t> words_;
  std::span<const fb::Relocation* const> relocations_;
  std::array<size_t, kRegisterOffsets.size()> last_write_{};  // the word's index plus one
};

}  // namespace knap::rk3588
