#include "targets/rockchip/chips/rk3576/sim/convolution.h"

#include "runtime/core/shape.h"
#include "runtime/npu/chips/rk3576/registers.h"
#include "targets/rockchip/sim/int8_units.h"

namespace knap::rk3576 {
namespace {

using namespace rockchip::sim;

constexpr const char *kOtherForm = "fault A2: ", *kWraps = "fault A9: ";

class Convolution {
 public:
  Convolution(const WholeTask& task, Traffic& traffic) : task_(task), traffic_(traffic) {
    decode_mode();
    decode_window();
    decode_channels();
    check_buffer();
    is_image_ ? read_image() : read_surfaces();
    read_operands();
    decode_stages();
  }

  bool looks_up() const { return task_[dpu::EW_CFG::EW_BYPASS] == 0; }

  void run() const {
    const OutputConverter output{task_.signed_value(dpu::OUT_CVT_SCALE::OUT_CVT_SCALE),
                                 task_.signed_value(dpu::OUT_CVT_OFFSET::OUT_CVT_OFFSET),
                                 static_cast<int>(task_[dpu::OUT_CVT_SHIFT::OUT_CVT_SHIFT]),
                                 traffic_.options().ties_always_away};
    bool rounded = false, tied = false;
    conv_.run(traffic_.write(output_layout()), [&](int64_t, int64_t, std::span<int64_t> values) {
      if (limit_) {
        for (int64_t& value : values) value = std::min(std::max<int64_t>(value, 0), *limit_);
      }
      if (!lower_.empty()) rounded |= look_up(values);
      tied |= output.convert(values);
    });
    if (rounded) traffic_.doubt("the LUT's interpolation rounds, by an unknown rule");
    if (tied && output.offset % 2 != 0)
      traffic_.doubt("the output converter meets a tie, in which the offset's part is unknown");
  }

 private:
  uint32_t either(uint32_t direct, uint32_t depthwise) const {
    return conv_.depthwise ? depthwise : direct;
  }

  void decode_mode() {
    using namespace dpu;
    const int64_t image = task_[cna::CONV_CON1::ARGB_IN];
    is_image_ = image != 0;
    conv_.depthwise = task_.whole(cna::CONV_CON1::kOffset) == 1;
    expect(task_[DATA_FORMAT::OUT_PRECISION] == 0,
           "fault A13: after an output wider than a byte, later jobs write nothing");
    expect(task_.whole(BN_CFG::kOffset) != 0x20,
           "fault A10: with the vendor's BN_CFG the output is constant");
    task_.expect_whole(
        {{cna::CONV_CON1::kOffset, is_image_ ? 0x20000006 | image << 12 : either(0, 1)},
         {core::MISC_CFG::kOffset, is_image_ ? 0x10000081 : either(0x10000001, 0x1000000a)},
         {cna::CONV_CON2::kOffset, 0xfff},
         {cna::DMA_CON0::kOffset, 0xf000f},
         {FEATURE_MODE_CFG::kOffset, either(0x40000004, 0x4000000c)},
         {DATA_FORMAT::kOffset, 0},
         {UNNAMED_40C0::kOffset, 0x04440100},
         {WDMA_MASK::kOffset, 0x0040ffff},
         {dpu_rdma::ERDMA_CFG::kOffset, 0x41},
         {dpu_rdma::FEATURE_MODE_CFG::kOffset, either(0x40000010, 0x40000012)}});
    task_.expect_whole({{dpu_rdma::BRDMA_CFG::kOffset, either(0x710, 0x510)},
                        {BS_CFG::kOffset, either(0x120080, 0x100092)},
                        {UNNAMED_4044::kOffset, either(1, 0)}},
                       kOtherForm);
    task_.expect_value({WDMA_SIZE_0::MODE}, either(0x710, 0x310), kOtherForm);
    task_.expect_value(
        {cna::CONV_CON3::NN_MODE, OUT_CVT_SCALE::FP32TOFP16_EN, OUT_CVT_SHIFT::CVT_ROUND}, 0);
  }

  void decode_window() {
    using namespace cna;
    conv_.y = {task_[DATA_SIZE0::DATAIN_HEIGHT_M1] + 1,
               task_[core::DATAOUT_SIZE_0::DATAOUT_HEIGHT_M1] + 1,
               task_[WEIGHT_SIZE2::WEIGHT_HEIGHT_M1] + 1, task_[CONV_CON3::CONV_Y_STRIDE],
               task_[PAD_CON0::PAD_TOP]};
    conv_.x = {task_[DATA_SIZE0::DATAIN_WIDTH_M1] + 1,
               task_[core::DATAOUT_SIZE_0::DATAOUT_WIDTH_M1] + 1,
               task_[WEIGHT_SIZE2::WEIGHT_WIDTH_M1] + 1, task_[CONV_CON3::CONV_X_STRIDE],
               task_[PAD_CON0::PAD_LEFT]};
    const auto& [y, x] = std::pair(conv_.y, conv_.x);
    if (is_image_) {
      expect(x.before > 0 && task_[CONV_CON1::ARGB_IN] > 8,
             "fault A4: a packed image needs padding on the left, and two channels or more");
      expect(x.stride * x.output == x.input && x.output % 16 == 0,
             "fault A5: a packed image is sheared with ", x.output, " output columns");
    }
    y.expect_sound();
    x.expect_sound();
    task_.expect_value({PAD_CON0::PAD_BOTTOM}, y.after());
    task_.expect_value({PAD_CON0::PAD_RIGHT}, x.after());
    task_.expect_value({DATA_SIZE2::DATAOUT_WIDTH_M1, dpu::DATA_CUBE_WIDTH::WIDTH_M1,
                        dpu::WDMA_SIZE_1::WIDTH_M1, dpu_rdma::DATA_CUBE_WIDTH::WIDTH_M1},
                       x.output - 1, kWraps);
    task_.expect_value({dpu::DATA_CUBE_HEIGHT::HEIGHT_M1, dpu::WDMA_SIZE_1::HEIGHT_M1,
                        dpu_rdma::DATA_CUBE_HEIGHT::HEIGHT_M1},
                       y.output - 1, kWraps);
    task_.expect_value({DATA_SIZE3::DATAOUT_ATOMICS_M1}, x.output * y.output - 1, kWraps);
    expect_modelled(task_[CBUF_CON0::FETCH_START] == 0 && task_[CBUF_CON2::WINDOW_START] == 0,
                    "rows that stay in the buffer, nor of core 1's part of it (fault A14)");
    task_.expect_value({DMA_SIZE0::DMA_HEIGHT_M1}, y.input - 1, kWraps);
    task_.expect_value({CBUF_CON1::WIDTH}, x.input, kWraps);
  }

  void decode_channels() {
    using namespace cna;
    const char* unpadded = "fault A8: ";
    const int64_t given = task_[DMA_SIZE1::DMA_CHANNEL_M1] + 1;
    kernels_ = task_[core::DATAOUT_SIZE_1::DATAOUT_CHANNEL_M1] + 1;
    conv_.channels = conv_.depthwise ? round_up(given, kAtomBytes) : given;
    task_.expect_value({dpu::DATA_CUBE_CHANNEL::CHANNEL_M1, dpu::WDMA_SIZE_0::CHANNEL_M1,
                        dpu_rdma::DATA_CUBE_CHANNEL::CHANNEL_M1},
                       kernels_ - 1, kWraps);
    if (is_image_) {
      task_.expect_value({CONV_CON1::ARGB_IN}, 7 + given);
      expect(given <= 4 && kernels_ <= 64, "a packed image has 4 channels and 64 kernels at most");
    }
    expect(conv_.depthwise ? kernels_ == given
                           : kernels_ % 32 == 0 && (is_image_ || given % 32 == 0 || given == 16),
           unpadded, given, " channels and ", kernels_, " kernels are not padded to whole groups");
    task_.expect_value({DATA_SIZE1::DATAIN_CHANNEL_M1},
                       (is_image_ ? 4 * conv_.x.kernel : given) - 1, kWraps);
    task_.expect_value({WEIGHT_SIZE2::WEIGHT_KERNELS_M1}, conv_.depthwise ? 1 : kernels_ - 1,
                       unpadded);
    kernel_bytes_ = is_image_ ? conv_.y.kernel * round_up(4 * conv_.x.kernel, 16)
                              : conv_.taps() * conv_.channels;
    task_.expect_value({WEIGHT_SIZE1::WEIGHT_BYTES_PER_KERNEL}, kernel_bytes_, unpadded);
    task_.expect_value({WEIGHT_SIZE0::WEIGHT_BYTES},
                       kernel_bytes_ * (conv_.depthwise ? 2 : kernels_), unpadded);
    task_.expect_value({DATA_SIZE2::WEIGHT_STEP},
                       conv_.depthwise ? kernel_bytes_ / 8 : 2 * kernel_bytes_, kWraps);
    const auto last_surface = static_cast<uint32_t>(ceil_div(kernels_, kAtomBytes) - 1) % 4;
    task_.expect_whole({{dpu::BS_OW_CFG::kOffset, either(0x80011111, 0x13033 | last_surface << 8)}},
                       kOtherForm);
  }

  void check_buffer() const {
    using namespace cna;
    const int64_t atoms = conv_.channels / kAtomBytes, start = task_[CBUF_CON0::WEIGHT_START];
    const int64_t row = is_image_
                            ? conv_.x.input / 16 + 1
                            : ceil_div(conv_.x.input * (atoms % 4 == 3 ? atoms + 1 : atoms), 4);
    expect(start == 0x1000 || start == 0x1400 || start == 0x1800,
           "fault A6: weights that start at ", hex(start), " work only sometimes");
    expect(row * conv_.y.input <= start, "fault A6: ", conv_.y.input, " rows of ", row,
           " entries reach into the weights");
    task_.expect_value({CBUF_CON1::DATA_ENTRIES, CBUF_CON2::DATA_ENTRIES}, row, kWraps);
    task_.expect_value({DATA_SIZE1::FETCH_ENTRIES}, row * conv_.y.input, kWraps);
    if (conv_.depthwise) return;
    const int64_t most = start == 0x1800   ? 512
                         : start == 0x1400 ? 2560
                         : kernels_ == 32  ? 5600
                                           : 4608;
    expect(kernel_bytes_ <= most && kernels_ <= 2944 && kernels_ * kernel_bytes_ <= 6 << 20,
           "fault A6: ", kernels_, " kernels of ", kernel_bytes_, " bytes do not fit the buffer");
  }

  const std::byte* weight_bytes() const {
    return traffic_.read(task_[cna::DCOMP_ADDR0::DECOMPRESS_ADDR0],
                         task_[cna::WEIGHT_SIZE0::WEIGHT_BYTES], "the weights");
  }

  void read_surfaces() {
    using namespace cna;
    const int64_t width = conv_.x.input, pixels = width * conv_.y.input,
                  pitch = task_[DMA_CON2::SURF_STRIDE];
    task_.expect_whole({{CVT_CON0::kOffset, 0xb}, {UNNAMED_118C::kOffset, (width - 1) * 0x10001}});
    task_.expect_value({DMA_SIZE0::DMA_WIDTH_M1}, width - 1, kWraps);
    task_.expect_value({DMA_CON1::LINE_STRIDE}, 4 * width, kWraps);
    task_.expect_value({DMA_CON3::TILE_ATOMS}, round_up(pixels, 4), kWraps);
    expect(pitch >= pixels, "SURF_STRIDE is ", pitch, ", but a surface has ", pixels, " pixels");
    conv_.read_input(traffic_.read({evenly_spaced(task_[FEATURE_DATA_ADDR::FEATURE_BASE_ADDR],
                                                  pitch * kAtomBytes, conv_.channels / kAtomBytes),
                                    conv_.y.input, width * kAtomBytes, width * kAtomBytes},
                                   "the input"));
    conv_.above.assign(conv_.channels, int16_t{static_cast<int8_t>(task_[PAD_CON1::PAD_VALUE])});
    conv_.beside = conv_.above;
    const std::byte* bytes = weight_bytes();
    if (!conv_.depthwise) return conv_.read_weights(bytes, kernels_, 32);
    for (int64_t i = 0; i < kernel_bytes_; ++i) {
      const int64_t tap = i / conv_.channels, group = i % conv_.channels / 64,
                    lane = i % conv_.channels % 64;
      const int64_t first = group * 128 * conv_.taps() +
                            tap * 2 * std::min<int64_t>(64, conv_.channels - 64 * group) +
                            lane / 2 * 4 + lane % 2;
      conv_.weights.push_back(
          static_cast<int16_t>(load<int8_t>(bytes, first) + load<int8_t>(bytes, first + 2)));
    }
  }

  void read_image() {
    using namespace cna;
    const int64_t colors = conv_.channels, atoms = conv_.x.input * colors / kAtomBytes;
    task_.expect_value({DMA_SIZE0::DMA_WIDTH_M1}, atoms - 1, kWraps);
    task_.expect_value({DMA_CON1::LINE_STRIDE}, atoms, kWraps);
    task_.expect_value({DMA_CON2::SURF_STRIDE, DMA_CON3::TILE_ATOMS}, atoms * conv_.y.input,
                       kWraps);
    const int64_t count = atoms * kAtomBytes * conv_.y.input;
    const std::byte* pixels =
        traffic_.read(task_[FEATURE_DATA_ADDR::FEATURE_BASE_ADDR], count, "the input");
    for (int64_t i = 0; i < count; ++i) conv_.input.push_back(int16_t{load<int8_t>(pixels, i)});
    for (int64_t c = 0; c < colors; ++c) {
      const uint32_t scales = task_.whole(c < 2 ? CVT_SCALE01::kOffset : CVT_SCALE23::kOffset);
      expect_modelled((task_.whole(CVT_CON0::kOffset) >> (4 + 6 * c) & 63) == 14 &&
                          (scales >> c % 2 * 16 & 0xffff) == 0x4000,
                      "an input converter that changes its input");
      conv_.above.push_back(int16_t{static_cast<int8_t>(task_[PAD_CON1::PAD_VALUE] >> 8 * c)});
    }
    conv_.beside.assign(colors, 0);
    const std::byte* bytes = weight_bytes();
    const int64_t row = kernel_bytes_ / conv_.y.kernel;
    for (int64_t i = 0; i < kernels_ * conv_.taps() * colors; ++i) {
      const int64_t k = i / colors / conv_.taps(), tap = i / colors % conv_.taps();
      conv_.weights.push_back(int16_t{load<int8_t>(
          bytes, k / 32 * 32 * kernel_bytes_ + (tap / conv_.x.kernel * 32 + k % 32) * row +
                     tap % conv_.x.kernel * 4 + i % colors)});
    }
  }

  void read_operands() {
    const int64_t block = either(64, 48), channels = round_up(kernels_, 8);
    const std::byte* blocks = traffic_.read(task_[dpu_rdma::BS_BASE_ADDR::BS_BASE_ADDR],
                                            channels / 8 * block, "the BS operands");
    conv_.operands.resize(round_up(kernels_, kAtomBytes));
    for (int64_t c = 0; c < channels; ++c) {
      const std::byte* own = blocks + c / 8 * block;
      conv_.operands[c] = {load<int32_t>(own, c % 8),
                           conv_.depthwise ? int16_t{0} : load<int16_t>(own + 32, c % 8),
                           load<int16_t>(own + block - 16, c % 8)};
      expect(conv_.operands[c].multiplier != 0, "fault A3: the multiplier of channel ", c,
             " is 0, which blanks its block");
    }
    const int64_t address = task_[dpu_rdma::BS_SHIFT_ADDR::BS_SHIFT_ADDR];
    expect(address != 0, "fault A7: BS_SHIFT_ADDR is left 0");
    const auto shifts = load<uint32_t>(traffic_.read(address, 4, "the BS shifts"));
    conv_.shift = static_cast<int>(shifts & 63);
    conv_.negative_shift = static_cast<int>(shifts >> 8 & 63);
  }

  void decode_stages() {
    using namespace dpu;
    const bool limits = task_.whole(BN_CFG::kOffset) == 0x902;
    if (limits) limit_ = task_.signed_value(BN_0_MAX::VALUE);
    if (limits) traffic_.doubt("no open stack has run the vendor's ReLU with a limit");
    const uint32_t lowest = 0x80000000, highest = 0x7fffffff,
                   limit = limits ? task_.whole(BN_0_MAX::kOffset) : highest;
    task_.expect_whole({{BN_CFG::kOffset, limits ? 0x902 : 0x903},
                        {EW_CFG::kOffset, looks_up() ? 0x01004140 : 0x010041c1},
                        {BN_0_MIN::kOffset, limits ? 0 : lowest},
                        {BN_1_MIN::kOffset, limits ? 0 : lowest},
                        {BN_0_MAX::kOffset, limit},
                        {BN_1_MAX::kOffset, limit}});
    task_.expect_value({BS_0_MIN::VALUE, BS_1_MIN::VALUE, EW_MIN::VALUE, OUT_MIN::VALUE}, lowest);
    task_.expect_value({BS_0_MAX::VALUE, BS_1_MAX::VALUE, EW_MAX::VALUE, OUT_MAX::VALUE}, highest);
    const uint32_t pointer = looks_up() ? 0x30 : 0xe;
    task_.expect_whole({{cna::S_POINTER::kOffset, pointer},
                        {core::S_POINTER::kOffset, pointer},
                        {S_POINTER::kOffset, pointer},
                        {dpu_rdma::S_POINTER::kOffset, pointer},
                        {dpu_rdma::NRDMA_CFG::kOffset, looks_up() ? 0x1a : 0}});
    if (!looks_up()) return;
    step_bits_ = static_cast<int>(task_[LUT_INFO::LUT_LE_INDEX_SELECT]);
    expect_modelled(step_bits_ <= 16, "such wide steps in the LUT");
    if (step_bits_ < 4 || step_bits_ > 6)
      traffic_.doubt("only LUT steps of 16, 32 and 64 were measured");
    const int64_t reach = int64_t{512} << step_bits_;
    task_.expect_whole({{LUT_CFG::kOffset, 0x02000006}, {LUT_INFO::kOffset, step_bits_ * 0x10100}});
    task_.expect_value({LUT_LE_START_0::LE_START, LUT_LE_START_1::LE_START,
                        LUT_LE_START_2::LE_START, LUT_LE_START_3::LE_START},
                       static_cast<uint32_t>(-reach));
    task_.expect_value(
        {LUT_LO_END_0::LO_END, LUT_LO_END_1::LO_END, LUT_LO_END_2::LO_END, LUT_LO_END_3::LO_END},
        reach);
    task_.expect_value({LUT_UFLOW_1::VALUE}, task_[LUT_UFLOW_0::UFLOW_VALUE] * 0x10001);
    task_.expect_value({LUT_OFLOW_1::VALUE}, task_[LUT_OFLOW_0::OFLOW_VALUE] * 0x10001);
    lower_ = task_.lut_table(0);
    upper_ = task_.lut_table(1);
    below_ = task_.signed_value(LUT_UFLOW_0::UFLOW_VALUE);
    above_ = task_.signed_value(LUT_OFLOW_0::OFLOW_VALUE);
  }

  bool look_up(std::span<int64_t> values) const {
    const int64_t reach = int64_t{512} << step_bits_;
    bool rounded = false;
    for (int64_t& value : values) {
      value = value < -reach   ? below_
              : value >= reach ? above_
              : value < 0      ? interpolate(lower_, value + reach, step_bits_, rounded)
                               : interpolate(upper_, value, step_bits_, rounded);
    }
    return rounded;
  }

  Layout output_layout() const {
    const int64_t group = either(2, 4), pixels = conv_.x.output * conv_.y.output;
    const int64_t pitch = task_[dpu::DST_SURF_STRIDE::DST_SURF_STRIDE];
    const int64_t group_pitch = task_[dpu::SURFACE_ADD::SURF_ADD] + pixels;
    if (conv_.depthwise && pitch % 4 != 0)
      traffic_.doubt("a depthwise output is only proven with surfaces padded to four pixels");
    Layout layout{{}, conv_.y.output, conv_.x.output * kAtomBytes, conv_.x.output * kAtomBytes};
    for (int64_t i = 0; i < ceil_div(kernels_, kAtomBytes); ++i)
      layout.surfaces.push_back(task_[dpu::DST_BASE_ADDR::DST_BASE_ADDR] +
                                kAtomBytes * (i / group * group_pitch + i % group * pitch));
    return layout;
  }

  const WholeTask& task_;
  Traffic& traffic_;
  Int8Convolution conv_{};
  bool is_image_ = false;
  int64_t kernels_ = 0, kernel_bytes_ = 0;
  std::optional<int64_t> limit_;
  std::span<const int16_t> lower_, upper_;
  int64_t below_ = 0, above_ = 0;
  int step_bits_ = 0;
};

}  // namespace

bool run_convolution(const WholeTask& task, Traffic& traffic) {
  const Convolution convolution(task, traffic);
  convolution.run();
  return convolution.looks_up();
}

}  // namespace knap::rk3576
