// The memory that tasks touch, worked out from their registers.
#include "runtime/core/error.h"
#include "runtime/core/shape.h"
#include "runtime/npu/chips/rk3588/chip.h"
#include "runtime/npu/chips/rk3588/task_registers.h"
#include "runtime/npu/code_tasks.h"

namespace knap::rk3588 {
namespace {

constexpr int64_t kFp16Precision = 2;
constexpr int64_t kDepthwiseMode = 3;
constexpr int64_t kOutputToMemory = 2;
constexpr int64_t kBiasesAlone = 1, kBiasBlocks = 7;  // BRDMA_DATA_USE
constexpr int64_t kFactorsAlone = 4;                  // NRDMA_DATA_USE
constexpr int64_t kAlternateSurfaces = 5;             // COMB_USE of a fused add

struct Cube {
  int64_t width, height, channels;
};

// From the first byte to past the last. Pitches are in bytes.
int64_t extent(const Cube& cube, int64_t row_pitch, int64_t surfaces, int64_t surface_pitch) {
  return (surfaces - 1) * surface_pitch + (cube.height - 1) * row_pitch + cube.width * kAtomBytes;
}

class TaskBounds {
 public:
  TaskBounds(const TaskRegisters& task, std::vector<npu::Reach>& reach)
      : task_(task), reach_(reach) {}

  void add() {
    if (task_.starts(ppu::S_POINTER::kOffset)) return add_pooling();
    use_precision(dpu::DATA_FORMAT::OUT_PRECISION);
    const Cube out{task_[dpu::DATA_CUBE_WIDTH::WIDTH] + 1, task_[dpu::DATA_CUBE_HEIGHT::HEIGHT] + 1,
                   task_[dpu::DATA_CUBE_CHANNEL::CHANNEL] + 1};
    if (convolves()) add_convolution(out);
    add_output(out);
    if (task_.starts(dpu_rdma::S_POINTER::kOffset)) add_operands(out);
  }

 private:
  bool convolves() const { return task_.starts(cna::S_POINTER::kOffset); }
  int64_t mode() const { return convolves() ? task_[cna::CONV_CON1::CONV_MODE] : 0; }
  int64_t element_bytes() const { return precision_ == kFp16Precision ? 2 : 1; }
  int64_t surfaces(const Cube& cube) const {
    return ceil_div(cube.channels * element_bytes(), kAtomBytes);
  }

  void use_precision(const Field& field) {
    precision_ = task_[field];
    if (precision_ != kFp16Precision) task_.expect(field, 0);
  }

  // These fields hold each size less one.
  void expect_cube(const Cube& cube, const Field& width, const Field& height,
                   const Field& channels) const {
    task_.expect(width, cube.width - 1);
    task_.expect(height, cube.height - 1);
    task_.expect(channels, cube.channels - 1);
  }

  void touch(uint16_t address_register, int64_t bytes, bool written = false) {
    const fb::Relocation& relocation = task_.relocation(address_register);
    const int64_t begin = static_cast<int32_t>(task_.value(address_register));
    reach_.push_back({relocation.base(), relocation.operand(), begin, begin + bytes, written});
  }

  void add_convolution(const Cube& out) {
    using namespace cna;
    task_.expect_zero({CONV_CON1::ARGB_IN, CONV_CON1::DECONV, CONV_CON1::NONALIGN_DMA,
                       CONV_CON3::NN_MODE, DATA_SIZE3::SURF_MODE, FC_CON0::FC_SKIP_EN,
                       FC_CON1::DATA_OFFSET, FC_CON2::WEIGHT_OFFSET, DCOMP_CTRL::DECOMP_CONTROL});
    if (mode() != kDepthwiseMode) task_.expect(CONV_CON1::CONV_MODE, 0);
    task_.expect(CONV_CON1::IN_PRECISION, precision_);
    task_.expect(CONV_CON1::PROC_PRECISION, precision_);
    expect_cube(out, core::DATAOUT_SIZE_0::DATAOUT_WIDTH, core::DATAOUT_SIZE_0::DATAOUT_HEIGHT,
                core::DATAOUT_SIZE_1::DATAOUT_CHANNEL);
    const Cube in{task_[DATA_SIZE0::DATAIN_WIDTH], task_[DATA_SIZE0::DATAIN_HEIGHT],
                  task_[DATA_SIZE1::DATAIN_CHANNEL]};
    task_.expect(FC_DATA_SIZE0::DMA_WIDTH, in.width);
    task_.expect(FC_DATA_SIZE0::DMA_HEIGHT, in.height);
    task_.expect(FC_DATA_SIZE1::DMA_CHANNEL, in.channels);

    const bool column_tile = task_[CONV_CON1::GROUP_LINE_OFF] != 0;
    const int64_t line = task_[DMA_CON1::LINE_STRIDE];
    const int64_t sign = int64_t{1} << (DMA_CON2::SURF_STRIDE.width - 1);
    const int64_t surface_pitch =
        (task_[DMA_CON2::SURF_STRIDE] ^ sign) - sign + (column_tile ? in.width : line);
    const int64_t taps = task_[WEIGHT_SIZE2::WEIGHT_WIDTH] * task_[WEIGHT_SIZE2::WEIGHT_HEIGHT];
    const int64_t kernels = task_[WEIGHT_SIZE2::WEIGHT_KERNELS];
    require(in.width * in.height * in.channels > 0 && taps * kernels > 0 && surface_pitch >= 0,
            "its input is empty or runs backwards");
    touch(FEATURE_DATA_ADDR::kOffset,
          extent(in, (column_tile ? line : ceil_div(line, 4)) * kAtomBytes, surfaces(in),
                 surface_pitch * kAtomBytes));

    // Three registers imply a size, and it is not known which one the reader goes by.
    const int64_t kernel_bytes = std::max(task_[WEIGHT_SIZE1::WEIGHT_BYTES_PER_KERNEL],
                                          taps * in.channels * element_bytes());
    touch(DCOMP_ADDR0::kOffset,
          std::max(task_[WEIGHT_SIZE0::WEIGHT_BYTES], kernel_bytes * kernels));
  }

  void add_output(const Cube& out) {
    using namespace dpu;
    task_.expect_zero({FEATURE_MODE_CFG::SURF_LEN, FEATURE_MODE_CFG::NONALIGN,
                       FEATURE_MODE_CFG::RGP_TYPE, FEATURE_MODE_CFG::TP_EN,
                       FEATURE_MODE_CFG::COMB_USE, DATA_FORMAT::MC_SURF_OUT,
                       DATA_CUBE_HEIGHT::MINMAX_CTL, BS_OW_CFG::TP_ORG_EN, BS_OW_CFG::RGP_CNTER,
                       WDMA_SIZE_0::SIZE_C_WDMA, WDMA_SIZE_0::TP_PRECISION});
    task_.expect(FEATURE_MODE_CFG::OUTPUT_MODE, kOutputToMemory);
    task_.expect(FEATURE_MODE_CFG::FLYING_MODE, convolves() ? 0 : 1);
    task_.expect(FEATURE_MODE_CFG::CONV_MODE, mode());
    expect_cube(out, WDMA_SIZE_1::WIDTH_WDMA, WDMA_SIZE_1::HEIGHT_WDMA, WDMA_SIZE_0::CHANNEL_WDMA);
    const int64_t group = !convolves() ? 1 : mode() == kDepthwiseMode ? 4 : 2;
    for (const Field& field : {BS_OW_CFG::SIZE_E_0, BS_OW_CFG::SIZE_E_1, BS_OW_CFG::SIZE_E_2})
      task_.expect(field, group - 1);
    const int64_t notch = task_[DATA_CUBE_NOTCH_ADDR::NOTCH_ADDR_0];
    task_.expect(DATA_CUBE_NOTCH_ADDR::NOTCH_ADDR_1, notch);
    touch(DST_BASE_ADDR::kOffset,
          (ceil_div(surfaces(out), group) - 1) * task_.value(SURFACE_ADD::kOffset) +
              extent(out, (out.width + notch) * kAtomBytes, group,
                     task_.value(DST_SURF_STRIDE::kOffset)),
          true);
  }

  void add_operands(const Cube& out) {
    using namespace dpu_rdma;
    task_.expect_zero({DATA_CUBE_HEIGHT::EW_LINE_NOTCH_ADDR, SRC_DMA_CFG::UNPOOLING_EN,
                       SRC_DMA_CFG::LINE_NOTCH_ADDR});
    expect_cube(out, DATA_CUBE_WIDTH::WIDTH, DATA_CUBE_HEIGHT::HEIGHT, DATA_CUBE_CHANNEL::CHANNEL);
    const int64_t channels = surfaces(out) * kAtomBytes / element_bytes();
    if (task_[NRDMA_CFG::NRDMA_DATA_USE] != 0) {
      task_.expect(NRDMA_CFG::NRDMA_DATA_USE, kFactorsAlone);
      touch(BN_BASE_ADDR::kOffset, channels * 2);
    }
    if (const int64_t use = task_[BRDMA_CFG::BRDMA_DATA_USE]; use != 0) {
      if (use != kBiasesAlone) task_.expect(BRDMA_CFG::BRDMA_DATA_USE, kBiasBlocks);
      touch(BS_BASE_ADDR::kOffset, channels * (use == kBiasesAlone ? 4 : 8));
    }
    const bool reads_main = task_[FEATURE_MODE_CFG::MRDMA_DISABLE] == 0;
    const bool reads_second = task_[ERDMA_CFG::ERDMA_DISABLE] == 0;
    if (!reads_main && !reads_second) return;

    // Behind a convolution the two readers take turns at the residual's surfaces.
    task_.expect(FEATURE_MODE_CFG::COMB_USE, convolves() ? kAlternateSurfaces : 0);
    task_.expect(FEATURE_MODE_CFG::IN_PRECISION, precision_);
    const int64_t count = ceil_div(surfaces(out), convolves() ? 2 : 1);
    const int64_t tile = out.width * out.height * kAtomBytes;
    if (reads_main)
      touch(SRC_BASE_ADDR::kOffset, (count - 1) * (tile + task_.value(SURF_NOTCH::kOffset)) + tile);
    if (!reads_second) return;
    task_.expect_zero({ERDMA_CFG::ERDMA_NONALIGN, ERDMA_CFG::ERDMA_SURF_MODE});
    task_.expect(ERDMA_CFG::ERDMA_DATA_SIZE, element_bytes());
    if (task_[ERDMA_CFG::ERDMA_DATA_MODE] == 0 && !convolves()) {
      // One value for each channel.
      task_.expect(EW_SURF_STRIDE::EW_SURF_STRIDE, 1);
      task_.expect(EW_SURF_NOTCH::EW_SURF_NOTCH, 0);
      return touch(EW_BASE_ADDR::kOffset, count * kAtomBytes);
    }
    task_.expect(ERDMA_CFG::ERDMA_DATA_MODE, 1);
    const int64_t pitch = std::max<int64_t>(task_.value(EW_SURF_STRIDE::kOffset),
                                            tile + task_.value(EW_SURF_NOTCH::kOffset));
    touch(EW_BASE_ADDR::kOffset, (count - 1) * pitch + tile);
  }

  void add_pooling() {
    using namespace ppu;
    use_precision(DATA_FORMAT::PROC_PRECISION);
    task_.expect_zero({OPERATION_MODE_CFG::USE_CNT, OPERATION_MODE_CFG::INDEX_EN,
                       DATA_FORMAT::DPU_FLYIN, MISC_CTRL::NONALIGN, MISC_CTRL::MC_SURF_OUT,
                       MISC_CTRL::SURF_LEN});
    task_.expect(OPERATION_MODE_CFG::FLYING_MODE, 1);
    task_.expect(ppu_rdma::DATA_FORMAT::IN_PRECISION, element_bytes());
    const Cube in{task_[DATA_CUBE_IN_WIDTH::CUBE_IN_WIDTH] + 1,
                  task_[DATA_CUBE_IN_HEIGHT::CUBE_IN_HEIGHT] + 1,
                  task_[DATA_CUBE_IN_CHANNEL::CUBE_IN_CHANNEL] + 1};
    const Cube out{task_[DATA_CUBE_OUT_WIDTH::CUBE_OUT_WIDTH] + 1,
                   task_[DATA_CUBE_OUT_HEIGHT::CUBE_OUT_HEIGHT] + 1, in.channels};
    task_.expect(DATA_CUBE_OUT_CHANNEL::CUBE_OUT_CHANNEL, in.channels - 1);
    expect_cube(in, ppu_rdma::CUBE_IN_WIDTH::CUBE_IN_WIDTH,
                ppu_rdma::CUBE_IN_HEIGHT::CUBE_IN_HEIGHT,
                ppu_rdma::CUBE_IN_CHANNEL::CUBE_IN_CHANNEL);
    touch(ppu_rdma::SRC_BASE_ADDR::kOffset,
          extent(in, task_.value(ppu_rdma::SRC_LINE_STRIDE::kOffset), surfaces(in),
                 task_.value(ppu_rdma::SRC_SURF_STRIDE::kOffset)));
    // It is not known which of the two the writer goes by.
    const int64_t pitch = std::max<int64_t>(task_.value(DST_SURF_STRIDE::kOffset),
                                            task_[DATA_FORMAT::INDEX_ADD] * kAtomBytes);
    touch(DST_BASE_ADDR::kOffset,
          extent(out, (out.width + task_[OPERATION_MODE_CFG::NOTCH_ADDR]) * kAtomBytes,
                 surfaces(out), pitch),
          true);
  }

  const TaskRegisters& task_;
  std::vector<npu::Reach>& reach_;
  int64_t precision_ = 0;
};

bool is_known(uint8_t blocks) {
  constexpr uint8_t kConvolutionWithoutOperands = 0x0d;
  return blocks == npu::kConvolutionBlocks || blocks == kConvolutionWithoutOperands ||
         blocks == npu::kDpuBlocks || blocks == npu::kPoolingBlocks;
}

}  // namespace

std::vector<npu::Reach> reach_of(const fb::NpuCodeT& code) {
  std::vector<npu::Reach> reach;
  npu::for_each_task(code, [&](uint8_t blocks, std::span<const uint64_t> words,
                               std::span<const fb::Relocation* const> relocations) {
    require(is_known(blocks), "it starts an unknown set of blocks");
    const TaskRegisters registers(blocks, words, relocations);
    require(!code.lut.empty() || blocks == npu::kPoolingBlocks ||
                registers[dpu::EW_CFG::EW_BYPASS] != 0 ||
                registers[dpu::EW_CFG::EW_LUT_BYPASS] != 0,
            "it uses the LUT, but has no table");
    TaskBounds(registers, reach).add();
  });
  return reach;
}

}  // namespace knap::rk3588
