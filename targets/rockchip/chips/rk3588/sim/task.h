// What the blocks see while one task runs: its registers, and memory with every access checked.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <vector>

#include "targets/rockchip/chips/rk3588/sim/common.h"
#include "targets/rockchip/chips/rk3588/sim/register_file.h"
#include "targets/rockchip/chips/rk3588/sim/simulator.h"

namespace knap::rk3588::sim {

// Where a tensor lies in device memory, in bytes.
struct Layout {
  std::vector<int64_t> surfaces;  // their addresses
  int64_t rows = 1;
  int64_t row_bytes = 0;
  int64_t row_pitch = 0;
};

std::vector<int64_t> evenly_spaced(int64_t first, int64_t pitch, int64_t count);

template <class Byte>
struct Surfaces {
  std::vector<Byte*> starts;
  int64_t row_pitch = 0;

  Byte* row(int64_t surface, int64_t y) const { return starts[surface] + y * row_pitch; }
  Byte* atom(int64_t surface, int64_t y, int64_t x) const {
    return row(surface, y) + x * kAtomBytes;
  }
};

class Task {
 public:
  Task(const RegisterFile& registers, const SimMemory& memory, SimOptions options)
      : registers_(registers), memory_(memory), options_(options) {}

  int64_t operator[](Field field) const { return field.of(whole(field)); }
  bool on(Field field) const { return (*this)[field] != 0; }
  int64_t signed_value(Field field) const { return sign_extend((*this)[field], field.width); }
  // The register that holds the field. For addresses and strides that is the value in bytes.
  uint32_t whole(Field field) const { return registers_.value(field.offset); }
  // For sizes that several blocks are told separately.
  void expect_value(Field field, int64_t wanted) const;

  const Lut& lut() const { return registers_.lut(); }
  const SimOptions& options() const { return options_; }

  const std::byte* read(int64_t address, int64_t size, const char* what);
  // All of a tensor must lie in one buffer.
  Surfaces<const std::byte> read(const Layout& layout, const char* what);
  // After all reads, none of which it may overlap.
  Surfaces<std::byte> write(const Layout& layout);

  // The task rests on something unknown: a warning, or an error under SimOptions::strict.
  void doubt(const std::string& reason);
  const std::vector<std::string>& doubts() const { return doubts_; }

 private:
  struct Read {
    Layout layout;
    const char* what;
  };

  const RegisterFile& registers_;
  const SimMemory& memory_;
  SimOptions options_;
  std::vector<Read> reads_;
  std::vector<std::string> doubts_;
};

}  // namespace knap::rk3588::sim
