#pragma once

#include "runtime/kernels/kernels.h"

namespace knap::kernels {
namespace {

// On a small map each weight is used too few times to hide its way from memory. So the next
// panel's are fetched meanwhile, a little at each step of each of this one's tiles.
struct NextWeights {
  uintptr_t address, pace;

  NextWeights(const Tile& tile, int step_bytes, int tile_pixels, int pixels)
      : address(reinterpret_cast<uintptr_t>(tile.weights) +
                ptrdiff_t{tile.step_count} * step_bytes),
        pace(tile_pixels * step_bytes / (pixels > tile_pixels ? pixels : tile_pixels) + 1) {}

  void fetch() { __builtin_prefetch(__builtin_bit_cast(const void*, address += pace), 0, 2); }
};

}  // namespace
}  // namespace knap::kernels
