// Nearest upsampling along one axis: an identity convolution for each copy, written with gaps.
#include "runtime/npu/weights.h"
#include "targets/rk3588/encoder/conv_tasks.h"
#include "targets/rk3588/encoder/encode.h"

namespace knap::rk3588 {

int64_t repeat_count(const std::vector<int32_t>& source, int64_t size) {
  if (source.empty()) return 1;
  const int64_t count = size == 0 || std::ssize(source) % size != 0 ? 0 : std::ssize(source) / size;
  for (int64_t i = 0; count > 0 && i < std::ssize(source); ++i) {
    if (source[i] != i / count) return 0;
  }
  return count;
}

void encode_upsample(const Layer& layer, fb::NpuCodeT& code) {
  constexpr int64_t kMaxChannels = 1024;
  const Shape& shape = layer.in[0].shape;
  const auto repeats = [&](int axis) {
    return repeat_count(layer.op.AsRemap()->axes[axis]->source, shape[axis]);
  };
  need(repeats(0) == 1 && std::min(repeats(2), repeats(3)) == 1,
       "the NPU resizes only by repeating pixels, and pads only inside a layer");
  need(!layer.proven_only, "upsampling is not proven on silicon");
  need(shape[1] <= kMaxChannels, "upsampling more than ", kMaxChannels,
       " channels on the NPU would take too many weights");

  const int64_t channels = shape[1];
  const npu::WeightLayout layout(fb::NpuWeights::Direct, {Type::I8, {channels, channels, 1, 1}},
                                 {});
  std::vector<std::byte> identity(channels * channels);
  for (int64_t c = 0; c < channels; ++c) identity[c * channels + c] = std::byte{1};
  code.data = operand_blocks(std::vector<int32_t>(channels), std::vector<int16_t>(channels, 1),
                             layout.kernels());
  const Address weights{fb::NpuBase::Data, 0, std::ssize(code.data)};
  code.data.resize(weights.offset + layout.bytes());
  layout.pack(identity.data(), reinterpret_cast<std::byte*>(&code.data[weights.offset]));

  // To repeat pixels rather than rows, each pixel is taken as a row of its own.
  const int64_t copies = repeats(2) * repeats(3);
  const int64_t width = repeats(3) > 1 ? 1 : shape[3];
  const int64_t rows = shape.count(2, 4) / width;
  const ConvProblem problem{Type::I8,
                            false,
                            channels,
                            layout.kernels(),
                            layout.channels(),
                            {rows, rows, 1, 1, 1, 0},
                            {width, width, 1, 1, 1, 0},
                            copies * width,
                            false};
  for (int64_t image = 0; image < shape[0]; ++image) {
    for (int64_t copy = 0; copy < copies; ++copy) {
      const Address input{fb::NpuBase::Input, 0, image * layer.in[0].strides[0]};
      const Address output{fb::NpuBase::Output, 0,
                           image * layer.out.strides[0] + copy * width * npu::kAtomBytes};
      append_conv({problem,
                   0,
                   channels,
                   input,
                   weights,
                   output,
                   {fb::NpuBase::Data},
                   copies * width * rows},
                  code, [](Task& task, const ConvTile&) { enable_bs(task, true, 0); });
    }
  }
}

}  // namespace knap::rk3588
