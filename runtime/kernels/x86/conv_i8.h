// INT8 tiles in 256-bit registers, for AVX2 and AVX-VNNI.
#pragma once

#include <immintrin.h>

#include "runtime/kernels/portable/int8.h"
#include "runtime/kernels/portable/prefetch.h"

namespace knap::kernels {
namespace {

inline constexpr int kTilePixels = 6;
inline constexpr int kBatchPixels = 96;  // that share one pass of the epilogue

// Adds the products of pairs of 16-bit values. It is assembly, or GCC copies and spills the sums.
[[gnu::always_inline]] inline void add_pairs(__m256i& sum, __m256i values, __m256i weights) {
#if defined(__AVXVNNI__)
  asm volatile("%{vex%} vpdpwssd %2, %1, %0" : "+x"(sum) : "x"(values), "x"(weights));
#else
  __m256i products;
  asm volatile("vpmaddwd %3, %2, %1\n vpaddd %1, %0, %0"
               : "+x"(sum), "=x"(products)
               : "x"(values), "x"(weights));
#endif
}

// A dense step multiplies the same four bytes of a pixel for each channel.
template <auto Add>
struct DenseStep {
  __m256i low, high;
  [[gnu::always_inline]] void add(__m256i (&sums)[2], const std::byte* values) const {
    const __m256i repeated = _mm256_set1_epi32(load<int32_t>(values));
    Add(sums[0], repeated, low);
    Add(sums[1], repeated, high);
  }
  static void reorder(__m256i& /*low*/, __m256i& /*high*/) {}
};

// A depthwise step takes two neighbouring pixels. Interleaving them stays within each half of a
// register, so weights and sums have their middle quarters swapped.
struct DepthwiseStep {
  __m256i low, high;
  [[gnu::always_inline]] void add(__m256i (&sums)[2], const std::byte* values) const {
    const auto left = load<__m256i>(values), right = load<__m256i>(values + sizeof left);
    add_pairs(sums[0], _mm256_unpacklo_epi16(left, right), low);
    add_pairs(sums[1], _mm256_unpackhi_epi16(left, right), high);
  }
  static void reorder(__m256i& low, __m256i& high) {
    const __m256i lower_halves = _mm256_permute2x128_si256(low, high, 0x20);
    high = _mm256_permute2x128_si256(low, high, 0x31);
    low = lower_halves;
  }
};

template <class Step, int Pixels>
[[gnu::noinline]] void spill_tiles(const Tile& tile, int first, int count, __m256i* out) {
  const auto ordered = [](const void* vectors) {
    Step pair{static_cast<const __m256i*>(vectors)[0], static_cast<const __m256i*>(vectors)[1]};
    Step::reorder(pair.low, pair.high);
    return pair;
  };
  NextWeights next(tile, 2 * sizeof(__m256i), Pixels, count);
  for (const int end = first + count; first < end; first += Pixels) {
    const std::byte* windows[Pixels];
    __m256i sums[Pixels][2];
    const Step bias = ordered(tile.bias);
#pragma GCC unroll 6
    for (int p = 0; p < Pixels; ++p) {
      windows[p] = tile.input + tile.pixels[first + p];
      sums[p][0] = bias.low;
      sums[p][1] = bias.high;
    }
    const auto* weights = static_cast<const __m256i*>(tile.weights);
    const int32_t* offsets = tile.steps;
    const int32_t* const last = offsets + tile.step_count;
    do {
      const Step step = ordered(weights);
      const ptrdiff_t offset = *offsets;
#pragma GCC unroll 6
      for (int p = 0; p < Pixels; ++p) step.add(sums[p], windows[p] + offset);
      weights += 2;
      next.fetch();
    } while (++offsets != last);
#pragma GCC unroll 6
    for (auto& sum : sums) {
      Step::reorder(sum[0], sum[1]);
      *out++ = sum[0];
      *out++ = sum[1];
    }
  }
}

// `out` has room for whole tiles.
template <class Step, int Pixels = kTilePixels>
void spill_sums(const Tile& tile, int first, int count, void* out) {
  const int whole = count / Pixels * Pixels;
  spill_tiles<Step, Pixels>(tile, first, whole, static_cast<__m256i*>(out));
  if (whole < count)
    spill_tiles<Step, 2>(tile, first + whole, count - whole,
                         static_cast<__m256i*>(out) + ptrdiff_t{2} * whole);
}

inline __m256 eight_floats(const void* bytes) {
  return _mm256_cvtepi32_ps(
      _mm256_cvtepi8_epi32(_mm_loadl_epi64(static_cast<const __m128i*>(bytes))));
}

// clamp(round_even(value(half)) + zero, low, high) for one pixel, in 16 bits.
[[gnu::always_inline]] inline __m256i round_pixel(auto value, int zero, int low, int high) {
  // Too small a value converts to the lowest integer, so only the top needs holding in float.
  const __m256 top = _mm256_set1_ps(static_cast<float>(high - zero));
  const __m256i packed = _mm256_packs_epi32(_mm256_cvtps_epi32(_mm256_min_ps(value(0), top)),
                                            _mm256_cvtps_epi32(_mm256_min_ps(value(1), top)));
  const __m256i offset = _mm256_adds_epi16(packed, _mm256_set1_epi16(static_cast<int16_t>(zero)));
  return _mm256_permute4x64_epi64(
      _mm256_max_epi16(offset, _mm256_set1_epi16(static_cast<int16_t>(low))), 0xd8);
}

inline void store_bytes(int8_t* out, __m256i shorts) {
  store(out, _mm_packs_epi16(_mm256_castsi256_si128(shorts), _mm256_extracti128_si256(shorts, 1)));
}

// Finishes up to kBatchPixels pixels of the tile's only block. It gives the bytes of store_i8.
[[gnu::noinline]] inline void finish_i8(const Tile& tile, int32_t* sums, int first, int pixels) {
  if (tile.epilogue->like_npu) return store_npu(tile, sums, 0, first, pixels);
  const Epilogue epilogue = *tile.epilogue;
  const ptrdiff_t start = ptrdiff_t{first} * kBlock, count = ptrdiff_t{pixels} * kBlock;
  auto* out = reinterpret_cast<int8_t*>(tile.output) + start;
  const __m256 scales[] = {_mm256_load_ps(tile.scales), _mm256_load_ps(tile.scales + kWidth)};
  const auto residual = [&, bytes = tile.residual](ptrdiff_t at) {
    return eight_floats(bytes + start + at) * epilogue.residual_gain + epilogue.residual_offset;
  };
  const auto round_all = [&](auto add_residual, auto keep) {
    for (ptrdiff_t at = 0; at < count; at += kBlock) {
      const auto value = [&](ptrdiff_t half) {
        return add_residual(
            _mm256_cvtepi32_ps(load<__m256i>(sums + at + half * kWidth)) * scales[half],
            at + half * kWidth);
      };
      keep(at, round_pixel(value, epilogue.zero, epilogue.low, epilogue.high));
    }
  };
  const auto into = [&](auto keep) {
    epilogue.residual == Residual::kBefore
        ? round_all([&](__m256 y, ptrdiff_t at) { return y + residual(at); }, keep)
        : round_all([](__m256 y, ptrdiff_t) { return y; }, keep);
  };
  if (epilogue.table == nullptr) {
    into([&](ptrdiff_t at, __m256i shorts) { store_bytes(out + at, shorts); });
  } else {
    alignas(32) uint16_t indices[kBatchPixels * kBlock];
    into([&](ptrdiff_t at, __m256i shorts) { store(indices + at, shorts); });
    for (ptrdiff_t at = 0; at < count; at += kBlock) {
#pragma GCC unroll 16
      for (int c = 0; c < kBlock; ++c)
        static_cast<volatile int8_t*>(out)[at + c] = epilogue.table[indices[at + c]];
    }
  }
  for (ptrdiff_t at = 0; epilogue.residual == Residual::kAfter && at < count; at += kBlock) {
    const auto value = [&](ptrdiff_t half) {
      return eight_floats(out + at + half * kWidth) * epilogue.gain + residual(at + half * kWidth);
    };
    store_bytes(out + at, round_pixel(value, 0, -128, 127));
  }
}

template <auto Spill>
void tile_i8(const Tile& tile) {
  for (int first = 0; first < tile.pixel_count; first += kBatchPixels) {
    const int pixels =
        tile.pixel_count - first < kBatchPixels ? tile.pixel_count - first : kBatchPixels;
    alignas(32) int32_t sums[kBatchPixels * kBlock];
    Spill(tile, first, pixels, sums);
    finish_i8(tile, sums, first, pixels);
  }
}

// VNNI multiplies unsigned by signed bytes.
inline void stage_unsigned(const void* input, void* staged, ptrdiff_t elements) {
  const auto* in = static_cast<const int8_t*>(input);
  auto* out = static_cast<int8_t*>(staged);
  ptrdiff_t i = 0;
  for (; i + 32 <= elements; i += 32)
    store(out + i, load<__m256i>(in + i) ^ _mm256_set1_epi8(-128));
  if (i < elements) store(out + i, load<__m128i>(in + i) ^ _mm_set1_epi8(-128));
}

inline void stage_shorts(const void* input, void* staged, ptrdiff_t elements) {
  for (ptrdiff_t i = 0; i < elements; i += kBlock)
    store(static_cast<int16_t*>(staged) + i,
          _mm256_cvtepi8_epi16(load<__m128i>(static_cast<const int8_t*>(input) + i)));
}

}  // namespace
}  // namespace knap::kernels
