#include "targets/rockchip/sim/memory.h"

#include <fmt/core.h>

#include "targets/rockchip/sim/access.h"

namespace knap::rockchip {

using sim::expect;
using sim::hex;

std::string sim::hex(uint64_t number) { return fmt::format("{:#x}", number); }

void SimMemory::map(uint32_t address, std::span<std::byte> bytes, bool writable) {
  if (bytes.empty()) return;
  const int64_t end = int64_t{address} + std::ssize(bytes);
  expect(end <= int64_t{1} << 32, "the buffer at ", hex(address), " reaches past 4 GiB");
  if (auto below = regions_.lower_bound(end); below != regions_.begin()) {
    --below;
    expect(below->first + std::ssize(below->second.bytes) <= address, "the buffers at ",
           hex(below->first), " and ", hex(address), " overlap");
  }
  regions_[address] = {bytes, writable};
}

void SimMemory::unmap(uint32_t address) { regions_.erase(address); }

std::span<const std::byte> SimMemory::read(int64_t address, int64_t size, const char* what) const {
  return find(address, size, what, false);
}

std::span<std::byte> SimMemory::write(int64_t address, int64_t size, const char* what) const {
  return find(address, size, what, true);
}

std::span<std::byte> SimMemory::find(int64_t address, int64_t size, const char* what,
                                     bool writing) const {
  if (auto found = regions_.upper_bound(address); found != regions_.begin()) {
    const auto& [start, region] = *--found;
    if (address + size <= start + std::ssize(region.bytes)) {
      if (region.writable || !writing) return region.bytes.subspan(address - start, size);
      fail(KNAP_ERROR_DEVICE, what, " is in the buffer at ", hex(start),
           ", which the job does not list as written");
    }
  }
  fail(KNAP_ERROR_DEVICE, "access outside a buffer: ", what, ", ", size, " bytes at ",
       hex(address));
}

}  // namespace knap::rockchip
