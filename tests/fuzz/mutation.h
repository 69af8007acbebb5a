// What the mutators for blobs and for NPU jobs share.
#pragma once

#include <span>

#include "runtime/core/error.h"
#include "targets/rockchip/chips/rk3588/sim/simulator.h"
#include "tests/support/random.h"

// libFuzzer's own mutator, which works on bytes.
// NOLINTNEXTLINE(readability-identifier-naming)
extern "C" size_t LLVMFuzzerMutate(uint8_t* data, size_t size, size_t max_size);

namespace knap::test {

template <class List>
auto& any_of(List& list, Random& random) {
  require(std::size(list) > 0, "nothing to choose from");
  return list[random.integer(0, std::ssize(list) - 1)];
}

// Near the old value, small, or near a power of two.
inline uint64_t changed(uint64_t value, Random& random) {
  switch (random.integer(0, 7)) {
    case 0:
      return value + random.integer(-2, 2);
    case 1:
      return value + 16 * random.integer(-4, 4);
    case 2:
      return random.one_in(2) ? 2 * value : value / 2;
    case 3:
      return random.integer(0, 70);
    case 4:
      return (uint64_t{1} << random.integer(0, 63)) + random.integer(-1, 1);
    case 5:
      return random.one_in(2) ? -value : (uint64_t{1} << random.integer(0, 32)) - 1;
    default:
      return random.integer(-1, 4);
  }
}

// Changes one register field. The blocks are told sizes and modes separately and must agree, so
// fields that hold the same value, or one more or less, may move with it.
inline void mutate_words(std::span<uint64_t> words, Random& random) {
  if (words.empty()) return;
  const auto set = [](uint64_t& word, const npu::Field& field, uint64_t value) {
    const int low = 16 + field.low;
    word = (word & ~(uint64_t{field.limit()} << low)) | (value & field.limit()) << low;
  };
  uint64_t& word = any_of(words, random);
  const rockchip::Register* target = rk3588::register_table().find(npu::offset_of(word));
  if (target == nullptr) return;
  const npu::Field& field = any_of(target->fields, random);
  const uint64_t before = field.of(npu::value_of(word));
  const uint64_t after = field.width == 1 ? before ^ 1 : changed(before, random);
  if (before < 2 || random.one_in(2)) return set(word, field, after);
  for (uint64_t& other : words) {
    const rockchip::Register* each = rk3588::register_table().find(npu::offset_of(other));
    if (each == nullptr) continue;
    for (const npu::Field& peer : each->fields) {
      const uint64_t value = peer.of(npu::value_of(other));
      const bool is_size = peer.width > 8 && field.width > 8;
      if (is_size ? value + 1 - before <= 2 : value == before && peer.width <= 8)
        set(other, peer, value + after - before);
    }
  }
}

}  // namespace knap::test
