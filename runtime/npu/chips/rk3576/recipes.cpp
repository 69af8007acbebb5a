#include "runtime/npu/chips/rk3576/recipes.h"

#include <cstring>

#include "runtime/core/error.h"
#include "runtime/npu/chips/rk3576/registers.h"

namespace knap::rk3576 {
namespace {

using npu::ConvRecipe;
using npu::RegisterValues;

#define KNAP_REGISTER(block, name, offset, ...) uint16_t{offset},
constexpr std::array kOffsets = {
#include "runtime/npu/chips/rk3576/registers.def"
};
#undef KNAP_REGISTER

constexpr uint32_t kWholeInput = 0x40000404, kBandOfInput = 0x40000505;
constexpr int kLutStepBits = 5, kLutReach = (npu::kLutHalfEntries - 1) << kLutStepBits;

std::vector<uint64_t> words_of(uint8_t blocks, const RegisterValues& task) {
  std::vector<uint64_t> words;
  for (const uint16_t offset :
       {cna::S_POINTER::kOffset, core::S_POINTER::kOffset, cna::UNNAMED_1038::kOffset,
        dpu::S_POINTER::kOffset, dpu_rdma::S_POINTER::kOffset}) {
    if (npu::starts_block_of(blocks, offset)) words.push_back(task.word(offset));
  }
  for (const uint16_t offset : kOffsets) {
    const bool is_written = (offset & 0xfff) == 4 && blocks != npu::kPoolingBlocks;
    if (npu::starts_block_of(blocks, offset) && !is_written) words.push_back(task.word(offset));
  }
  return words;
}

// With every stage but the first bypassed, and no limits.
RegisterValues dpu_task(uint32_t pointer, int64_t width, int64_t height, int64_t channels) {
  using namespace dpu;
  RegisterValues task;
  task.set_whole({{cna::S_POINTER::kOffset, pointer},
                  {core::S_POINTER::kOffset, pointer},
                  {S_POINTER::kOffset, pointer},
                  {dpu_rdma::S_POINTER::kOffset, pointer},
                  {BN_CFG::kOffset, 0x903},
                  {EW_CFG::kOffset, 0x010041c1},
                  {EW_CVT_SCALE_VALUE::kOffset, 1},
                  {WDMA_MASK::kOffset, 0x0040ffff}});
  task.set({BS_0_MIN::VALUE, BS_1_MIN::VALUE, BN_0_MIN::VALUE, BN_1_MIN::VALUE, EW_MIN::VALUE,
            OUT_MIN::VALUE},
           0x80000000);
  task.set({BS_0_MAX::VALUE, BS_1_MAX::VALUE, BN_0_MAX::VALUE, BN_1_MAX::VALUE, EW_MAX::VALUE,
            OUT_MAX::VALUE},
           0x7fffffff);
  task.set({DATA_CUBE_WIDTH::WIDTH_M1, WDMA_SIZE_1::WIDTH_M1, dpu_rdma::DATA_CUBE_WIDTH::WIDTH_M1},
           width - 1);
  task.set(
      {DATA_CUBE_HEIGHT::HEIGHT_M1, WDMA_SIZE_1::HEIGHT_M1, dpu_rdma::DATA_CUBE_HEIGHT::HEIGHT_M1},
      height - 1);
  task.set({DATA_CUBE_CHANNEL::CHANNEL_M1, WDMA_SIZE_0::CHANNEL_M1,
            dpu_rdma::DATA_CUBE_CHANNEL::CHANNEL_M1},
           channels - 1);
  return task;
}

void set_input(const ConvRecipe& conv, RegisterValues& task) {
  using namespace cna;
  const auto& [y, x] = std::pair(conv.y, conv.x);
  const int64_t atoms = conv.channels / kAtomBytes;
  const int64_t entries = ceil_div(x.in * (atoms % 4 == 3 ? atoms + 1 : atoms), 4);
  task.set_whole({{CONV_CON2::kOffset, 0xfff},
                  {UNNAMED_1018::kOffset, conv.is_band ? kBandOfInput : kWholeInput},
                  {UNNAMED_1038::kOffset, 7},
                  {CBUF_CON0::kOffset, 0x1000 << 16},
                  {CVT_CON0::kOffset, 0xb},
                  {CVT_SCALE01::kOffset, 0x10001},
                  {CVT_SCALE23::kOffset, 0x10001},
                  {DMA_CON0::kOffset, 0xf000f}});
  task.set(CONV_CON3::CONV_X_STRIDE, x.stride);
  task.set(CONV_CON3::CONV_Y_STRIDE, y.stride);
  task.set({DATA_SIZE0::DATAIN_WIDTH_M1, DMA_SIZE0::DMA_WIDTH_M1}, x.in - 1);
  task.set({DATA_SIZE0::DATAIN_HEIGHT_M1, DMA_SIZE0::DMA_HEIGHT_M1}, y.in - 1);
  task.set({DATA_SIZE1::DATAIN_CHANNEL_M1, DMA_SIZE1::DMA_CHANNEL_M1}, conv.channels - 1);
  task.set(DATA_SIZE1::FETCH_ENTRIES, entries * y.in);
  task.set({CBUF_CON1::DATA_ENTRIES, CBUF_CON2::DATA_ENTRIES}, entries);
  task.set(CBUF_CON1::WIDTH, x.in);
  task.set(PAD_CON0::PAD_TOP, y.pad);
  task.set(PAD_CON0::PAD_LEFT, x.pad);
  task.set(PAD_CON0::PAD_BOTTOM, y.pad_after());
  task.set(PAD_CON0::PAD_RIGHT, x.pad_after());
  task.set_signed(PAD_CON1::PAD_VALUE, conv.pad_value);
  task.set(DMA_CON1::LINE_STRIDE, 4 * x.in);
  task.set(DMA_CON2::SURF_STRIDE, conv.in_pitch);
  task.set(DMA_CON3::TILE_ATOMS, round_up(x.in * y.in, 4));
  task.set(UNNAMED_118C::VALUE, (x.in - 1) * 0x10001);
}

void set_kernels(const ConvRecipe& conv, RegisterValues& task) {
  using namespace cna;
  const int64_t bytes = conv.taps() * conv.channels;
  task.set(WEIGHT_SIZE0::WEIGHT_BYTES, bytes * (conv.depthwise ? 2 : conv.kernels));
  task.set(WEIGHT_SIZE1::WEIGHT_BYTES_PER_KERNEL, bytes);
  task.set(WEIGHT_SIZE2::WEIGHT_KERNELS_M1, conv.depthwise ? 1 : conv.kernels - 1);
  task.set(WEIGHT_SIZE2::WEIGHT_HEIGHT_M1, conv.y.kernel - 1);
  task.set(WEIGHT_SIZE2::WEIGHT_WIDTH_M1, conv.x.kernel - 1);
  task.set(DATA_SIZE2::WEIGHT_STEP, conv.depthwise ? bytes / 8 : 2 * bytes);
  task.set({DATA_SIZE2::DATAOUT_WIDTH_M1, core::DATAOUT_SIZE_0::DATAOUT_WIDTH_M1}, conv.x.out - 1);
  task.set(DATA_SIZE3::DATAOUT_ATOMICS_M1, conv.pixels() - 1);
  task.set(core::DATAOUT_SIZE_0::DATAOUT_HEIGHT_M1, conv.y.out - 1);
  task.set(core::DATAOUT_SIZE_1::DATAOUT_CHANNEL_M1, conv.kernels - 1);
}

void set_mode(const ConvRecipe& conv, RegisterValues& task) {
  using namespace dpu;
  const auto either = [&](uint32_t direct, uint32_t depthwise) {
    return conv.depthwise ? depthwise : direct;
  };
  const auto last_surface = static_cast<uint32_t>(conv.kernels / kAtomBytes - 1) % 4;
  task.set_whole({{cna::CONV_CON1::kOffset, either(0, 1)},
                  {core::MISC_CFG::kOffset, either(0x10000001, 0x1000000a)},
                  {FEATURE_MODE_CFG::kOffset, either(0x40000004, 0x4000000c)},
                  {BS_CFG::kOffset, either(0x120080, 0x100092)},
                  {UNNAMED_4044::kOffset, either(1, 0)},
                  {BS_OW_CFG::kOffset, either(0x80011111, 0x13033 | last_surface << 8)},
                  {UNNAMED_40C0::kOffset, 0x04440100},
                  {dpu_rdma::ERDMA_CFG::kOffset, 0x41},
                  {dpu_rdma::FEATURE_MODE_CFG::kOffset, either(0x40000010, 0x40000012)}});
  task.set(WDMA_SIZE_0::MODE, either(0x710, 0x310));
  task.set(dpu_rdma::BRDMA_CFG::VALUE, either(0x710, 0x510));
  task.set(DST_SURF_STRIDE::DST_SURF_STRIDE, conv.out_pitch);
  task.set(SURFACE_ADD::SURF_ADD, either(2, 4) * conv.out_pitch - conv.pixels());
}

void set_table(const ConvRecipe::Table& table, RegisterValues& task) {
  using namespace dpu;
  const uint32_t lowest = static_cast<uint16_t>(table.lowest),
                 highest = static_cast<uint16_t>(table.highest);
  task.set_whole({{EW_CFG::kOffset, 0x01004140},
                  {LUT_CFG::kOffset, 0x02000006},
                  {LUT_UFLOW_0::kOffset, lowest << 16},
                  {LUT_UFLOW_1::kOffset, lowest * 0x10001},
                  {LUT_OFLOW_0::kOffset, highest << 16},
                  {LUT_OFLOW_1::kOffset, highest * 0x10001},
                  {dpu_rdma::NRDMA_CFG::kOffset, 0x1a}});
  task.set({LUT_INFO::LUT_LE_INDEX_SELECT, LUT_INFO::LUT_LO_INDEX_SELECT}, kLutStepBits);
  task.set({LUT_LE_START_0::LE_START, LUT_LE_START_1::LE_START, LUT_LE_START_2::LE_START,
            LUT_LE_START_3::LE_START},
           static_cast<uint32_t>(-kLutReach));
  task.set({LUT_LO_END_0::LO_END, LUT_LO_END_1::LO_END, LUT_LO_END_2::LO_END, LUT_LO_END_3::LO_END},
           kLutReach);
}

ConvRecipe convolution_in(const RegisterValues& task) {
  using namespace cna;
  ConvRecipe conv{
      .depthwise = task[CONV_CON1::CONV_MODE] != 0,
      .y = {task[DATA_SIZE0::DATAIN_HEIGHT_M1] + 1, task[dpu::DATA_CUBE_HEIGHT::HEIGHT_M1] + 1,
            task[WEIGHT_SIZE2::WEIGHT_HEIGHT_M1] + 1, task[CONV_CON3::CONV_Y_STRIDE],
            task[PAD_CON0::PAD_TOP]},
      .x = {task[DATA_SIZE0::DATAIN_WIDTH_M1] + 1, task[dpu::DATA_CUBE_WIDTH::WIDTH_M1] + 1,
            task[WEIGHT_SIZE2::WEIGHT_WIDTH_M1] + 1, task[CONV_CON3::CONV_X_STRIDE],
            task[PAD_CON0::PAD_LEFT]},
      .channels = task[DATA_SIZE1::DATAIN_CHANNEL_M1] + 1,
      .kernels = task[dpu::DATA_CUBE_CHANNEL::CHANNEL_M1] + 1,
      .in_pitch = task[DMA_CON2::SURF_STRIDE],
      .out_pitch = task[dpu::DST_SURF_STRIDE::DST_SURF_STRIDE],
      .pad_value = static_cast<int8_t>(task[PAD_CON1::PAD_VALUE]),
      .is_band = task[UNNAMED_1018::VALUE] == kBandOfInput,
      .output = {static_cast<int16_t>(task[dpu::OUT_CVT_SCALE::OUT_CVT_SCALE]),
                 static_cast<uint8_t>(task[dpu::OUT_CVT_SHIFT::OUT_CVT_SHIFT]),
                 static_cast<int8_t>(task[dpu::OUT_CVT_OFFSET::OUT_CVT_OFFSET])}};
  if (task[dpu::EW_CFG::EW_BYPASS] == 0) {
    conv.table = {.lowest = static_cast<int16_t>(task[dpu::LUT_UFLOW_0::UFLOW_VALUE]),
                  .highest = static_cast<int16_t>(task[dpu::LUT_OFLOW_0::OFLOW_VALUE])};
  }
  return conv;
}

}  // namespace

npu::Cooked convolution(const ConvRecipe& conv) {
  require(conv.channels % kAtomBytes == 0 &&
              (conv.depthwise ? conv.kernels == conv.channels : conv.kernels % 32 == 0),
          "its channels are not in whole groups");
  RegisterValues task = dpu_task(conv.table ? 0x30 : 0xe, conv.x.out, conv.y.out, conv.kernels);
  set_input(conv, task);
  set_kernels(conv, task);
  set_mode(conv, task);
  if (conv.table) set_table(*conv.table, task);
  task.set_signed(dpu::OUT_CVT_OFFSET::OUT_CVT_OFFSET, conv.output.zero());
  task.set_signed(dpu::OUT_CVT_SCALE::OUT_CVT_SCALE, conv.output.scale());
  task.set(dpu::OUT_CVT_SHIFT::OUT_CVT_SHIFT, conv.output.shift());
  const int64_t operands = conv.kernels * operand_bytes(conv.depthwise);
  npu::Cooked cooked{
      npu::kConvolutionBlocks,
      words_of(npu::kConvolutionBlocks, task),
      {{cna::FEATURE_DATA_ADDR::kOffset,
        npu::span_of(kAtomBytes, conv.channels, conv.in_pitch, conv.y.in * conv.x.in)},
       {cna::DCOMP_ADDR0::kOffset, task[cna::WEIGHT_SIZE0::WEIGHT_BYTES]},
       {dpu_rdma::BS_BASE_ADDR::kOffset, operands},
       {dpu_rdma::BS_SHIFT_ADDR::kOffset, 8 * operand_bytes(conv.depthwise)},
       {dpu::DST_BASE_ADDR::kOffset,
        npu::span_of(kAtomBytes, conv.kernels, conv.out_pitch, conv.pixels()), true}},
      conv.table.has_value()};
  // The chip may read there, to no effect.
  if (conv.table) cooked.touches.push_back({dpu_rdma::BN_BASE_ADDR::kOffset, operands});
  return cooked;
}

npu::Cooked pool(const npu::PoolRecipe& window) {
  RegisterValues task;
  npu::set_pool_window(window, task);
  task.set({ppu::DST_SURF_STRIDE::DST_SURF_STRIDE, ppu::DATA_FORMAT::INDEX_ADD}, window.out_pitch);
  task.set(ppu_rdma::SRC_LINE_STRIDE::SRC_LINE_STRIDE, window.in_row);
  task.set(ppu_rdma::SRC_SURF_STRIDE::SRC_SURF_STRIDE, window.in_pitch);
  task.set(ppu_rdma::DATA_FORMAT::VALUE, 0x40);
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

npu::OwnTask lut_load(std::span<const int16_t> lut, uint32_t spare) {
  using namespace dpu;
  RegisterValues task = dpu_task(0xe, 1, 1, kAtomBytes);
  task.set_whole({{FEATURE_MODE_CFG::kOffset, 5},
                  {DST_BASE_ADDR::kOffset, spare},
                  {DST_SURF_STRIDE::kOffset, 1},
                  {WDMA_SIZE_0::kOffset, 0xf0f00},
                  {BS_CFG::kOffset, 0x53},
                  {UNNAMED_4044::kOffset, 2},
                  {BS_OW_CFG::kOffset, 0x20000},
                  {OUT_CVT_SCALE::kOffset, 0x10001},
                  {UNNAMED_40C0::kOffset, 0x04440000},
                  {LUT_CFG::kOffset, 0xff0000},
                  {dpu_rdma::SRC_BASE_ADDR::kOffset, spare},
                  {dpu_rdma::ERDMA_CFG::kOffset, 1},
                  {dpu_rdma::FEATURE_MODE_CFG::kOffset, 9}});
  npu::OwnTask load{words_of(npu::kDpuBlocks, task), npu::kDpuBlocks};
  for (const int half : {0, 1}) npu::append_lut_half(lut, half, load.words);
  return load;
}

npu::Cooked cook_again(uint8_t blocks, const RegisterValues& given) {
  if (blocks != npu::kPoolingBlocks) return convolution(convolution_in(given));
  npu::PoolRecipe window = npu::pool_window_of(given);
  window.in_row = given[ppu_rdma::SRC_LINE_STRIDE::SRC_LINE_STRIDE];
  window.in_pitch = given[ppu_rdma::SRC_SURF_STRIDE::SRC_SURF_STRIDE];
  window.out_pitch = given[ppu::DST_SURF_STRIDE::DST_SURF_STRIDE];
  return pool(window);
}

std::vector<uint8_t> int8_operands(const npu::OperandValues& values) {
  // Eight biases, eight weight zero points unless it is depthwise, and eight multipliers.
  const int64_t block_bytes = 8 * operand_bytes(values.depthwise);
  std::vector<uint8_t> blocks((values.kernels / 8 + 1) * block_bytes);
  for (int64_t kernel = 0; kernel < values.kernels; ++kernel) {
    const bool is_real = kernel < std::ssize(values.bias);
    const int32_t bias = is_real ? values.bias[kernel] : 0;
    const int16_t multiplier = is_real ? values.multipliers[kernel] : int16_t{1};  // fault A3
    uint8_t* block = &blocks[kernel / 8 * block_bytes];
    std::memcpy(block + kernel % 8 * 4, &bias, 4);
    std::memcpy(block + block_bytes - 16 + kernel % 8 * 2, &multiplier, 2);
  }
  // One for each sign of the product.
  std::fill_n(blocks.end() - block_bytes, 2, values.shift);
  return blocks;
}

}  // namespace knap::rk3576
