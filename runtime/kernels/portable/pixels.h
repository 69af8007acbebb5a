// Rows of a camera's frame. All arithmetic fits 16 bits, so that the loops vectorise widely.
#pragma once

#include "runtime/kernels/kernels.h"
#include "runtime/kernels/portable/vector.h"

namespace knap::kernels {
namespace {

using Sixteen = uint8_t __attribute__((vector_size(16)));

inline Sixteen pick_bytes(Sixteen table, Sixteen indices) {
#if defined(__AVX2__)
  return reinterpret_cast<Sixteen>(
      _mm_shuffle_epi8(reinterpret_cast<__m128i>(table), reinterpret_cast<__m128i>(indices)));
#elif defined(__aarch64__)
  return vqtbl1q_u8(table, indices);
#elif defined(__ARM_NEON)
  const uint8x8x2_t halves{{vget_low_u8(table), vget_high_u8(table)}};
  return vcombine_u8(vtbl2_u8(halves, vget_low_u8(indices)),
                     vtbl2_u8(halves, vget_high_u8(indices)));
#else
  Sixteen picked{};
  for (int i = 0; i < 16; ++i) picked[i] = indices[i] < 16 ? table[indices[i]] : 0;
  return picked;
#endif
}

// 0 picks stands for any number.
template <int Picks>
void gather_with(const uint8_t* row, const int32_t* starts, const uint8_t* indices, int picks,
                 uint8_t* out, ptrdiff_t count) {
  for (ptrdiff_t at = 0; at < count; at += 16) {
    Sixteen bytes{};
#pragma GCC unroll 4
    for (int pick = 0; pick < (Picks > 0 ? Picks : picks); ++pick, ++starts, indices += 16)
      bytes |= pick_bytes(load<Sixteen>(row + *starts), load<Sixteen>(indices));
    store(out + at, bytes);
  }
}

inline void gather_pixels(const uint8_t* row, const int32_t* starts, const uint8_t* indices,
                          int picks, uint8_t* out, ptrdiff_t count) {
  constexpr decltype(&gather_with<0>) kByPicks[] = {gather_with<0>, gather_with<1>, gather_with<2>,
                                                    gather_with<3>, gather_with<4>};
  kByPicks[picks <= 4 ? picks : 0](row, starts, indices, picks, out, count);
}

inline uint8_t from_32nds(int16_t value) {
  const auto level = static_cast<int16_t>(value >> 5);
  const int16_t positive = level > 0 ? level : int16_t{0};
  return static_cast<uint8_t>(positive < 255 ? positive : int16_t{255});
}

inline void yuv_to_rgb(YuvMatrix matrix, uint8_t* __restrict y, uint8_t* __restrict u,
                       uint8_t* __restrict v, ptrdiff_t count) {
  const auto half = [](int product) {
    return static_cast<int16_t>(static_cast<int16_t>(product) >> 1);
  };
  for (ptrdiff_t i = 0; i < count; ++i) {
    const auto above =
        static_cast<uint8_t>((y[i] > matrix.black ? y[i] : matrix.black) - matrix.black);
    const auto luma = static_cast<int16_t>(static_cast<uint16_t>(above * matrix.luma + 64) >> 2);
    const auto blue = static_cast<int16_t>(u[i] - 128), red = static_cast<int16_t>(v[i] - 128);
    y[i] = from_32nds(static_cast<int16_t>(luma + half(matrix.red_v * red)));
    u[i] =
        from_32nds(static_cast<int16_t>(luma + half(matrix.green_u * blue + matrix.green_v * red)));
    v[i] = from_32nds(static_cast<int16_t>(luma + half(matrix.blue_u * blue)));
  }
}

inline void mix_columns(const uint8_t* left, const uint8_t* right, const uint8_t* weights,
                        uint16_t* __restrict out, ptrdiff_t count) {
  for (ptrdiff_t i = 0; i < count; ++i)
    out[i] = static_cast<uint16_t>((left[i] << 8) + (right[i] - left[i]) * weights[i]);
}

inline void mix_rows(const uint16_t* upper, const uint16_t* lower, uint16_t weight,
                     uint8_t* __restrict out, ptrdiff_t count) {
  const auto share = [](uint16_t value, uint16_t part) {
    return static_cast<uint16_t>(uint32_t{value} * part >> 16);
  };
  const auto rest = static_cast<uint16_t>(-weight);
  for (ptrdiff_t i = 0; i < count; ++i)
    out[i] = static_cast<uint8_t>(
        static_cast<uint16_t>(share(upper[i], rest) + share(lower[i], weight) + 128) >> 8);
}

inline void interleave(const uint8_t* a, const uint8_t* b, const uint8_t* c,
                       uint8_t* __restrict out, ptrdiff_t count) {
  for (ptrdiff_t i = 0; i < count; ++i) {
    out[3 * i] = a[i];
    out[3 * i + 1] = b[i];
    out[3 * i + 2] = c[i];
  }
}

inline constexpr PixelKernels kPixelKernels{gather_pixels, yuv_to_rgb, mix_columns, mix_rows,
                                            interleave};

}  // namespace
}  // namespace knap::kernels
