// The inner loops that differ by instruction set. They allocate nothing and keep no state.
// Sources built with extension flags include this file, so it must pull in no library code that
// the linker could share with the rest of the program.
#pragma once

#include <cstddef>
#include <cstdint>

namespace knap::kernels {

inline constexpr int kBlock = 16;          // channels per block
inline constexpr int kHalfBlock = 8;       // in FP16
inline constexpr int kMaxTilePixels = 16;  // pixel tables are padded by this much
inline constexpr int kStagingSlack = 256;  // bytes that a tile may read past the staged input
inline constexpr int kWeightSlack = 256;   // and past its weights. Step tables have a spare entry.
inline constexpr int kTableSize =
    1024;  // the most entries in an activation table, and its padded size

enum class Curve : uint8_t {
  kIdentity,
  kClip,
  kLeakyRelu,
  kSigmoid,
  kSilu,
  kHardSigmoid,
  kHardSwish,
  kTanh,
  kGelu,
  kErf,
  kExp,
  kAffine,
  kSquare
};

struct Activation {
  Curve curve;
  float alpha;
  float beta;
};

enum class Residual : uint8_t { kNone, kBefore, kAfter };

// NpuScale and NpuBinary in model.fbs.
struct NpuOutput {
  double gain;
  int32_t zero;
};
struct NpuPair {
  int32_t zero_a;
  int32_t zero_b;
  int32_t gain_a;
  int32_t gain_b;
  NpuOutput output;
};

// What happens between a sum and the store. Requant and NpuRequant in model.fbs define the INT8
// part.
struct Epilogue {
  Residual residual;
  Activation activation;  // FP32
  int32_t zero;
  int32_t low;
  int32_t high;
  const int8_t* table;  // or null
  float gain;           // in the FP16 tile, of the products
  float residual_gain;
  float residual_offset;
  bool like_npu;  // `zero` is then the residual's
  NpuOutput npu_output;
};

// A run of consecutive output pixels in a few channel blocks.
struct Tile {
  const std::byte* input;  // staged
  const int32_t* pixels;   // for each output pixel, the byte offset of its window
  const int32_t* steps;    // for each step, the byte offset of its values within a window
  const void* weights;     // [step][block][channel][depth]
  const void* bias;
  const float* scales;
  const std::byte* residual;
  std::byte* output;
  ptrdiff_t block_stride;  // bytes, in the output and the residual
  int pixel_count;
  int step_count;
  int blocks;
  const Epilogue* epilogue;
  bool in_fours;  // each four steps read values that follow each other
  // For a tile that slides along rows.
  int row_pixels, first_column;  // of the output
  int stride, row_bytes;         // of the staged input
};

struct ConvKernel {
  // Values that one step multiplies: consecutive channels, or in a depthwise kernel consecutive
  // pixels of a row.
  int depth;
  int blocks;         // the most that a tile takes
  int element_bytes;  // of staged values and packed weights
  int input_offset;   // what staging adds to each INT8 value
  void (*stage)(const void* input, void* staged, ptrdiff_t elements);
  void (*run)(const Tile& tile);
  int pixels = 8;             // that it sums at a time
  bool down_columns = false;  // a depthwise step takes pixels of a column instead
};

// One row of one block of an FP32 3x3 depthwise layer, which reads its input where it lies.
struct DepthwiseRow {
  const float* in[3];    // a row of zeros stands for the padding
  const float* weights;  // [tap][channel], and the bias as a tenth tap
  float* out;
  int in_pixels, out_pixels;
  int pad, stride;  // the stride is 1 or 2
  Activation activation;
};

// out = a * b, in FP32. Steps are in elements.
struct Product {
  const float* a;
  ptrdiff_t a_row_step;
  ptrdiff_t a_depth_step;
  const float* b;  // packed: depth x kProductColumns
  float* out;
  ptrdiff_t out_row_step;
  ptrdiff_t rows;
  ptrdiff_t depth;
  int columns;  // at most kProductColumns
};
inline constexpr int kProductColumns = 32;

struct Quant {
  float scale;
  int32_t zero;
};

// After subtracting the zeros: a * b * gain_both if that gain is set, else a * gain_a + b * gain_b.
// The result is rounded to even and offset by `to_zero`.
struct Combination {
  int32_t zero_a;
  int32_t zero_b;
  int32_t to_zero;
  float gain_a;
  float gain_b;
  float gain_both;
};

// Normalize in model.fbs.
struct Normalization {
  float epsilon;
  bool center;
  const float* gains;  // or null, and then so are the offsets
  const float* offsets;
};

struct Patches;
struct BytePatches;

// For instruction sets whose INT8 tile multiplies 16-bit values, on which these rely. Null on
// others.
struct WinogradInt8Kernels {
  void (*input)(const BytePatches& patches);
  // The tile's bare sums, for pixels from `first` on. There must be room for whole tiles.
  void (*sum)(const Tile& tile, int first, int count, void* sums);
  // `tile` has the whole surface as its pixels.
  void (*output)(const BytePatches& patches, const Tile& tile);
};

// In 64ths, and luma's gain in 128ths.
struct YuvMatrix {
  uint8_t black, luma;
  int16_t red_v, green_u, green_v, blue_u;
};

// Along a row of a picture, with each colour in a plane of its own.
struct PixelKernels {
  // Each 16 bytes of `out` are made of `picks` pieces of the row: the 16 bytes at a start, taken by
  // 16 indices. One of 128 takes nothing.
  void (*gather)(const uint8_t* row, const int32_t* starts, const uint8_t* indices, int picks,
                 uint8_t* out, ptrdiff_t count);
  // In place.
  void (*yuv_to_rgb)(YuvMatrix matrix, uint8_t* y, uint8_t* u, uint8_t* v, ptrdiff_t count);
  // Weights and results are in 256ths.
  void (*mix_columns)(const uint8_t* left, const uint8_t* right, const uint8_t* weights,
                      uint16_t* out, ptrdiff_t count);
  // The weight is in 65536ths, and above 0.
  void (*mix_rows)(const uint16_t* upper, const uint16_t* lower, uint16_t weight, uint8_t* out,
                   ptrdiff_t count);
  void (*interleave)(const uint8_t* a, const uint8_t* b, const uint8_t* c, uint8_t* out,
                     ptrdiff_t count);
};

struct Kernels {
  const char* name;
  ConvKernel conv_i8;
  ConvKernel depthwise_i8;
  // These two are quicker where they apply; `run` may be null.
  ConvKernel paired_i8;      // adds two products in 16 bits, so no weight may be -128
  ConvKernel depthwise_3x3;  // INT8, undilated
  ConvKernel conv_f32;
  ConvKernel depthwise_f32;
  ConvKernel conv_f16;  // FP32 in and out; `run` is null without FP16 arithmetic
  void (*depthwise_row)(const DepthwiseRow& row);
  void (*winograd_input)(const Patches& patches);
  void (*winograd_output)(const Patches& patches);
  WinogradInt8Kernels winograd_i8;
  void (*multiply)(const Product& product);
  void (*activate)(const Activation& activation, const float* in, float* out, ptrdiff_t count);
  // Along one row. `in` may be `out`.
  void (*softmax)(const float* in, float* out, ptrdiff_t count);
  void (*normalize)(const Normalization& how, const float* in, float* out, ptrdiff_t count);
  // True if it met a NaN.
  bool (*quantize)(Quant quant, const float* in, int8_t* out, ptrdiff_t count);
  void (*dequantize)(Quant quant, const int8_t* in, float* out, ptrdiff_t count);
  // Tables have 256 entries, from -128 up. One of floats is followed by the same bytes again, as
  // four planes: every entry's first byte, then every second one, and so on.
  void (*lookup_i8)(const int8_t* table, const int8_t* in, int8_t* out, ptrdiff_t count);
  void (*lookup_f32)(const float* table, const int8_t* in, float* out, ptrdiff_t count);
  void (*npu_add)(const NpuPair& sum, const int8_t* a, const int8_t* b, int8_t* out,
                  ptrdiff_t count);
  void (*npu_multiply)(const NpuPair& sum, const int8_t* a, const int8_t* b, int8_t* out,
                       ptrdiff_t count);
  // Groups of kHalfBlock values. On the FP32 side they lie a step apart.
  void (*widen_halves)(const uint16_t* in, float* out, ptrdiff_t out_step, ptrdiff_t groups);
  void (*narrow_to_halves)(const float* in, ptrdiff_t in_step, uint16_t* out, ptrdiff_t groups);
  void (*combine)(const Combination& how, const int8_t* a, const int8_t* b, int8_t* out,
                  ptrdiff_t count);
  PixelKernels pixels;
};

extern const Kernels kScalar;
extern const Kernels kAvx2;
extern const Kernels kAvxVnni;
extern const Kernels kAvx512Vnni;

}  // namespace knap::kernels
