// FP32 convolution tiles.
#pragma once

#include "runtime/kernels/kernels.h"
#include "runtime/kernels/portable/activation.h"
#include "runtime/kernels/portable/prefetch.h"

namespace knap::kernels {
namespace {

inline constexpr int kVectorsPerBlock = kBlock / kWidth;

inline void stage_f32(const void* input, void* staged, ptrdiff_t elements) {
  for (ptrdiff_t i = 0; i < elements; i += kBlock) {
    Floats block[kVectorsPerBlock];
#pragma GCC unroll 4
    for (ptrdiff_t v = 0; v < kVectorsPerBlock; ++v)
      block[v] = load<Floats>(static_cast<const float*>(input) + i + v * kWidth);
#pragma GCC unroll 4
    for (ptrdiff_t v = 0; v < kVectorsPerBlock; ++v)
      store(static_cast<float*>(staged) + i + v * kWidth, block[v]);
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

// Whether sums can go from the registers straight to the output.
inline bool only_clips(const Epilogue& epilogue) {
  return epilogue.residual != Residual::kAfter && epilogue.activation.curve <= Curve::kClip;
}

// A whole tile of such a layer.
template <int Pixels, int Vectors>
[[gnu::always_inline]] inline void clip_and_store(const Tile& tile, Floats (&sums)[Pixels][Vectors],
                                                  int first) {
  const Epilogue& epilogue = *tile.epilogue;
  const ptrdiff_t block_stride = tile.block_stride,
                  start = first * ptrdiff_t{sizeof(float)} * kBlock;
  const auto each = [&](auto body) __attribute__((always_inline)) {
#pragma GCC unroll 32
    for (int i = 0; i < Pixels * Vectors; ++i) {
      const ptrdiff_t p = i / Vectors, v = i % Vectors;
      body(sums[p][v],
           v / kVectorsPerBlock * block_stride +
               (p * kVectorsPerBlock + v % kVectorsPerBlock) * ptrdiff_t{sizeof(Floats)});
    }
  };
  if (epilogue.residual == Residual::kBefore) {
    const std::byte* residual = tile.residual + start;
    each([=](Floats& sum, ptrdiff_t at) { sum += load<Floats>(residual + at); });
  }
  if (epilogue.activation.curve == Curve::kClip) {
    const Floats low = splat(epilogue.activation.alpha), high = splat(epilogue.activation.beta);
    each([=](Floats& sum, ptrdiff_t) { sum = clamp(sum, low, high); });
  }
  std::byte* out = tile.output + start;
  each([=](const Floats& sum, ptrdiff_t at) { store(out + at, sum); });
}

template <int Pixels, int Blocks, bool Depthwise>
void pixels_f32(const Tile& tile, int first, int last) {
  constexpr int kVectors = Blocks * kVectorsPerBlock;
  NextWeights next(tile, kVectors * sizeof(Floats), Pixels, last - first);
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
      if constexpr (!Depthwise) next.fetch();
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
    if (first + Pixels <= tile.pixel_count && only_clips(*tile.epilogue)) {
      clip_and_store(tile, sums, first);
      continue;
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
