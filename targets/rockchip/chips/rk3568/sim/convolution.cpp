#include "targets/rockchip/chips/rk3568/sim/convolution.h"

#include "runtime/core/shape.h"
#include "runtime/npu/chips/rk3568/registers.h"
#include "targets/rockchip/chips/rk3568/sim/stages.h"

namespace knap::rk3568 {
namespace {

using namespace rockchip::sim;

class Convolution {
 public:
  Convolution(const WholeTask& task, Traffic& traffic) : task_(task), traffic_(traffic) {
    decode_window();
    decode_channels();
    check_mode();
    check_buffer();
    is_image() ? read_image() : read_surfaces();
    conv_.above.assign(conv_.channels,
                       static_cast<int16_t>(task_.signed_value(cna::PAD_CON0::PAD_VALUE)));
    conv_.beside = conv_.above;
    conv_.read_weights(traffic_.read(task_[cna::DCOMP_ADDR0::DECOMPRESS_ADDR0],
                                     task_[cna::WEIGHT_SIZE0::WEIGHT_BYTES], "the weights"),
                       kernels_, 16);
    read_operands();
  }

  void run() const {
    Stages stages(task_, traffic_, conv_);
    conv_.run(
        traffic_.write(output_layout()),
        [&](int64_t y, int64_t x, std::span<int64_t> values) { stages.finish(y, x, values); });
    stages.report_doubts();
  }

 private:
  bool is_image() const { return task_[cna::CONV_CON1::ARGB_IN] != 0; }
  bool is_one_pixel() const { return task_[dpu::FEATURE_MODE_CFG::NONALIGN] != 0; }
  uint32_t either(uint32_t direct, uint32_t depthwise) const {
    return conv_.depthwise ? depthwise : direct;
  }

  void decode_window() {
    using namespace cna;
    conv_.depthwise = task_[CONV_CON1::CONV_MODE] == 3;
    conv_.y = {task_[DATA_SIZE0::DATAIN_HEIGHT], task_[core::DATAOUT_SIZE_0::DATAOUT_HEIGHT] + 1,
               task_[WEIGHT_SIZE2::WEIGHT_HEIGHT], task_[CONV_CON3::CONV_Y_STRIDE],
               task_[PAD_CON0::PAD_TOP]};
    conv_.x = {task_[DATA_SIZE0::DATAIN_WIDTH], task_[core::DATAOUT_SIZE_0::DATAOUT_WIDTH] + 1,
               task_[WEIGHT_SIZE2::WEIGHT_WIDTH], task_[CONV_CON3::CONV_X_STRIDE],
               task_[PAD_CON0::PAD_LEFT]};
    const auto& [y, x] = std::pair(conv_.y, conv_.x);
    expect(std::max(x.output, y.output) <= 2047, "fault B6: a side is above 2047");
    y.expect_sound();
    x.expect_sound();
    expect_modelled(task_.whole(CONV_CON3::kOffset) < 64, "dilation or deconvolution");
    task_.expect_value({DATA_SIZE2::DATAOUT_WIDTH}, x.output);
    task_.expect_value({DATA_SIZE3::DATAOUT_ATOMICS}, x.output * y.output);
    task_.expect_value({dpu::DATA_CUBE_WIDTH::WIDTH, dpu_rdma::DATA_CUBE_WIDTH::WIDTH},
                       x.output - 1);
    task_.expect_value({dpu::DATA_CUBE_HEIGHT::HEIGHT, dpu_rdma::DATA_CUBE_HEIGHT::HEIGHT},
                       y.output - 1);
    task_.expect_value({FC_DATA_SIZE0::DMA_HEIGHT}, y.input);
    expect(is_one_pixel() == (x.output * y.output == 1),
           "a result of one pixel, and no other, takes the dense form; otherwise the task hangs");
    const int64_t grains = is_one_pixel() ? 1
                                          : y.kernel + y.stride * (x.output >= 28   ? 1
                                                                   : x.output >= 14 ? 2
                                                                                    : 3);
    expect(task_[CONV_CON2::FEATURE_GRAINS] >= grains, "fault B4: FEATURE_GRAINS is ",
           task_[CONV_CON2::FEATURE_GRAINS], ", but this map needs ", grains);
  }

  void decode_channels() {
    using namespace cna;
    conv_.channels = task_[DATA_SIZE1::DATAIN_CHANNEL];
    kernels_ = task_[WEIGHT_SIZE2::WEIGHT_KERNELS];
    written_ = task_[core::DATAOUT_SIZE_1::DATAOUT_CHANNEL] + 1;
    expect(is_image() ? conv_.channels == 8 : conv_.channels > 0 && conv_.channels % 16 == 0,
           conv_.channels, " input channels are no whole group");
    if (conv_.depthwise) {
      expect(written_ == 32 && task_[dpu::DATA_CUBE_CHANNEL::CHANNEL] == 31,
             "fault B5: a depthwise task must have 32 channels in CORE and DPU");
      expect(conv_.channels <= 32 && kernels_ == 1,
             "a depthwise task takes one group of at most 32 channels");
    } else {
      expect(written_ == round_up(kernels_, 16), "fault B1: ", written_,
             " channels are programmed for ", kernels_, " kernels");
      if (kernels_ % 2 != 0 && !is_one_pixel())
        traffic_.doubt("it is unclear how an odd count of kernels is packed");
    }
    task_.expect_value({dpu::DATA_CUBE_CHANNEL::CHANNEL, dpu_rdma::DATA_CUBE_CHANNEL::CHANNEL},
                       written_ - 1);
    task_.expect_value({WEIGHT_SIZE1::WEIGHT_BYTES_PER_KERNEL}, conv_.taps() * conv_.channels);
    task_.expect_value({WEIGHT_SIZE0::WEIGHT_BYTES}, conv_.taps() * conv_.channels * kernels_);
    task_.expect_value({FC_DATA_SIZE0::DMA_WIDTH},
                       is_one_pixel() ? conv_.channels / kAtomBytes : conv_.x.input);
    task_.expect_value({FC_DATA_SIZE1::DMA_CHANNEL}, is_one_pixel() ? kAtomBytes : conv_.channels);
    if (!task_.has(dpu::WDMA_SIZE_0::kOffset)) return;
    task_.expect_whole({{dpu::WDMA_SIZE_0::kOffset, written_ - 1},
                        {dpu::WDMA_SIZE_1::kOffset, task_.whole(core::DATAOUT_SIZE_0::kOffset)}});
  }

  void check_mode() const {
    expect(task_[cna::DMA_CON0::REQUIRED] != 0,
           "fault B2: without bit 20 of DMA_CON0 the output ignores the input");
    const uint32_t dense = is_one_pixel() ? 1 << 25 | written_ / kAtomBytes << 9 : 0;
    task_.expect_whole({{cna::CONV_CON1::kOffset, is_image() ? 0xa000 : either(0, 3)},
                        {cna::CVT_CON0::kOffset, is_image() ? 0xe38e1 : 0xa},
                        {cna::FC_CON0::kOffset, 0},
                        {cna::DCOMP_CTRL::kOffset, 0},
                        {cmac::MISC_CFG::kOffset, either(1, 3)},
                        {core::MISC_CFG::kOffset, either(0, 2)},
                        {dpu::FEATURE_MODE_CFG::kOffset, either(0x108, 0x138) | dense},
                        {dpu::DATA_CUBE_NOTCH_ADDR::kOffset, 0},
                        {dpu_rdma::NRDMA_CFG::kOffset, 1},
                        {dpu_rdma::SRC_DMA_CFG::kOffset, 0}});
    task_.expect_value({dpu::DATA_FORMAT::IN_PRECISION, dpu::DATA_FORMAT::PROC_PRECISION,
                        dpu::DATA_FORMAT::OUT_PRECISION, dpu_rdma::FEATURE_MODE_CFG::FLYING_MODE,
                        dpu_rdma::FEATURE_MODE_CFG::COMB_USE},
                       0);
    task_.expect_value({dpu_rdma::FEATURE_MODE_CFG::CONV_MODE}, either(0, 3));
    task_.expect_value(
        {dpu::BS_OW_CFG::SIZE_E_0, dpu::BS_OW_CFG::SIZE_E_1, dpu::BS_OW_CFG::SIZE_E_2},
        either(1, 3));
  }

  void check_buffer() const {
    using namespace cna;
    constexpr int64_t kBankBytes = 32768;
    const int64_t data = task_[CBUF_CON0::DATA_BANK], weights = task_[CBUF_CON0::WEIGHT_BANK],
                  width = conv_.x.input;
    expect(data > 0 && weights > 0 && data + weights == 8, data, " data banks and ", weights,
           " weight banks are no split of the chip's 8");
    const int64_t row =
        is_image() ? round_up(ceil_div(width, 4), 2) : ceil_div(width * conv_.channels, 32);
    task_.expect_value({CBUF_CON1::DATA_ENTRIES}, row);
    task_.expect_value({CBUF_CON1::WIDTH}, is_image() ? round_up(width, 32) : width);
    expect(row * conv_.y.input <= 1024 * data, "fault B6: ", conv_.y.input, " rows of ", row,
           " entries do not fit ", data, " data banks");
    if (task_[WEIGHT_SIZE0::WEIGHT_BYTES] <= weights * kBankBytes) return;
    expect(task_[CBUF_CON0::WEIGHT_REUSE] == 0, "WEIGHT_REUSE is set with streamed weights");
    const int64_t banks = ceil_div(16 * conv_.taps() * conv_.channels, kBankBytes);
    expect(weights >= banks, "a group of the streamed weights needs ", banks, " banks, not ",
           weights);
    if (weights == banks)
      traffic_.doubt("the streamed weights have no spare bank, which only the vendor dares");
  }

  void read_surfaces() {
    const int64_t pitch = task_[cna::DMA_CON2::SURF_STRIDE];
    expect(is_one_pixel() ? pitch == 1 : pitch % 4 == 0,
           "fault B7: the input's surfaces are not padded to four pixels");
    if (task_[cna::DMA_CON1::LINE_STRIDE] != conv_.x.input)
      traffic_.doubt("column tiles were not run");
    conv_.read_input(traffic_.read(
        {evenly_spaced(task_[cna::FEATURE_DATA_ADDR::FEATURE_BASE_ADDR], pitch * kAtomBytes,
                       conv_.channels / kAtomBytes),
         conv_.y.input, conv_.x.input * kAtomBytes, task_[cna::DMA_CON1::LINE_STRIDE] * kAtomBytes},
        "the input"));
  }

  void read_image() {
    using namespace cna;
    task_.expect_whole({{CVT_CON1::kOffset, 0x4000ff80},
                        {CVT_CON2::kOffset, 0x4000ff80},
                        {CVT_CON3::kOffset, 0x4000ff80}});
    const auto rows = traffic_.read({{task_[FEATURE_DATA_ADDR::FEATURE_BASE_ADDR]},
                                     conv_.y.input,
                                     3 * conv_.x.input,
                                     task_[DMA_CON1::LINE_STRIDE] * kAtomBytes},
                                    "the input");
    conv_.input.resize(conv_.y.input * conv_.x.input * conv_.channels);
    for (int64_t y = 0; y < conv_.y.input; ++y) {
      for (int64_t i = 0; i < 3 * conv_.x.input; ++i)
        conv_.input[(y * conv_.x.input + i / 3) * conv_.channels + i % 3] =
            static_cast<int16_t>(load<uint8_t>(rows.row(0, y), i) - 128);
    }
  }

  void read_operands() {
    using namespace dpu;
    const bool in_blocks = task_.whole(dpu_rdma::BRDMA_CFG::kOffset) == 0xe;
    task_.expect_whole({{dpu_rdma::BRDMA_CFG::kOffset, in_blocks ? 0xe : 2},
                        {BS_CFG::kOffset, in_blocks ? 0x148 : 0x158}});
    task_.expect_value({BS_MUL_CFG::BS_MUL_SRC, BS_OW_CFG::OW_SRC}, in_blocks ? 1 : 0);
    task_.expect_value({BS_OW_CFG::OD_BYPASS}, 0);
    const int64_t bytes = written_ * (in_blocks ? 8 : 4),
                  length = 8 * (task_[dpu_rdma::BS_LENGTH::BS_LENGTH] + 1);
    expect(length >= bytes, "fault B3: BS_LENGTH covers ", length, " of the operands' ", bytes,
           " bytes");
    const std::byte* operands =
        traffic_.read(task_[dpu_rdma::BS_BASE_ADDR::BS_BASE_ADDR], length, "the BS operands");
    for (int64_t c = 0; c < written_; ++c) {
      const std::byte* block = in_blocks ? operands + c / 4 * 32 : nullptr;
      conv_.operands.push_back(
          in_blocks ? ChannelOperands{load<int32_t>(block, c % 4), load<int16_t>(block + 16, c % 4),
                                      load<int16_t>(block + 24, c % 4)}
                    : ChannelOperands{load<int32_t>(operands, c),
                                      static_cast<int16_t>(task_[BS_OW_OP::OW_OP])});
    }
    conv_.shift = static_cast<int>(task_[BS_MUL_CFG::BS_MUL_SHIFT_VALUE]);
    conv_.negative_shift = static_cast<int>(task_[DATA_FORMAT::BS_MUL_SHIFT_VALUE_NEG]);
    expect(conv_.shift == conv_.negative_shift, "erratum W4: the two BS shifts differ");
    expect_modelled(in_blocks || conv_.shift == 0, "a BS shift without its multiplier");
  }

  Layout output_layout() const {
    const int64_t group = either(2, 4), pitch = task_[dpu::DST_SURF_STRIDE::DST_SURF_STRIDE],
                  row = conv_.x.output * kAtomBytes;
    expect(is_one_pixel() ? pitch == kAtomBytes : pitch % 32 == 0,
           "fault B7: the output's surfaces are not padded to four pixels");
    Layout layout{{}, conv_.y.output, row, row};
    for (int64_t i = 0; i < written_ / kAtomBytes; ++i)
      layout.surfaces.push_back(task_[dpu::DST_BASE_ADDR::DST_BASE_ADDR] +
                                i / group * task_[dpu::SURFACE_ADD::SURF_ADD] + i % group * pitch);
    return layout;
  }

  const WholeTask& task_;
  Traffic& traffic_;
  Int8Convolution conv_{};
  int64_t kernels_ = 0, written_ = 0;
};

}  // namespace

void run_convolution(const WholeTask& task, Traffic& traffic) { Convolution(task, traffic).run(); }

}  // namespace knap::rk3568
