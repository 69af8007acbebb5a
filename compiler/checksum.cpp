#include "compiler/checksum.h"

#include <array>
#include <charconv>

namespace knap {

void Checksum::add(std::span<const std::byte> bytes) {
  uint64_t state = state_;
  for (const std::byte byte : bytes) state = (state ^ static_cast<uint8_t>(byte)) * 0x100000001b3;
  state_ = state;
}

std::string Checksum::text() const {
  std::array<char, 16> digits{};
  return {digits.data(), std::to_chars(digits.begin(), digits.end(), state_, 16).ptr};
}

}  // namespace knap
