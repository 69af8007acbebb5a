// FP32 convolution tiles.
#pragma once

#include "runtime/kernels/kernels.h"
#include "runtime/kernels/portable/activation.h"

namespace knap::kernels {
namespace {

inline constexpr int kVectorsPerBlock = kBlock / kWidth;

inline void stage_f32(const void* input, void* staged, ptrdiff_t elements) {
  for (ptrdiff_t i = 0; i < elements; i += kWidth) {
    store(static_cast<float*>(staged) + i, load<Floats>(static_cast<const float*>(input) + i));
  }
}

inline void add_into(float* out, const float* a, const float* b, int count) {
  for (int i = 0; i < count; i += kWidth) store(out + i, load<Floats>(a + i) + load<Floats>(b + i));
}

// Finishes sums that are still in the first-level cache, into `out` from `start` on.
inline void finish_f32(const Epilogue& epilogue, float* sums, const float* residual, float* out,
                       ptrdiff_t start, int count) {
  if (epilogue.residual == Residual::kNone) {
    activate(epilogue.activation, sums, out + start, count);
  } else if (epilogue.residual == Residual::kBefore) {
    add_into(sums, sums, residual + start, count);
    activate(epilogue.activation, sums, out + start, count);
  } else {
    activate(epilogue.activation, sums, sums, count);
    add_into(out + start, sums, residual + start, count);
  }
}

// `pixels` pixels of one block.
inline void store_f32(const Tile& tile, float* sums, int block, int first, int pixels) {
  finish_f32(*tile.epilogue, sums, reinterpret_cast<const float*>(tile.residual),
             reinterpret_cast<float*>(tile.output),
             block * tile.block_stride / ptrdiff_t{sizeof(float)} + ptrdiff_t{first} * kBlock,
             pixels * kBlock);
}

template <int Pixels, int Blocks, bool Depthwise>
void pixels_f32(const Tile& tile, int first, int last) {
  constexpr int kVectors = Blocks * kVectorsPerBlock;
  for (; first < last; first += Pixels) {
    const std::byte* windows[Pixels];
    Floats sums[Pixels][kVectors];
#pragma GCC unroll 16
    for (int p = 0; p < Pixels; ++p) {
      windows[p] = tile.input + tile.pixels[first + p];
#pragma GCC unroll 16
      for (int v = 0; v < kVectors; ++v) sums[p][v] = static_cast<const Floats*>(tile.bias)[v];
    }
    const auto* weights = static_cast<const Floats*>(tile.weights);
    for (int step = 0; step < tile.step_count; ++step, weights += kVectors) {
      const ptrdiff_t offset = tile.steps[step];
#pragma GCC unroll 16
      for (int p = 0; p < Pixels; ++p) {
        const auto* values = reinterpret_cast<const float*>(windows[p] + offset);
#pragma GCC unroll 16
        for (int v = 0; v < kVectors; ++v) {
          const Floats x = Depthwise ? load<Floats>(values + v * kWidth) : splat(*values);
          sums[p][v] = multiply_add(x, weights[v], sums[p][v]);
        }
      }
    }
    alignas(64) float spilled[Blocks][Pixels * kBlock];
#pragma GCC unroll 16
    for (int p = 0; p < Pixels; ++p) {
#pragma GCC unroll 16
      for (int v = 0; v < kVectors; ++v) {
        store(&spilled[v / kVectorsPerBlock][p * kBlock + v % kVectorsPerBlock * kWidth],
              sums[p][v]);
      }
    }
    const int pixels = tile.pixel_count - first < Pixels ? tile.pixel_count - first : Pixels;
    for (int block = 0; block < Blocks; ++block)
      store_f32(tile, spilled[block], block, first, pixels);
  }
}

template <int Pixels, int Blocks, bool Depthwise>
void tile_f32(const Tile& tile) {
  pixels_f32<Pixels, Blocks, Depthwise>(tile, 0, tile.pixel_count);
}

}  // namespace
}  // namespace knap::kernels
