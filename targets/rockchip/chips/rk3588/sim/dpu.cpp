// The DPU's types and sizes, and where it reads and writes.
#include "targets/rockchip/chips/rk3588/sim/dpu.h"

namespace knap::rk3588::sim {
namespace {

// MRDMA fetches the even surfaces of a convolution's second operand, and ERDMA the odd ones.
constexpr int kSplitOperand = 5;

void decode_types(Task& task, Dpu& unit, const Convolution* conv) {
  unit.precision = conv != nullptr ? conv->precision : task[dpu::DATA_FORMAT::IN_PRECISION];
  unit.output_precision = task[dpu::DATA_FORMAT::OUT_PRECISION];
  task.expect_value(dpu::DATA_FORMAT::IN_PRECISION, unit.precision);
  task.expect_value(dpu::DATA_FORMAT::PROC_PRECISION, unit.precision);
  const bool widens =
      conv != nullptr && (unit.output_precision == kFp32 ||
                          (unit.precision == kInt8 &&
                           (unit.output_precision <= kFp16 || unit.output_precision == kInt32)));
  expect_modelled((unit.precision == kInt8 || unit.precision == kFp16) &&
                      (unit.output_precision == unit.precision || widens),
                  "this pair of DPU input and output types");
  expect(conv == nullptr || unit.output_precision != kInt8 || task.on(core::MISC_CFG::QD_EN),
         "int8 output needs QD_EN");

  task.expect_value(dpu::FEATURE_MODE_CFG::FLYING_MODE, conv == nullptr ? 1 : 0);
  expect_modelled(task[dpu::FEATURE_MODE_CFG::OUTPUT_MODE] == 2,
                  "DPU output that is not to memory");
  for (const Field field : {dpu::FEATURE_MODE_CFG::NONALIGN, dpu::FEATURE_MODE_CFG::RGP_TYPE,
                            dpu::FEATURE_MODE_CFG::TP_EN, dpu::FEATURE_MODE_CFG::COMB_USE,
                            dpu::DATA_FORMAT::MC_SURF_OUT, dpu::DATA_CUBE_HEIGHT::MINMAX_CTL})
    expect_modelled(!task.on(field), field.name);
}

void decode_cube(Task& task, Dpu& unit, const Convolution* conv, bool has_readers) {
  if (conv != nullptr) {
    task.expect_value(dpu::DATA_CUBE_WIDTH::WIDTH, conv->x.output - 1);
    task.expect_value(dpu::DATA_CUBE_HEIGHT::HEIGHT, conv->y.output - 1);
    task.expect_value(dpu::DATA_CUBE_CHANNEL::CHANNEL, conv->output_channels - 1);
  } else {
    expect(task.on(dpu::DATA_CUBE_CHANNEL::ORIG_CHANNEL),
           "erratum W9: ORIG_CHANNEL is 0 in a task of the DPU alone");
  }
  unit.width = task[dpu::DATA_CUBE_WIDTH::WIDTH] + 1;
  unit.height = task[dpu::DATA_CUBE_HEIGHT::HEIGHT] + 1;
  const int64_t channels = task[dpu::DATA_CUBE_CHANNEL::CHANNEL] + 1;
  unit.channels = round_up(channels, lanes_of(unit.precision));
  unit.pitch = conv != nullptr ? round_up(channels, conv->group()) : unit.channels;
  expect(unit.width < 8191, "erratum W10: the cube is ", unit.width, " wide");
  if (std::max(unit.width, unit.height) > kLargestProvenSide)
    task.doubt("erratum W10: a side of the cube is longer than 8176");

  task.expect_value(dpu::WDMA_SIZE_1::WIDTH_WDMA, unit.width - 1);
  task.expect_value(dpu::WDMA_SIZE_1::HEIGHT_WDMA, unit.height - 1);
  task.expect_value(dpu::WDMA_SIZE_0::CHANNEL_WDMA, channels - 1);
  if (!has_readers) return;
  task.expect_value(dpu_rdma::DATA_CUBE_WIDTH::WIDTH, unit.width - 1);
  task.expect_value(dpu_rdma::DATA_CUBE_HEIGHT::HEIGHT, unit.height - 1);
  task.expect_value(dpu_rdma::DATA_CUBE_CHANNEL::CHANNEL, channels - 1);
}

void check_main_reader(Task& task, const Dpu& unit, const Convolution* conv) {
  namespace mode = dpu_rdma::FEATURE_MODE_CFG;
  const int64_t combined = task[mode::COMB_USE];
  const bool reads = !task.on(mode::MRDMA_DISABLE);
  if (conv == nullptr) {
    expect((combined & 1) == 0, "erratum H4: COMB_USE has bit 0 set in a task of the DPU alone");
    expect(reads, "the DPU runs alone, but MRDMA is disabled");
  } else if (combined == kSplitOperand) {
    expect(reads && unit.ew.from_memory, "COMB_USE 5 needs MRDMA and an EW operand from memory");
    expect(!conv->depthwise, "an add fused into a depthwise task reads the wrong surfaces");
  } else {
    expect(!reads, "erratum H2: MRDMA is enabled behind a plain convolution");
  }
  expect_modelled(combined == 0 || combined == kSplitOperand, "this COMB_USE");
  task.expect_value(mode::FLYING_MODE, conv == nullptr ? 1 : 0);
  task.expect_value(mode::CONV_MODE, task[dpu::FEATURE_MODE_CFG::CONV_MODE]);
  if (reads) {
    task.expect_value(mode::IN_PRECISION, unit.precision);
    task.expect_value(mode::PROC_PRECISION, unit.precision);
  }
  expect_modelled(!task.on(dpu_rdma::SRC_DMA_CFG::UNPOOLING_EN), "unpooling");
  expect_modelled(!task.on(dpu_rdma::SRC_DMA_CFG::LINE_NOTCH_ADDR) &&
                      !task.on(dpu_rdma::DATA_CUBE_HEIGHT::EW_LINE_NOTCH_ADDR),
                  "gaps between the rows that the DPU reads");
}

int64_t surface_bytes(const Dpu& unit) { return unit.width * unit.height * kAtomBytes; }
int64_t surface_count(const Dpu& unit) { return unit.channels / lanes_of(unit.precision); }

Layout with_packed_rows(const Dpu& unit, std::vector<int64_t> surfaces) {
  return {std::move(surfaces), unit.height, unit.width * kAtomBytes, unit.width * kAtomBytes};
}

std::vector<int64_t> main_reader_surfaces(const Task& task, const Dpu& unit) {
  return evenly_spaced(task[dpu_rdma::SRC_BASE_ADDR::SRC_BASE_ADDR],
                       surface_bytes(unit) + task.whole(dpu_rdma::SURF_NOTCH::SURF_NOTCH_ADDR),
                       surface_count(unit));
}

std::vector<int64_t> operand_surfaces(Task& task, const Dpu& unit, const Convolution* conv) {
  namespace config = dpu_rdma::ERDMA_CFG;
  expect_modelled(task[config::ERDMA_DATA_MODE] == 1 && task[dpu::EW_CFG::EW_DATA_MODE] == 1,
                  "an EW operand that is neither shaped like the output nor one for each channel");
  const int64_t address = task[dpu_rdma::EW_BASE_ADDR::EW_BASE_ADDR];
  const int64_t stride = task.whole(dpu_rdma::EW_SURF_STRIDE::EW_SURF_STRIDE);
  const int64_t notched = surface_bytes(unit) + task.whole(dpu_rdma::EW_SURF_NOTCH::EW_SURF_NOTCH);
  const int64_t count = surface_count(unit);
  const bool is_split = task[dpu_rdma::FEATURE_MODE_CFG::COMB_USE] == kSplitOperand;
  const int64_t step = is_split ? 2 : 1;
  if (count > step && notched != step * stride)
    task.doubt("EW_SURF_STRIDE and EW_SURF_NOTCH disagree, and which one counts is unknown");
  if (!is_split) {
    if (conv != nullptr) task.doubt("an EW operand behind a convolution is only proven split");
    return evenly_spaced(address, stride, count);
  }
  const std::vector<int64_t> even = main_reader_surfaces(task, unit);
  std::vector<int64_t> surfaces;
  for (int64_t i = 0; i < count; ++i)
    surfaces.push_back(i % 2 == 0 ? even[i / 2] : address + i / 2 * notched);
  return surfaces;
}

Layout operand_layout(Task& task, Dpu& unit, const Convolution* conv) {
  namespace config = dpu_rdma::ERDMA_CFG;
  for (const Field field : {config::ERDMA_NONALIGN, config::ERDMA_SURF_MODE})
    expect_modelled(!task.on(field), field.name);
  task.expect_value(config::ERDMA_DATA_SIZE, bytes_of(unit.precision));
  task.expect_value(dpu::EW_CFG::EDATA_SIZE, bytes_of(unit.precision));
  unit.ew.by_channel = !task.on(config::ERDMA_DATA_MODE);
  if (!unit.ew.by_channel) return with_packed_rows(unit, operand_surfaces(task, unit, conv));
  expect(unit.ew.operation == Dpu::Operation::kMultiply,
         "EW only multiplies by one value for each channel; its sums come out wrong");
  expect_modelled(conv == nullptr, "an EW operand for each channel behind a convolution");
  // The values are packed, whatever EW_SURF_STRIDE says.
  return {
      evenly_spaced(task[dpu_rdma::EW_BASE_ADDR::EW_BASE_ADDR], kAtomBytes, surface_count(unit)), 1,
      kAtomBytes, kAtomBytes};
}

Layout output_layout(Task& task, const Dpu& unit, const Convolution* conv) {
  const int64_t lanes = lanes_of(unit.output_precision);
  const int64_t in_group = conv != nullptr ? conv->group() / lanes : 1;
  for (const Field field :
       {dpu::BS_OW_CFG::SIZE_E_0, dpu::BS_OW_CFG::SIZE_E_1, dpu::BS_OW_CFG::SIZE_E_2}) {
    expect(task[field] == in_group - 1, "erratum H7: ", field.name, " is ", task[field],
           ", but a group of this task's channels has ", in_group, " surfaces");
  }
  const int64_t notch = task[dpu::DATA_CUBE_NOTCH_ADDR::NOTCH_ADDR_0];
  task.expect_value(dpu::DATA_CUBE_NOTCH_ADDR::NOTCH_ADDR_1, notch);
  if (conv == nullptr && notch != 0) task.doubt("a notch is only proven behind a convolution");

  Layout layout{{}, unit.height, unit.width * kAtomBytes, (unit.width + notch) * kAtomBytes};
  for (int64_t i = 0; i < unit.channels / lanes; ++i) {
    layout.surfaces.push_back(task[dpu::DST_BASE_ADDR::DST_BASE_ADDR] +
                              i / in_group * task.whole(dpu::SURFACE_ADD::SURF_ADD) +
                              i % in_group * task.whole(dpu::DST_SURF_STRIDE::DST_SURF_STRIDE));
  }
  return layout;
}

}  // namespace

Dpu decode_dpu(Task& task, const Convolution* conv, bool has_readers) {
  Dpu unit{};
  decode_types(task, unit, conv);
  decode_cube(task, unit, conv, has_readers);
  decode_stages(task, unit, has_readers);
  // The divider takes and gives fp16.
  task.expect_value(
      dpu::OUT_CVT_SCALE::FP32TOFP16_EN,
      unit.output_precision == kFp16 && unit.ew.operation != Dpu::Operation::kDivide ? 1 : 0);
  if (has_readers) check_main_reader(task, unit, conv);

  const bool has_operand = has_readers && !task.on(dpu_rdma::ERDMA_CFG::ERDMA_DISABLE);
  expect(has_operand == unit.ew.from_memory,
         has_operand ? "ERDMA is enabled, but the EW stage takes nothing from it"
                     : "the EW stage waits for ERDMA, which is not running");
  if (has_operand) unit.ew.operand = task.read(operand_layout(task, unit, conv), "the EW operand");
  if (conv == nullptr) {
    expect_modelled(unit.input_sum_gains.empty(), "a weight zero point without a convolution");
    unit.input = task.read(with_packed_rows(unit, main_reader_surfaces(task, unit)), "the input");
  } else {
    unit.truncation = static_cast<int>(task[core::CLIP_TRUNCATE::CLIP_TRUNCATE]);
    expect(unit.input_sum_gains.empty() || task.on(core::MISC_CFG::QD_EN),
           "a weight zero point needs QD_EN");
  }
  unit.output = task.write(output_layout(task, unit, conv));
  return unit;
}

}  // namespace knap::rk3588::sim
