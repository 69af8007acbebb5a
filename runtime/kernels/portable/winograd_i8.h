// The transforms on either side of an INT8 Winograd convolution's products.
#pragma once

#include "runtime/kernels/portable/vector.h"
#include "runtime/kernels/winograd.h"

namespace knap::kernels {
namespace {

using Shorts = int16_t __attribute__((vector_size(4 * kWidth)));
using Wrapping = uint32_t __attribute__((vector_size(4 * kWidth)));

inline Shorts widened(const int8_t* bytes) {
#if defined(__AVX2__)
  return reinterpret_cast<Shorts>(_mm256_cvtepi8_epi16(load<__m128i>(bytes)));
#else
  return vmovl_s8(vld1_s8(bytes));
#endif
}

// Along one axis.
[[gnu::always_inline]] inline void bytes_to_points(auto in, auto out) {
  const Shorts d0 = in(0), d1 = in(1), d2 = in(2), d3 = in(3), d4 = in(4), d5 = in(5);
  const Shorts far_even = d4 - d2, odd = d3 - d1, outer = (d0 - d2) << 2, inner = odd << 2;
  const Shorts near_even = d4 - (d2 << 2), near_odd = d3 - (d1 << 2), far_odd = odd + odd;
  const Shorts points[] = {outer + far_even,   near_even + near_odd, near_even - near_odd,
                           far_even + far_odd, far_even - far_odd,   d5 - d3 - inner};
#pragma GCC unroll 6
  for (int i = 0; i < kPatchInputs; ++i) out(i, points[i]);
}

[[gnu::always_inline]] inline void points_to_sums(auto in, auto out) {
  const Wrapping m0 = in(0), m1 = in(1), m2 = in(2), m3 = in(3), m4 = in(4), m5 = in(5);
  const Wrapping near_even = m1 + m2, near_odd = m1 - m2, far_even = m3 + m4, far_odd = m3 - m4;
  const Wrapping sums[] = {m0 + near_even + far_even, near_odd + (far_odd << 1),
                           near_even + (far_even << 2), near_odd + (far_odd << 3) + (m5 << 2)};
#pragma GCC unroll 4
  for (int i = 0; i < kPatchOutputs; ++i) out(i, sums[i]);
}

inline void winograd_input_i8(const BytePatches& shared) {
  const BytePatches patches = shared;
  for (int patch = 0; patch < patches.count; ++patch) {
    const int top = (patches.first + patch) / patches.per_row * kPatchOutputs + patches.top;
    const int left = (patches.first + patch) % patches.per_row * kPatchOutputs + patches.left;
    const auto pixel = [&](int y, int x) {
      return patches.surface + (ptrdiff_t{y} * patches.width + x) * kBlock;
    };
    const bool is_inside = top >= 0 && left >= 0 && top + kPatchInputs <= patches.height &&
                           left + kPatchInputs <= patches.width;
    int8_t padded[kPatchPoints * kBlock];
    if (!is_inside) {
      __builtin_memset(padded, patches.padding, sizeof padded);
      for (int y = top < 0 ? 0 : top; y < top + kPatchInputs && y < patches.height; ++y) {
#pragma GCC unroll 6
        for (int x = 0; x < kPatchInputs; ++x) {
          if (left + x >= 0 && left + x < patches.width)
            __builtin_memcpy(&padded[ptrdiff_t{(y - top) * kPatchInputs + x} * kBlock],
                             pixel(y, left + x), kBlock);
        }
      }
    }
    const int8_t* corner = is_inside ? pixel(top, left) : padded;
    const ptrdiff_t row_bytes = ptrdiff_t{is_inside ? patches.width : kPatchInputs} * kBlock;
    for (ptrdiff_t lane = 0; lane < kBlock; lane += ptrdiff_t{2} * kWidth) {
      Shorts rows[kPatchInputs][kPatchInputs];
#pragma GCC unroll 2
      for (int y = 0; y < kPatchInputs; ++y) {
        bytes_to_points(
            [&](ptrdiff_t x) { return widened(corner + y * row_bytes + x * kBlock + lane); },
            [&](int x, Shorts value) { rows[y][x] = value; });
      }
      std::byte* points = patches.points + (ptrdiff_t{patch} * kBlock + lane) * 2;
#pragma GCC unroll 2
      for (int x = 0; x < kPatchInputs; ++x) {
        bytes_to_points([&](int y) { return rows[y][x]; },
                        [&](int y, Shorts value) {
                          store(points + (y * kPatchInputs + x) * patches.point_step, value);
                        });
      }
    }
  }
}

// `Finish(tile, sums, first, pixels)` turns a run of pixels' sums into their bytes.
template <auto Finish>
void winograd_output_i8(const BytePatches& shared, const Tile& tile) {
  constexpr uint32_t kInverseOfNine = 0x38e38e39;
  const BytePatches patches = shared;
  alignas(64) int32_t sums[kPatchOutputs][kPatchBatch * kPatchOutputs][kBlock];
  for (ptrdiff_t patch = 0; patch < patches.count; ++patch) {
    for (ptrdiff_t lane = 0; lane < kBlock; lane += kWidth) {
      const std::byte* points = patches.points + (patch * kBlock + lane) * 4;
      Wrapping columns[kPatchOutputs][kPatchInputs];
#pragma GCC unroll 6
      for (int x = 0; x < kPatchInputs; ++x) {
        points_to_sums(
            [&](int y) {
              return load<Wrapping>(points + (y * kPatchInputs + x) * patches.point_step);
            },
            [&](int y, Wrapping value) { columns[y][x] = value; });
      }
      const auto bias = load<Wrapping>(static_cast<const int32_t*>(tile.bias) + lane);
#pragma GCC unroll 4
      for (int y = 0; y < kPatchOutputs; ++y) {
        points_to_sums([&](int x) { return columns[y][x]; },
                       [&](int x, Wrapping value) {
                         const Ints sum = reinterpret_cast<Ints>(value * kInverseOfNine) >> 6;
                         store(&sums[y][patch * kPatchOutputs + x][lane],
                               reinterpret_cast<Wrapping>(sum) + bias);
                       });
      }
    }
  }
  for (int patch = 0, taken = 0; patch < patches.count; patch += taken) {
    const int top = (patches.first + patch) / patches.per_row * kPatchOutputs;
    const int column = (patches.first + patch) % patches.per_row;
    taken = patches.per_row - column < patches.count - patch ? patches.per_row - column
                                                             : patches.count - patch;
    const int left = column * kPatchOutputs;
    const int pixels =
        patches.width - left < taken * kPatchOutputs ? patches.width - left : taken * kPatchOutputs;
    for (int y = 0; y < kPatchOutputs && top + y < patches.height; ++y)
      Finish(tile, sums[y][ptrdiff_t{patch} * kPatchOutputs], (top + y) * patches.width + left,
             pixels);
  }
}

}  // namespace
}  // namespace knap::kernels
