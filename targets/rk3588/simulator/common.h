// What every part of the simulator uses: refusals, rounding and unaligned access.
#pragma once

#include <algorithm>
#include <cstdint>
#include <cstring>
#include <limits>
#include <string>
#include <type_traits>

#include "runtime/core/error.h"
#include "runtime/core/half.h"
#include "runtime/npu/registers.h"

namespace knap::rk3588::sim {

using npu::Field;
using npu::kAtomBytes;
namespace pc = npu::pc;
namespace cna = npu::cna;
namespace core = npu::core;
namespace dpu = npu::dpu;
namespace dpu_rdma = npu::dpu_rdma;
namespace ppu = npu::ppu;
namespace ppu_rdma = npu::ppu_rdma;

// The values of the precision fields.
inline constexpr int kInt8 = 0;
inline constexpr int kFp16 = 2;
inline constexpr int kInt32 = 4;
inline constexpr int kFp32 = 5;

// Of a cube in the DPU or PPU, whose fields go up to 8192.
inline constexpr int kLargestProvenSide = 8176;

constexpr int bytes_of(int64_t precision) {
  return precision == kInt8 ? 1 : precision == kFp16 ? 2 : 4;
}
constexpr int lanes_of(int64_t precision) { return kAtomBytes / bytes_of(precision); }

std::string hex(uint64_t number);

template <class... Parts>
void expect(bool holds, const Parts&... parts) {
  if (!holds) fail<std::decay_t<const Parts&>...>(KNAP_ERROR_DEVICE, parts...);
}

// For forms that the chip may well run, but whose behaviour nobody has described.
inline void expect_modelled(bool holds, const char* form) {
  expect(holds, "the simulator has no model of ", form);
}

constexpr int64_t divide_up(int64_t x, int64_t n) { return (x + n - 1) / n; }
constexpr int64_t round_up(int64_t x, int64_t n) { return divide_up(x, n) * n; }

constexpr int64_t sign_extend(int64_t bits, int width) {
  return bits << (64 - width) >> (64 - width);
}

template <class T>
constexpr T saturate(int64_t value) {
  return static_cast<T>(
      std::clamp<int64_t>(value, std::numeric_limits<T>::min(), std::numeric_limits<T>::max()));
}

// The bits that a right shift drops.
constexpr int64_t fraction(int64_t value, int shift) {
  return static_cast<int64_t>(value & ((uint64_t{1} << shift) - 1));
}

// value / 2^shift + offset to the nearest integer, ties to even.
constexpr int64_t round_to_even(int64_t value, int shift, int64_t offset = 0) {
  if (shift == 0) return value + offset;
  const int64_t odd = ((value >> shift) + offset) & 1;
  return ((value + (int64_t{1} << (shift - 1)) - 1 + odd) >> shift) + offset;
}

constexpr int64_t round_away(int64_t value, int shift) {
  if (shift == 0) return value;
  return (value + (int64_t{1} << (shift - 1)) - (value < 0 ? 1 : 0)) >> shift;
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

}  // namespace knap::rk3588::sim
