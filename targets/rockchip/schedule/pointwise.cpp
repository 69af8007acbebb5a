#include "targets/rockchip/schedule/pointwise.h"

#include "runtime/core/buffer.h"

namespace knap::rockchip {
namespace {

Address append_data(std::span<const uint8_t> bytes, fb::NpuCodeT& code) {
  const int64_t offset = round_up(std::ssize(code.data), kAlignment);
  code.data.resize(offset);
  code.data.insert(code.data.end(), bytes.begin(), bytes.end());
  return {fb::NpuBase::Data, 0, offset};
}

}  // namespace

Pointwise::Pointwise(const Chip& chip, const Shape& shape, int64_t channels, int64_t kernels,
                     bool depthwise, bool has_residual)
    : chip_(chip),
      form_(depthwise ? fb::NpuWeights::Depthwise : fb::NpuWeights::Direct),
      weights_{Type::I8, {kernels, depthwise ? 1 : channels, 1, 1}} {
  op_.residual = has_residual ? fb::Residual::BeforeActivation : fb::Residual::None;
  packed_ = chip.npu.packed_shape(form_, weights_, op_);
  pass_.problem = {.type = Type::I8,
                   .depthwise = depthwise,
                   .in_channels = channels,
                   .kernels = packed_.kernels,
                   .kernel_bytes = packed_.bytes / packed_.kernels,
                   .y = {shape[2], shape[2], 1, 1, 1, 0},
                   .x = {shape[3], shape[3], 1, 1, 1, 0},
                   .out_row_atoms = shape[3],
                   .has_residual = has_residual,
                   .in_row_atoms = shape[3],
                   .in_surface_atoms = shape.count(2, 4)};
  pass_.real_kernels = kernels;
  pass_.operand_kernels = packed_.kernels;
}

void Pointwise::store(std::initializer_list<int8_t> weights, int32_t bias, int16_t multiplier,
                      fb::NpuCodeT& code) {
  const int64_t kernels = weights_.shape[0], channels = weights_.shape[1];
  std::vector<int8_t> matrix(kernels * channels);
  for (int64_t k = 0; k < kernels; ++k) {
    for (int64_t i = 0; i < std::ssize(weights); ++i)
      matrix[k * channels + (pass_.problem.depthwise ? 0 : k + i * kernels)] = weights.begin()[i];
  }
  std::vector<uint8_t> packed(packed_.bytes);
  chip_.npu.pack_weights(form_, View::dense(weights_, matrix.data()), op_,
                         reinterpret_cast<std::byte*>(packed.data()));
  pass_.weights = append_data(packed, code);
  pass_.operands =
      append_data(chip_.int8_operands({std::vector(kernels, bias), std::vector(kernels, multiplier),
                                       packed_.kernels, pass_.problem.depthwise}),
                  code);
}

void Pointwise::add_tasks(Address input, Address output, Stages stages, fb::NpuCodeT& code) const {
  ConvPass pass = pass_;
  pass.input = input;
  pass.output = output;
  pass.problem.in_surface_atoms = input.pitch;
  pass.out_surface_atoms = output.pitch;
  stages.scaling = Stages::Scaling{};
  pass.stages = stages;
  for (const ConvTile& tile : tiles_of(chip_, pass.problem))
    chip_.encode_convolution(pass, tile, code);
}

}  // namespace knap::rockchip
