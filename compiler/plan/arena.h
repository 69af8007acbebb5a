// Fits buffers with known lifetimes into one block of memory.
#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

namespace knap::plan {

struct Lifetime {
  int64_t bytes = 0;
  // Steps, both included.
  size_t first = 0;
  size_t last = 0;
};

struct Arena {
  std::vector<int64_t> offsets;  // each on a cache line
  int64_t bytes = 0;
  int64_t peak_live_bytes = 0;  // what no plan can go below
};

Arena plan_arena(const std::vector<Lifetime>& buffers);
// What the CPU has written has to be flushed before the NPU may write there. So the buffers that
// are not `shared` with it get pages of their own, unless the arena is huge.
Arena plan_arena(const std::vector<Lifetime>& buffers, const std::vector<bool>& shared);

}  // namespace knap::plan
