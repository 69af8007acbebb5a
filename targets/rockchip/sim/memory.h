#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <span>

namespace knap::rockchip {

// The NPU's address space. The caller owns the bytes.
class SimMemory {
 public:
  // Regions must not overlap, nor reach past 4 GiB.
  void map(uint32_t address, std::span<std::byte> bytes, bool writable = true);
  void unmap(uint32_t address);

  bool in_one_region(int64_t a, int64_t b) const {
    return regions_.upper_bound(a) == regions_.upper_bound(b);
  }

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

}  // namespace knap::rockchip
