// What every simulator uses: refusals and unaligned access.
#pragma once

#include <cstdint>
#include <cstring>
#include <string>
#include <type_traits>

#include "runtime/core/error.h"

namespace knap::rockchip::sim {

std::string hex(uint64_t number);

template <class... Parts>
void expect(bool holds, const Parts&... parts) {
  if (!holds) fail<std::decay_t<const Parts&>...>(KNAP_ERROR_DEVICE, parts...);
}

// For forms that the chip may well run, but whose behaviour nobody has described.
inline void expect_modelled(bool holds, const char* form) {
  expect(holds, "the simulator has no model of ", form);
}

template <class T>
T load(const std::byte* array, int64_t index = 0) {
  T value;
  std::memcpy(&value, array + index * sizeof(T), sizeof(T));
  return value;
}

template <class T>
void store(std::byte* array, int64_t index, T value) {
  std::memcpy(array + index * sizeof(T), &value, sizeof(T));
}

}  // namespace knap::rockchip::sim
