#include "runtime/npu/chips/rk3568/recipes.h"

#include <cstring>

#include "runtime/core/error.h"
#include "runtime/npu/chips/rk3568/registers.h"

namespace knap::rk3568 {
namespace {

using npu::ConvRecipe;
using npu::RegisterValues;

#define KNAP_REGISTER(block, name, offset, ...) uint16_t{offset},
constexpr std::array kOffsets = {
#include "runtime/npu/chips/rk3568/registers.def"
};
#undef KNAP_REGISTER

constexpr int kBanks = 8, kUnitShift = 14, kUnit = 1 << kUnitShift, kLutStep = 32;
constexpr uint32_t kRelu = 0x92, kIntoLut = 0x48;  // BN_CFG

bool is_written(uint8_t blocks, uint16_t offset) {
  constexpr std::array kOnlyInConvolutions{dpu::WDMA_SIZE_0::kOffset, dpu::WDMA_SIZE_1::kOffset,
                                           dpu_rdma::EW_SURF_NOTCH::kOffset};
  return npu::starts_block_of(blocks, offset) &&
         (npu::convolves(blocks) ? offset != dpu_rdma::UNNAMED_5030::kOffset
                                 : std::ranges::count(kOnlyInConvolutions, offset) == 0);
}

std::vector<uint64_t> words_of(uint8_t blocks, const RegisterValues& task) {
  constexpr std::array kOpening{
      cna::S_POINTER::kOffset, cmac::S_POINTER::kOffset,    core::S_POINTER::kOffset,
      cna::CBUF_CON0::kOffset, dpu::S_POINTER::kOffset,     dpu_rdma::S_POINTER::kOffset,
      cna::CBUF_CON0::kOffset, cna::DCOMP_REGNUM::kOffset,  cna::DCOMP_CTRL::kOffset,
      ppu::S_POINTER::kOffset, ppu_rdma::S_POINTER::kOffset};
  const auto is_pointer = [](uint16_t offset) { return (offset & 0xfff) == 4; };
  std::vector<uint64_t> words;
  for (const uint16_t offset : kOpening) {
    if (is_written(blocks, offset))
      words.push_back(is_pointer(offset) ? npu::command_word(offset, 0xe) : task.word(offset));
  }
  for (const uint16_t offset : kOffsets) {
    if (is_written(blocks, offset) && !is_pointer(offset)) words.push_back(task.word(offset));
  }
  return words;
}

// With every stage bypassed.
RegisterValues dpu_task() {
  using namespace dpu;
  RegisterValues task;
  task.set_whole({{BS_CFG::kOffset, 0x53},
                  {BN_CFG::kOffset, 0x53},
                  {EW_CFG::kOffset, 0x383},
                  {EW_CVT_SCALE_VALUE::kOffset, 1},
                  {OUT_CVT_SCALE::kOffset, 1},
                  {dpu_rdma::BRDMA_CFG::kOffset, 1},
                  {dpu_rdma::NRDMA_CFG::kOffset, 1},
                  {dpu_rdma::ERDMA_CFG::kOffset, 1},
                  {dpu_rdma::WEIGHT::kOffset, 0x01010101}});
  return task;
}

void set_input(const ConvRecipe& conv, RegisterValues& task) {
  using namespace cna;
  const auto& [y, x] = std::pair(conv.y, conv.x);
  task.set_whole({{CVT_CON0::kOffset, 0xa}, {DMA_CON0::kOffset, 0x00171c07}});
  task.set({CVT_CON1::CVT_SCALE0, CVT_CON2::CVT_SCALE1, CVT_CON3::CVT_SCALE2, CVT_CON4::CVT_SCALE3},
           1);
  task.set(CONV_CON2::FEATURE_GRAINS, y.kernel + y.stride * (x.out >= 28   ? 1
                                                             : x.out >= 14 ? 2
                                                                           : 3));
  task.set(CONV_CON3::CONV_X_STRIDE, x.stride);
  task.set(CONV_CON3::CONV_Y_STRIDE, y.stride);
  task.set(CONV_CON4::RGB_BYTELENGTH, conv.depthwise ? x.in * y.in * conv.channels : 0);
  task.set(
      {DATA_SIZE0::DATAIN_WIDTH, FC_DATA_SIZE0::DMA_WIDTH, CBUF_CON1::WIDTH, DMA_CON1::LINE_STRIDE},
      x.in);
  task.set({DATA_SIZE0::DATAIN_HEIGHT, FC_DATA_SIZE0::DMA_HEIGHT}, y.in);
  task.set({DATA_SIZE1::DATAIN_CHANNEL, FC_DATA_SIZE1::DMA_CHANNEL}, conv.channels);
  task.set(DATA_SIZE1::DATAIN_CHANNEL_REAL, conv.channels - 1);
  task.set(CBUF_CON0::DATA_BANK, conv.data_banks);
  task.set(CBUF_CON0::WEIGHT_BANK, kBanks - conv.data_banks);
  task.set(CBUF_CON1::DATA_ENTRIES, ceil_div(x.in * conv.channels, 32));
  task.set(PAD_CON0::PAD_TOP, y.pad);
  task.set(PAD_CON0::PAD_LEFT, x.pad);
  task.set_signed(PAD_CON0::PAD_VALUE, conv.pad_value);
  task.set(DMA_CON2::SURF_STRIDE, conv.in_pitch);
}

void set_kernels(const ConvRecipe& conv, RegisterValues& task) {
  using namespace cna;
  const int64_t bytes = conv.taps() * conv.channels, kernels = conv.depthwise ? 1 : conv.kernels;
  task.set(WEIGHT_SIZE0::WEIGHT_BYTES, bytes * kernels);
  task.set(WEIGHT_SIZE1::WEIGHT_BYTES_PER_KERNEL, bytes);
  task.set(WEIGHT_SIZE2::WEIGHT_KERNELS, kernels);
  task.set(WEIGHT_SIZE2::WEIGHT_HEIGHT, conv.y.kernel);
  task.set(WEIGHT_SIZE2::WEIGHT_WIDTH, conv.x.kernel);
  task.set(DATA_SIZE2::DATAOUT_WIDTH, conv.x.out);
  task.set(DATA_SIZE3::DATAOUT_ATOMICS, conv.pixels());
}

void set_output(const ConvRecipe& conv, RegisterValues& task) {
  using namespace dpu;
  const auto either = [&](uint32_t direct, uint32_t depthwise) {
    return conv.depthwise ? depthwise : direct;
  };
  task.set_whole({{cna::CONV_CON1::kOffset, either(0, 3)},
                  {cmac::MISC_CFG::kOffset, either(1, 3)},
                  {core::MISC_CFG::kOffset, either(0, 2)},
                  {FEATURE_MODE_CFG::kOffset, either(0x108, 0x138)},
                  {BS_CFG::kOffset, 0x148},
                  {BS_MUL_CFG::kOffset, 1},
                  {BS_OW_CFG::kOffset, either(0x125, 0x36d)},
                  {dpu_rdma::BRDMA_CFG::kOffset, 0xe},
                  {dpu_rdma::FEATURE_MODE_CFG::kOffset, either(0x7810, 0x7816)}});
  task.set({core::DATAOUT_SIZE_0::DATAOUT_WIDTH, DATA_CUBE_WIDTH::WIDTH, WDMA_SIZE_1::WIDTH_WDMA,
            dpu_rdma::DATA_CUBE_WIDTH::WIDTH},
           conv.x.out - 1);
  task.set({core::DATAOUT_SIZE_0::DATAOUT_HEIGHT, DATA_CUBE_HEIGHT::HEIGHT,
            WDMA_SIZE_1::HEIGHT_WDMA, dpu_rdma::DATA_CUBE_HEIGHT::HEIGHT},
           conv.y.out - 1);
  task.set({core::DATAOUT_SIZE_1::DATAOUT_CHANNEL, DATA_CUBE_CHANNEL::CHANNEL,
            DATA_CUBE_CHANNEL::ORIG_CHANNEL, WDMA_SIZE_0::CHANNEL_WDMA,
            dpu_rdma::DATA_CUBE_CHANNEL::CHANNEL, dpu_rdma::BS_LENGTH::BS_LENGTH},
           conv.kernels - 1);
  task.set(DST_SURF_STRIDE::DST_SURF_STRIDE, conv.out_pitch * kAtomBytes);
  task.set(SURFACE_ADD::SURF_ADD, either(2, 4) * conv.out_pitch * kAtomBytes);
  task.set({BS_MUL_CFG::BS_MUL_SHIFT_VALUE, DATA_FORMAT::BS_MUL_SHIFT_VALUE_NEG}, conv.shift);
  task.set_signed(OUT_CVT_OFFSET::OUT_CVT_OFFSET, conv.output.zero());
  task.set_signed(OUT_CVT_SCALE::OUT_CVT_SCALE, conv.output.scale());
  task.set(OUT_CVT_SHIFT::OUT_CVT_SHIFT, conv.output.shift());
}

// A map of one pixel, whose surfaces are one atom each.
void set_dense_layer(const ConvRecipe& conv, RegisterValues& task) {
  require(conv.in_pitch * conv.out_pitch * conv.y.in * conv.x.in * conv.pixels() == 1 &&
              !conv.depthwise,
          "its surfaces are not padded to four pixels");
  task.set(cna::CONV_CON2::FEATURE_GRAINS, 1);
  task.set(cna::FC_DATA_SIZE0::DMA_WIDTH, conv.channels / kAtomBytes);
  task.set(cna::FC_DATA_SIZE1::DMA_CHANNEL, kAtomBytes);
  task.set(dpu::FEATURE_MODE_CFG::NONALIGN, 1);
  task.set(dpu::FEATURE_MODE_CFG::SURF_LEN, conv.kernels / kAtomBytes);
}

// The product lands exactly on an entry, so no unknown rounding comes into play.
void set_table(const ConvRecipe::Table& table, RegisterValues& task) {
  using namespace dpu;
  task.set_whole({{BN_CFG::kOffset, kIntoLut},
                  {EW_CFG::kOffset, 0x302},
                  {LUT_CFG::kOffset, 0x28},
                  {LUT_INFO::kOffset, 0x50500}});
  task.set(BN_MUL_CFG::BN_MUL_OPERAND, kUnit);
  task.set({BN_MUL_CFG::BN_MUL_SHIFT_VALUE, DATA_FORMAT::BN_MUL_SHIFT_VALUE_NEG},
           kUnitShift - table.gain_shift);
  task.set_signed(LUT_LE_START::LUT_LE_START, -kUnit);
  task.set_signed(LUT_LO_START::LUT_LO_START, -kLutOverlap * kLutStep);
  task.set(LUT_LO_END::LUT_LO_END, kUnit - kLutOverlap * kLutStep);
  task.set(LUT_LO_SLOPE_SCALE::LUT_LO_SLOPE_OFLOW_SCALE, table.slope * kUnit / 2);
  task.set(LUT_LO_SLOPE_SHIFT::LUT_LO_SLOPE_OFLOW_SHIFT, table.slope == 0 ? 0 : kUnitShift - 1);
}

void set_residual(const ConvRecipe& conv, const ConvRecipe::Residual& residual,
                  RegisterValues& task) {
  require(!conv.depthwise && !conv.table, "it cannot hold a sum");
  task.set_whole({{dpu::EW_CFG::kOffset, 0x900002d0}, {dpu_rdma::ERDMA_CFG::kOffset, 0x40000000}});
  task.set_signed(dpu::EW_CVT_OFFSET_VALUE::EW_OP_CVT_OFFSET, residual.offset);
  task.set_signed(dpu::EW_CVT_SCALE_VALUE::EW_OP_CVT_SCALE, residual.gain);
  task.set(dpu_rdma::EW_LINE_STRIDE::EW_LINE_STRIDE, (conv.out_pitch - 1) * kAtomBytes);
  task.set(dpu_rdma::EW_SURF_STRIDE::EW_SURF_STRIDE, conv.out_pitch * kAtomBytes);
  task.set(dpu_rdma::SURF_NOTCH::SURF_NOTCH_ADDR, (conv.out_pitch - conv.pixels()) * kAtomBytes);
}

ConvRecipe convolution_in(const RegisterValues& task) {
  using namespace cna;
  using namespace dpu;
  ConvRecipe conv{.depthwise = task[CONV_CON1::CONV_MODE] != 0,
                  .y = {task[DATA_SIZE0::DATAIN_HEIGHT], task[DATA_CUBE_HEIGHT::HEIGHT] + 1,
                        task[WEIGHT_SIZE2::WEIGHT_HEIGHT], task[CONV_CON3::CONV_Y_STRIDE],
                        task[PAD_CON0::PAD_TOP]},
                  .x = {task[DATA_SIZE0::DATAIN_WIDTH], task[DATA_CUBE_WIDTH::WIDTH] + 1,
                        task[WEIGHT_SIZE2::WEIGHT_WIDTH], task[CONV_CON3::CONV_X_STRIDE],
                        task[PAD_CON0::PAD_LEFT]},
                  .channels = task[DATA_SIZE1::DATAIN_CHANNEL],
                  .kernels = task[DATA_CUBE_CHANNEL::CHANNEL] + 1,
                  .in_pitch = task[DMA_CON2::SURF_STRIDE],
                  .out_pitch = task[DST_SURF_STRIDE::DST_SURF_STRIDE] / kAtomBytes,
                  .pad_value = static_cast<int8_t>(task[PAD_CON0::PAD_VALUE]),
                  .data_banks = task[CBUF_CON0::DATA_BANK],
                  .shift = static_cast<int>(task[BS_MUL_CFG::BS_MUL_SHIFT_VALUE]),
                  .output = {static_cast<int16_t>(task[OUT_CVT_SCALE::OUT_CVT_SCALE]),
                             static_cast<uint8_t>(task[OUT_CVT_SHIFT::OUT_CVT_SHIFT]),
                             static_cast<int8_t>(task[OUT_CVT_OFFSET::OUT_CVT_OFFSET])}};
  if (task.whole(BN_CFG::kOffset) == kRelu)
    conv.relu_limit = static_cast<int32_t>(task[BN_RELUX_CMP_VALUE::BN_RELUX_CMP_DAT]);
  if (task.whole(BN_CFG::kOffset) == kIntoLut) {
    conv.table = {kUnitShift - static_cast<int>(task[BN_MUL_CFG::BN_MUL_SHIFT_VALUE]),
                  static_cast<int>(task[LUT_LO_SLOPE_SCALE::LUT_LO_SLOPE_OFLOW_SCALE] * 2 / kUnit)};
  }
  if (task[EW_CFG::EW_OP_BYPASS] == 0) {
    conv.residual = {static_cast<int32_t>(task[EW_CVT_OFFSET_VALUE::EW_OP_CVT_OFFSET]),
                     static_cast<int16_t>(task[EW_CVT_SCALE_VALUE::EW_OP_CVT_SCALE])};
  }
  return conv;
}

}  // namespace

npu::Cooked convolution(const ConvRecipe& conv) {
  require(conv.channels % 16 == 0 && conv.kernels % 16 == 0 &&
              (!conv.depthwise || (conv.channels == 32 && conv.kernels == 32)),
          "its channels are not in whole groups");
  require(conv.y.in * conv.x.in > 0, "its input is empty");
  RegisterValues task = dpu_task();
  set_input(conv, task);
  set_kernels(conv, task);
  set_output(conv, task);
  if (conv.in_pitch % 4 != 0 || conv.out_pitch % 4 != 0) set_dense_layer(conv, task);
  if (conv.relu_limit) {
    task.set_whole({{dpu::BN_CFG::kOffset, kRelu}});
    task.set(dpu::BN_RELUX_CMP_VALUE::BN_RELUX_CMP_DAT, *conv.relu_limit);
  }
  if (conv.table) set_table(*conv.table, task);
  if (conv.residual) set_residual(conv, *conv.residual, task);
  const int64_t results = npu::span_of(kAtomBytes, conv.kernels, conv.out_pitch, conv.pixels());
  npu::Cooked cooked{
      kConvolutionBlocks,
      words_of(kConvolutionBlocks, task),
      {{cna::FEATURE_DATA_ADDR::kOffset,
        npu::span_of(kAtomBytes, conv.channels, conv.in_pitch, conv.y.in * conv.x.in)},
       {cna::DCOMP_ADDR0::kOffset, task[cna::WEIGHT_SIZE0::WEIGHT_BYTES]},
       {dpu_rdma::BS_BASE_ADDR::kOffset, conv.kernels * kOperandBytes},
       {dpu::DST_BASE_ADDR::kOffset, results, true}},
      conv.table.has_value()};
  if (conv.residual) cooked.touches.push_back({dpu_rdma::EW_BASE_ADDR::kOffset, results});
  return cooked;
}

npu::Cooked pool(const npu::PoolRecipe& window) {
  RegisterValues task;
  npu::set_pool_window(window, task);
  task.set_whole({{ppu::MISC_CTRL::kOffset, 3}, {ppu_rdma::UNNAMED_7018::kOffset, 1}});
  task.set(ppu::DST_SURF_STRIDE::DST_SURF_STRIDE, window.out_pitch * kAtomBytes);
  task.set(ppu::DATA_FORMAT::INDEX_ADD, window.out_pitch / 2);  // in 16 bytes
  task.set(ppu_rdma::SRC_LINE_STRIDE::SRC_LINE_STRIDE, window.in_row * kAtomBytes);
  task.set(ppu_rdma::SRC_SURF_STRIDE::SRC_SURF_STRIDE, window.in_pitch * kAtomBytes);
  const int64_t read = (window.y.in - 1) * window.in_row + window.x.in;
  return {
      npu::kPoolingBlocks,
      words_of(npu::kPoolingBlocks, task),
      {{ppu_rdma::SRC_BASE_ADDR::kOffset,
        npu::span_of(kAtomBytes, window.channels, window.in_pitch, read)},
       {ppu::DST_BASE_ADDR::kOffset,
        npu::span_of(kAtomBytes, window.channels, window.out_pitch, window.y.out * window.x.out),
        true}}};
}

npu::Cooked doubling(int64_t height, int64_t width) {
  using namespace dpu;
  const int64_t bytes = height * width * kAtomBytes;
  RegisterValues task = dpu_task();
  task.set_whole({{FEATURE_MODE_CFG::kOffset, 0x109},
                  {DATA_FORMAT::kOffset, 0x04000000},
                  {DATA_CUBE_CHANNEL::kOffset, 0x70007},
                  {BS_OW_CFG::kOffset, 0x126},
                  {dpu_rdma::DATA_CUBE_CHANNEL::kOffset, 3},
                  {dpu_rdma::FEATURE_MODE_CFG::kOffset, 0xc001},
                  {dpu_rdma::SRC_DMA_CFG::kOffset, 0x1249}});
  task.set(DST_SURF_STRIDE::DST_SURF_STRIDE, 2 * width * kAtomBytes);
  task.set(SURFACE_ADD::SURF_ADD, 4 * bytes);
  task.set(DATA_CUBE_WIDTH::WIDTH, 2 * width - 1);
  task.set({DATA_CUBE_HEIGHT::HEIGHT, dpu_rdma::DATA_CUBE_HEIGHT::HEIGHT}, height - 1);
  task.set({DATA_CUBE_NOTCH_ADDR::NOTCH_ADDR_0, DATA_CUBE_NOTCH_ADDR::NOTCH_ADDR_1}, 2 * width);
  task.set(dpu_rdma::DATA_CUBE_WIDTH::WIDTH, width - 1);
  return {npu::kDpuBlocks,
          words_of(npu::kDpuBlocks, task),
          {{dpu_rdma::SRC_BASE_ADDR::kOffset, bytes}, {DST_BASE_ADDR::kOffset, 4 * bytes, true}}};
}

npu::Cooked cook_again(uint8_t blocks, const RegisterValues& given) {
  if (blocks == npu::kDpuBlocks)
    return doubling(given[dpu_rdma::DATA_CUBE_HEIGHT::HEIGHT] + 1,
                    given[dpu_rdma::DATA_CUBE_WIDTH::WIDTH] + 1);
  if (blocks != npu::kPoolingBlocks) return convolution(convolution_in(given));
  npu::PoolRecipe window = npu::pool_window_of(given);
  window.in_row = given[ppu_rdma::SRC_LINE_STRIDE::SRC_LINE_STRIDE] / kAtomBytes;
  window.in_pitch = given[ppu_rdma::SRC_SURF_STRIDE::SRC_SURF_STRIDE] / kAtomBytes;
  window.out_pitch = given[ppu::DST_SURF_STRIDE::DST_SURF_STRIDE] / kAtomBytes;
  return pool(window);
}

std::vector<uint8_t> int8_operands(const npu::OperandValues& values) {
  // Four biases, four weight zero points, four multipliers.
  std::vector<uint8_t> blocks(values.kernels * kOperandBytes);
  for (size_t kernel = 0; kernel < values.bias.size(); ++kernel) {
    uint8_t* block = &blocks[kernel / 4 * 32];
    std::memcpy(block + kernel % 4 * 4, &values.bias[kernel], 4);
    std::memcpy(block + 24 + kernel % 4 * 2, &values.multipliers[kernel], 2);
  }
  return blocks;
}

}  // namespace knap::rk3568
