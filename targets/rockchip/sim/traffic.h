// One task's reads and writes of device memory, each checked, and what it takes on trust.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "targets/rockchip/sim/access.h"
#include "targets/rockchip/sim/core.h"

namespace knap::rockchip::sim {

// Where a tensor lies in device memory, in bytes.
struct Layout {
  std::vector<int64_t> surfaces;  // their addresses
  int64_t rows = 1;
  int64_t row_bytes = 0;
  int64_t row_pitch = 0;
};

std::vector<int64_t> evenly_spaced(int64_t first, int64_t pitch, int64_t count);
// The lowest address at which two layouts meet, if any.
std::optional<int64_t> overlap_of(const Layout& a, const Layout& b);

template <class Byte>
struct Surfaces {
  std::vector<Byte*> starts;
  int64_t row_pitch = 0, atom_bytes = 0;

  Byte* row(int64_t surface, int64_t y) const { return starts[surface] + y * row_pitch; }
  Byte* atom(int64_t surface, int64_t y, int64_t x) const {
    return row(surface, y) + x * atom_bytes;
  }
};

class Traffic {
 public:
  struct Read {
    Layout layout;
    const char* what;
  };

  Traffic(const SimMemory& memory, SimOptions options, int atom_bytes)
      : memory_(memory), options_(options), atom_bytes_(atom_bytes) {}

  const SimMemory& memory() const { return memory_; }
  const SimOptions& options() const { return options_; }
  int atom_bytes() const { return atom_bytes_; }

  const std::byte* read(int64_t address, int64_t size, const char* what);
  // All of a tensor must lie in one buffer.
  Surfaces<const std::byte> read(const Layout& layout, const char* what);
  // After all reads, none of which it may overlap.
  Surfaces<std::byte> write(const Layout& layout);
  const std::vector<Read>& reads() const { return reads_; }
  const Layout& written() const { return written_; }

  // The task rests on something unknown: a warning, or an error under SimOptions::strict.
  void doubt(const std::string& reason);
  const std::vector<std::string>& doubts() const { return doubts_; }

 private:
  void expect_aligned(const Layout& layout, const char* what) const;

  const SimMemory& memory_;
  SimOptions options_;
  int atom_bytes_;
  std::vector<Read> reads_;
  Layout written_;
  std::vector<std::string> doubts_;
};

}  // namespace knap::rockchip::sim
