#include "targets/rockchip/chips/rk3588/sim/convolution.h"

namespace knap::rk3588::sim {
namespace {

constexpr int kDepthwiseMode = 3;
constexpr int kOneChannelImage = 8;
constexpr int kMostRows = 1022;

void decode_mode(Task& task, Convolution& conv) {
  conv.precision = task[cna::CONV_CON1::IN_PRECISION];
  expect_modelled(conv.precision == kInt8 || conv.precision == kFp16,
                  "convolutions in other types than int8 and fp16");
  task.expect_value(cna::CONV_CON1::PROC_PRECISION, conv.precision);
  task.expect_value(core::MISC_CFG::PROC_PRECISION, conv.precision);

  const int64_t mode = task[cna::CONV_CON1::CONV_MODE];
  conv.depthwise = mode == kDepthwiseMode;
  expect_modelled(mode == 0 || conv.depthwise, "this CONV_MODE");
  task.expect_value(core::MISC_CFG::DW_EN, conv.depthwise ? 1 : 0);
  task.expect_value(dpu::FEATURE_MODE_CFG::CONV_MODE, mode);

  const int64_t image = task[cna::CONV_CON1::ARGB_IN];
  conv.image_channels = image == 0 ? 0 : image - kOneChannelImage + 1;
  expect_modelled(image == 0 || (conv.image_channels >= 1 && conv.image_channels <= 4),
                  "this ARGB_IN");
  task.expect_value(cna::CONV_CON1::NONALIGN_DMA, image != 0 ? 1 : 0);
  if (image != 0) task.expect_value(cna::CONV_CON1::GROUP_LINE_OFF, 1);

  expect_modelled(!task.on(cna::CONV_CON3::NN_MODE), "cores working as one array");
  expect_modelled(!task.on(cna::FC_CON0::FC_SKIP_EN), "zero skipping");
  expect_modelled(!task.on(cna::DCOMP_CTRL::DECOMP_CONTROL), "compressed weights");
  expect_modelled(!task.on(cna::DATA_SIZE3::SURF_MODE), "this SURF_MODE");
}

void decode_transposition(Task& task, Convolution& conv) {
  constexpr int kMostPadding = 11;
  conv.x.spread = task[cna::CONV_CON3::DECONV_X_STRIDE] + 1;
  conv.y.spread = task[cna::CONV_CON3::DECONV_Y_STRIDE] + 1;
  expect_modelled(conv.precision == kFp16, "a transposed convolution in int8");
  for (const Convolution::Axis& axis : {conv.x, conv.y}) {
    expect((axis.spread & (axis.spread - 1)) == 0,
           "a transposed convolution's stride is 1, 2, 4 or 8, not ", axis.spread);
    expect(axis.padding <= kMostPadding, "a transposed convolution pads by ", kMostPadding,
           " at most, not ", axis.padding);
    expect_modelled(axis.stride == 1, "a transposed convolution with a stride over its output");
  }
  if (conv.depthwise || conv.image_channels != 0 || task.on(cna::PAD_CON1::PAD_VALUE))
    task.doubt("a transposed convolution is only proven direct, and padded with zeros");
}

void decode_window(Task& task, Convolution& conv) {
  conv.x = {.input = task[cna::DATA_SIZE0::DATAIN_WIDTH],
            .output = task[core::DATAOUT_SIZE_0::DATAOUT_WIDTH] + 1,
            .kernel = task[cna::WEIGHT_SIZE2::WEIGHT_WIDTH],
            .stride = task[cna::CONV_CON3::CONV_X_STRIDE],
            .dilation = task[cna::CONV_CON3::ATROUS_X_DILATION] + 1,
            .padding = task[cna::PAD_CON0::PAD_LEFT]};
  conv.y = {.input = task[cna::DATA_SIZE0::DATAIN_HEIGHT],
            .output = task[core::DATAOUT_SIZE_0::DATAOUT_HEIGHT] + 1,
            .kernel = task[cna::WEIGHT_SIZE2::WEIGHT_HEIGHT],
            .stride = task[cna::CONV_CON3::CONV_Y_STRIDE],
            .dilation = task[cna::CONV_CON3::ATROUS_Y_DILATION] + 1,
            .padding = task[cna::PAD_CON0::PAD_TOP]};
  for (const Convolution::Axis& axis : {conv.x, conv.y}) {
    expect(axis.input > 0 && axis.kernel > 0 && axis.stride > 0,
           "an input size, kernel size or stride is 0");
    expect(axis.padding < axis.reach(), "a padding of ", axis.padding,
           " is not less than the kernel's size, ", axis.reach());
  }
  if (task.on(cna::CONV_CON1::DECONV)) decode_transposition(task, conv);
  expect(conv.y.input <= kMostRows, "a task takes ", kMostRows, " input rows at most, not ",
         conv.y.input);
  task.expect_value(cna::DATA_SIZE2::DATAOUT_WIDTH, conv.x.output);
  task.expect_value(cna::DATA_SIZE3::DATAOUT_ATOMICS, conv.x.output * conv.y.output);
  task.expect_value(cna::FC_DATA_SIZE0::DMA_HEIGHT, conv.y.input);
  if (conv.image_channels == 0) task.expect_value(cna::FC_DATA_SIZE0::DMA_WIDTH, conv.x.input);
}

void decode_channels(Task& task, Convolution& conv) {
  const int64_t channels = task[cna::DATA_SIZE1::DATAIN_CHANNEL];
  task.expect_value(cna::FC_DATA_SIZE1::DMA_CHANNEL, channels);
  conv.channels = round_up(channels, lanes_of(conv.precision));
  conv.kernels = task[cna::WEIGHT_SIZE2::WEIGHT_KERNELS];
  conv.output_channels = task[core::DATAOUT_SIZE_1::DATAOUT_CHANNEL] + 1;
  expect(conv.channels > 0 && conv.kernels > 0, "the count of input channels or kernels is 0");
  expect(conv.image_channels == 0 || conv.atoms() == 1, "a packed image has one atom of channels");

  if (conv.precision == kInt8) {
    expect(conv.output_channels % conv.group() == 0, "erratum H6: ", conv.output_channels,
           " output channels end inside a group of ", conv.group());
    expect(conv.depthwise || conv.kernels % 2 == 0, "erratum W8: ", conv.kernels,
           " is an odd count of int8 kernels");
  } else {
    expect(conv.depthwise || std::min(conv.x.kernel, conv.y.kernel) < 7 || conv.channels <= 64,
           "erratum H13: an fp16 kernel of 7x7 or more hangs with more than 64 input channels");
  }
  if (conv.depthwise) task.expect_value(cna::WEIGHT_SIZE2::WEIGHT_KERNELS, 1);
  const int64_t computed = conv.depthwise ? conv.channels : conv.kernels;
  const int64_t groups = divide_up(conv.output_channels, conv.group());
  expect(computed <= groups * conv.group(), "the CNA computes ", computed,
         " channels, but CORE expects ", conv.output_channels);
  if (divide_up(computed, conv.group()) < groups)
    task.doubt("CORE expects a whole group of channels that the CNA does not compute");
}

void decode_weights(Task& task, Convolution& conv) {
  const int64_t kernel_bytes = task[cna::WEIGHT_SIZE1::WEIGHT_BYTES_PER_KERNEL];
  const int64_t channel_bytes = conv.taps() * bytes_of(conv.precision);
  const bool has_spare_atom = conv.precision == kFp16 && conv.atoms() % 4 == 3;
  conv.weight_channels = conv.channels + (has_spare_atom ? lanes_of(kFp16) : 0);
  if (has_spare_atom && kernel_bytes == conv.channels * channel_bytes) {
    task.doubt("fp16 weights of 3 atoms modulo 4 lack the spare atom that the vendor adds");
    conv.weight_channels = conv.channels;
  }
  expect(kernel_bytes == conv.weight_channels * channel_bytes, "erratum W14: a kernel has ",
         kernel_bytes, " bytes, but ", conv.weight_channels, " channels a tap make ",
         conv.weight_channels * channel_bytes);
  conv.weight_address = task[cna::DCOMP_ADDR0::DECOMPRESS_ADDR0];
  conv.weight_bytes = kernel_bytes * conv.kernels;
  task.expect_value(cna::WEIGHT_SIZE0::WEIGHT_BYTES, conv.weight_bytes);
}

Layout input_layout(Task& task, const Convolution& conv) {
  const int64_t address = task[cna::FEATURE_DATA_ADDR::FEATURE_BASE_ADDR];
  const int64_t line = task[cna::DMA_CON1::LINE_STRIDE];
  const int64_t surface = task.signed_value(cna::DMA_CON2::SURF_STRIDE);
  if (conv.image_channels != 0) {
    expect(address % kAtomBytes == 0, "erratum W7: the packed image's address ", hex(address),
           " is no multiple of 16");
    const int64_t pixel = conv.image_channels * bytes_of(conv.precision);
    return {{address}, conv.y.input, conv.x.input * pixel, line * pixel};
  }

  expect((divide_up(conv.atoms(), 4) - 1) * conv.x.input <= 2047, "erratum W11: a row of ",
         conv.x.input, " pixels is too wide for ", conv.channels, " channels");
  int64_t row_pitch = line;
  int64_t surface_pitch = surface + conv.x.input;
  if (!task.on(cna::CONV_CON1::GROUP_LINE_OFF)) {
    expect(line > 0 && line % 4 == 0, "LINE_STRIDE must span four rows, but is ", line);
    row_pitch = line / 4;
    surface_pitch = line + surface;
    // Dividing the height by four too early leaves whole groups of four rows, and too few.
    const bool is_short = surface_pitch < (conv.y.input - 1) * row_pitch + conv.x.input;
    expect(conv.atoms() == 1 || !is_short || surface_pitch % line != 0,
           "erratum W3: SURF_STRIDE gives surfaces of ", surface_pitch / row_pitch,
           " rows, but the task reads ", conv.y.input);
  }
  return {evenly_spaced(address, surface_pitch * kAtomBytes, conv.atoms()), conv.y.input,
          conv.x.input * kAtomBytes, row_pitch * kAtomBytes};
}

}  // namespace

Convolution decode_convolution(Task& task) {
  Convolution conv{};
  decode_mode(task, conv);
  decode_window(task, conv);
  decode_channels(task, conv);
  decode_weights(task, conv);
  conv.input = input_layout(task, conv);
  return conv;
}

}  // namespace knap::rk3588::sim
