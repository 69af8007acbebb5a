// AVX-512 with VNNI and VBMI: Ice Lake, Zen 4 and later.
#include <immintrin.h>

#include "runtime/kernels/portable/conv_f32.h"
#include "runtime/kernels/portable/depthwise.h"
#include "runtime/kernels/portable/half.h"
#include "runtime/kernels/portable/int8.h"
#include "runtime/kernels/portable/pixels.h"
#include "runtime/kernels/portable/product.h"
#include "runtime/kernels/portable/rows.h"
#include "runtime/kernels/portable/winograd.h"

namespace knap::kernels {
namespace {

constexpr int kPixels = 8;
constexpr int kQuad = 4;  // pixels of INT8 in one register

struct ByteOrder {
  alignas(64) int8_t source[64];
  __m512i load() const { return _mm512_load_si512(source); }
};

template <class Rule>
constexpr ByteOrder byte_order(Rule rule) {
  ByteOrder order{};
  for (int i = 0; i < 64; ++i) order.source[i] = static_cast<int8_t>(rule(i));
  return order;
}

// Where value i of a quad lies in the two registers that packing it to 16 bits gives.
constexpr ByteOrder kLowBytes =
    byte_order([](int i) { return i / 32 * 64 + i % 16 / 4 * 16 + i / 16 % 2 * 8 + i % 4 * 2; });
constexpr ByteOrder kHighBytes = byte_order([](int i) { return kLowBytes.source[i] + 1; });
// Four pixels of 16 channels to 16 channels of four pixels.
constexpr ByteOrder kPixelsInnermost = byte_order([](int i) { return i % 4 * 16 + i / 4; });

inline __mmask64 first_bytes(ptrdiff_t count) {
  return count >= 64 ? ~uint64_t{0} : (uint64_t{1} << count) - 1;
}

// VNNI multiplies unsigned by signed bytes.
void stage_unsigned(const void* input, void* staged, ptrdiff_t elements) {
  const auto* in = static_cast<const int8_t*>(input);
  auto* out = static_cast<int8_t*>(staged);
  const __m512i sign = _mm512_set1_epi8(-128);
  ptrdiff_t i = 0;
  for (; i + 64 <= elements; i += 64) store(out + i, load<__m512i>(in + i) ^ sign);
  for (; i < elements; i += 16) store(out + i, load<__m128i>(in + i) ^ _mm_set1_epi8(-128));
}

inline __m512i lookup_256(const int8_t* table, __m512i index, __mmask64 upper_half) {
  const auto half = [&](int first) {
    return _mm512_permutex2var_epi8(load<__m512i>(table + first), index,
                                    load<__m512i>(table + first + 64));
  };
  return _mm512_mask_blend_epi8(upper_half, half(0), half(128));
}

inline __m512i lookup_1024(const int8_t* table, __m512i low, __m512i high) {
  const __mmask64 bit7 = _mm512_movepi8_mask(low);
  const __mmask64 bit8 = _mm512_test_epi8_mask(high, _mm512_set1_epi8(1));
  const __mmask64 bit9 = _mm512_test_epi8_mask(high, _mm512_set1_epi8(2));
  const auto half = [&](int first) {
    return _mm512_mask_blend_epi8(bit8, lookup_256(table + first, low, bit7),
                                  lookup_256(table + first + 256, low, bit7));
  };
  return _mm512_mask_blend_epi8(bit9, half(0), half(512));
}

inline __m512 to_floats(__m128i bytes) { return _mm512_cvtepi32_ps(_mm512_cvtepi8_epi32(bytes)); }

struct Words {
  __m512i first, second;
  __m512i bytes(const ByteOrder& order) const {
    return _mm512_permutex2var_epi8(first, order.load(), second);
  }
};

// clamp(round_even(value) + zero, low, high) for a quad.
[[gnu::always_inline]] inline Words round_quad(const __m512 (&values)[kQuad], int zero, int low,
                                               int high) {
  const __m512 top = _mm512_set1_ps(static_cast<float>(high - zero));
  const auto pair = [&](int p) {
    // Too small a value converts to the lowest integer, so only the top needs holding in float.
    const __m512i packed =
        _mm512_packs_epi32(_mm512_cvtps_epi32(_mm512_min_ps(values[p], top)),
                           _mm512_cvtps_epi32(_mm512_min_ps(values[p + 1], top)));
    return _mm512_max_epi16(
        _mm512_adds_epi16(packed, _mm512_set1_epi16(static_cast<int16_t>(zero))),
        _mm512_set1_epi16(static_cast<int16_t>(low)));
  };
  return {pair(0), pair(2)};
}

template <Residual Kind>
[[gnu::always_inline]] inline void store_quad(const Tile& tile, const Epilogue& epilogue,
                                              const __m512i* sums, int block, int first) {
  const ptrdiff_t offset = block * tile.block_stride + ptrdiff_t{first} * kBlock;
  const __mmask64 wanted = first_bytes(ptrdiff_t{tile.pixel_count - first} * kBlock);
  alignas(64) __m128i residuals[kQuad];
  if (Kind != Residual::kNone)
    store(residuals, _mm512_maskz_loadu_epi8(wanted, tile.residual + offset));
  const auto residual = [&](int p) {
    return to_floats(residuals[p]) * epilogue.residual_gain + epilogue.residual_offset;
  };
  const __m512 scales = _mm512_load_ps(tile.scales + ptrdiff_t{block} * kBlock);
  __m512 values[kQuad];
#pragma GCC unroll 4
  for (int p = 0; p < kQuad; ++p) {
    values[p] = _mm512_cvtepi32_ps(sums[p]) * scales;
    if (Kind == Residual::kBefore) values[p] += residual(p);
  }
  const Words words = round_quad(values, epilogue.zero, epilogue.low, epilogue.high);
  __m512i bytes = words.bytes(kLowBytes);
  if (epilogue.table != nullptr)
    bytes = lookup_1024(epilogue.table, bytes, words.bytes(kHighBytes));
  if (Kind == Residual::kAfter) {
    alignas(64) __m128i activated[kQuad];
    store(activated, bytes);
#pragma GCC unroll 4
    for (int p = 0; p < kQuad; ++p)
      values[p] = to_floats(activated[p]) * epilogue.gain + residual(p);
    bytes = round_quad(values, 0, -128, 127).bytes(kLowBytes);
  }
  _mm512_mask_storeu_epi8(tile.output + offset, wanted, bytes);
}

template <int Pixels, int Blocks>
[[gnu::always_inline]] inline void accumulate_few(const Tile& tile, const std::byte* const* windows,
                                                  __m512i (&sums)[Blocks][kPixels]) {
#pragma GCC unroll 16
  for (int i = 0; i < Blocks * kPixels; ++i)
    sums[i / kPixels][i % kPixels] = static_cast<const __m512i*>(tile.bias)[i / kPixels];
  const auto* weights = static_cast<const __m512i*>(tile.weights);
  for (int step = 0; step < tile.step_count; ++step, weights += Blocks) {
#pragma GCC unroll 4
    for (int i = 0; i < Blocks * Pixels; ++i) {
      __m512i& sum = sums[i / Pixels][i % Pixels];
      sum = _mm512_dpbusd_epi32(
          sum, _mm512_set1_epi32(load<int32_t>(windows[i % Pixels] + tile.steps[step])),
          weights[i / Pixels]);
    }
  }
}

// The main loops are assembly, because GCC 12 copies and spills the sums in them, at half the
// speed. zmm0 and zmm1 hold weights, zmm2 input, zmm3 a byte order, and rax the step's offset.
// clang-format off
#define KNAP_EACH_PIXEL(LINE) LINE(0) LINE(1) LINE(2) LINE(3) LINE(4) LINE(5) LINE(6) LINE(7)
#define KNAP_BIAS_A(p) "vmovdqa64 (%[bias]), %[a" #p "]\n"
#define KNAP_BIAS_B(p) "vmovdqa64 64(%[bias]), %[b" #p "]\n"
#define KNAP_DOT_A(p) "vpbroadcastd (%[x" #p "],%%rax), %%zmm2\n vpdpbusd %%zmm0, %%zmm2, %[a" #p "]\n"
#define KNAP_DOT_AB(p) KNAP_DOT_A(p) "vpdpbusd %%zmm1, %%zmm2, %[b" #p "]\n"
#define KNAP_DOT_ROW(p) "vpermb (%[x" #p "],%%rax), %%zmm3, %%zmm2\n vpdpbusd %%zmm0, %%zmm2, %[a" #p "]\n"
#define KNAP_SUM_A(p) [a##p] "=&v"(sums[0][p]),
#define KNAP_SUM_B(p) [b##p] "=&v"(sums[1][p]),
#define KNAP_WINDOW(p) [x##p] "r"(windows[p]),
#define KNAP_LOOP(BODY, WEIGHT_BYTES)                                             \
  ".p2align 4\n 1: movslq (%[step]), %%rax\n vmovdqa64 (%[weights]), %%zmm0\n"    \
  BODY                                                                            \
  "add $" #WEIGHT_BYTES ", %[weights]\n add $4, %[step]\n cmp %[end], %[step]\n jne 1b\n"
#define KNAP_CURSORS [step] "+&r"(step), [weights] "+&r"(weights)
#define KNAP_INPUTS KNAP_EACH_PIXEL(KNAP_WINDOW) [end] "rm"(end), [bias] "r"(tile.bias)
#define KNAP_CLOBBERS "rax", "xmm0", "xmm1", "xmm2", "xmm3", "cc", "memory"

template <bool Depthwise, int Blocks>
[[gnu::always_inline]] inline void accumulate(const Tile& tile, const std::byte* const* windows,
                                              __m512i (&sums)[Blocks][kPixels]) {
  const void* weights = tile.weights;
  const int32_t* step = tile.steps;
  const int32_t* const end = step + tile.step_count;
  if constexpr (Depthwise) {
    asm("vmovdqa64 %[order], %%zmm3\n" KNAP_EACH_PIXEL(KNAP_BIAS_A)
        KNAP_LOOP(KNAP_EACH_PIXEL(KNAP_DOT_ROW), 64)
        : KNAP_EACH_PIXEL(KNAP_SUM_A) KNAP_CURSORS
        : KNAP_INPUTS, [order] "m"(kPixelsInnermost) : KNAP_CLOBBERS);
  } else if constexpr (Blocks == 1) {
    asm(KNAP_EACH_PIXEL(KNAP_BIAS_A) KNAP_LOOP(KNAP_EACH_PIXEL(KNAP_DOT_A), 64)
        : KNAP_EACH_PIXEL(KNAP_SUM_A) KNAP_CURSORS : KNAP_INPUTS : KNAP_CLOBBERS);
  } else {
    asm(KNAP_EACH_PIXEL(KNAP_BIAS_A) KNAP_EACH_PIXEL(KNAP_BIAS_B)
        KNAP_LOOP("vmovdqa64 64(%[weights]), %%zmm1\n prefetcht0 2048(%[weights])\n"
                  KNAP_EACH_PIXEL(KNAP_DOT_AB), 128)
        : KNAP_EACH_PIXEL(KNAP_SUM_A) KNAP_EACH_PIXEL(KNAP_SUM_B) KNAP_CURSORS
        : KNAP_INPUTS : KNAP_CLOBBERS);
  }
}
// clang-format on

template <int Pixels, int Blocks, bool Depthwise, Residual Kind, bool LikeNpu>
void pixels_i8(const Tile& shared, int first, int last) {
  // Copies, so that the compiler knows that the stores leave them alone.
  const Tile tile = shared;
  const Epilogue epilogue = *tile.epilogue;
  for (; first < last; first += Pixels) {
    const std::byte* windows[kPixels];
#pragma GCC unroll 8
    for (int p = 0; p < kPixels; ++p) windows[p] = tile.input + tile.pixels[first + p];
    __m512i sums[Blocks][kPixels];
    if constexpr (Pixels == kPixels) {
      accumulate<Depthwise>(tile, windows, sums);
    } else {
      accumulate_few<Pixels>(tile, windows, sums);
    }
#pragma GCC unroll 2
    for (int b = 0; b < Blocks; ++b) {
      if constexpr (LikeNpu) {
        alignas(64) int32_t spilled[kPixels][kBlock];
#pragma GCC unroll 8
        for (int p = 0; p < kPixels; ++p) store(spilled[p], sums[b][p]);
        const int left = tile.pixel_count - first;
        left >= kPixels ? store_npu(tile, spilled[0], b, first, kPixels)
                        : store_npu(tile, spilled[0], b, first, left);
        continue;
      }
      store_quad<Kind>(tile, epilogue, sums[b], b, first);
      if (Pixels > kQuad && first + kQuad < tile.pixel_count)
        store_quad<Kind>(tile, epilogue, sums[b] + kQuad, b, first + kQuad);
    }
  }
}

// The last few pixels, as of a 7x7 map or a dense layer, take a smaller tile.
template <int Blocks, bool Depthwise, Residual Kind, bool LikeNpu = false>
void tile_i8(const Tile& tile) {
  const int left = tile.pixel_count % kPixels;
  const int whole = Depthwise || left > 2 ? tile.pixel_count : tile.pixel_count - left;
  pixels_i8<kPixels, Blocks, Depthwise, Kind, LikeNpu>(tile, 0, whole);
  if constexpr (!Depthwise) {
    if (whole < tile.pixel_count)
      pixels_i8<2, Blocks, Depthwise, Kind, LikeNpu>(tile, whole, tile.pixel_count);
  }
}

template <int Blocks, bool Depthwise>
void by_residual(const Tile& tile) {
  if (tile.epilogue->like_npu) return tile_i8<Blocks, Depthwise, Residual::kNone, true>(tile);
  switch (tile.epilogue->residual) {
    case Residual::kNone:
      return tile_i8<Blocks, Depthwise, Residual::kNone>(tile);
    case Residual::kBefore:
      return tile_i8<Blocks, Depthwise, Residual::kBefore>(tile);
    case Residual::kAfter:
      return tile_i8<Blocks, Depthwise, Residual::kAfter>(tile);
  }
}

void conv_i8(const Tile& tile) {
  return tile.blocks == 2 ? by_residual<2, false>(tile) : by_residual<1, false>(tile);
}

void conv_f32(const Tile& tile) {
  if (tile.blocks == 1) return tile_f32<kPixels, 1, false>(tile);
  const int left = tile.pixel_count % kPixels;
  const int whole = left > 2 ? tile.pixel_count : tile.pixel_count - left;
  pixels_f32<kPixels, 2, false>(tile, 0, whole);
  pixels_f32<2, 2, false>(tile, whole, tile.pixel_count);
}

void lookup_i8(const int8_t* table, const int8_t* in, int8_t* out, ptrdiff_t count) {
  for (ptrdiff_t i = 0; i < count; i += 64) {
    const __mmask64 wanted = first_bytes(count - i);
    const __m512i index = _mm512_maskz_loadu_epi8(wanted, in + i);
    _mm512_mask_storeu_epi8(out + i, wanted, lookup_256(table, index, ~_mm512_movepi8_mask(index)));
  }
}

// Each of a float's four bytes is looked up by itself, 64 values at a time.
void lookup_f32(const float* table, const int8_t* in, float* out, ptrdiff_t count) {
  // The order that the two rounds of interleaving undo.
  constexpr static ByteOrder kOrder =
      byte_order([](int i) { return i % 16 / 4 * 16 + i / 16 * 4 + i % 4; });
  const auto* planes = reinterpret_cast<const int8_t*>(table + 256);
  ptrdiff_t i = 0;
  for (; i + 64 <= count; i += 64) {
    const __m512i index = _mm512_permutexvar_epi8(kOrder.load(), load<__m512i>(in + i));
    const __mmask64 upper = ~_mm512_movepi8_mask(index);
    __m512i bytes[4];
#pragma GCC unroll 4
    for (ptrdiff_t plane = 0; plane < 4; ++plane)
      bytes[plane] = lookup_256(planes + 256 * plane, index, upper);
    const auto spread = [&](__m512i low, __m512i high, float* to) {
      store(to, _mm512_unpacklo_epi16(low, high));
      store(to + 16, _mm512_unpackhi_epi16(low, high));
    };
    spread(_mm512_unpacklo_epi8(bytes[0], bytes[1]), _mm512_unpacklo_epi8(bytes[2], bytes[3]),
           out + i);
    spread(_mm512_unpackhi_epi8(bytes[0], bytes[1]), _mm512_unpackhi_epi8(bytes[2], bytes[3]),
           out + i + 32);
  }
  lookup(table, in + i, out + i, count - i);
}

}  // namespace

const Kernels kAvx512Vnni = {
    .name = "avx512vnni",
    .conv_i8 = {4, 2, 1, 128, stage_unsigned, conv_i8},
    .depthwise_i8 = {4, 1, 1, 128, stage_unsigned, by_residual<1, true>},
    .conv_f32 = {1, 2, 4, 0, stage_f32, conv_f32},
    .depthwise_f32 = {1, 1, 4, 0, stage_f32, tile_f32<kPixels, 1, true>},
    .depthwise_row = depthwise_row,
    .winograd_input = winograd_input,
    .winograd_output = winograd_output,
    .multiply = multiply<8, 2>,
    .activate = activate,
    .softmax = softmax,
    .normalize = normalize,
    .quantize = quantize,
    .dequantize = dequantize,
    .lookup_i8 = lookup_i8,
    .lookup_f32 = lookup_f32,
    .npu_add = npu_add,
    .npu_multiply = npu_multiply,
    .widen_halves = widen_halves,
    .narrow_to_halves = narrow_to_halves,
    .combine = combine,
    .pixels = kPixelKernels,
};

}  // namespace knap::kernels
