#include <bit>
#include <cmath>

#include "runtime/npu/weights.h"
#include "targets/rk3588/encoder/conv_tasks.h"
#include "targets/rk3588/encoder/encode.h"
#include "targets/rk3588/encoder/limits.h"

namespace knap::rk3588 {
namespace {

using namespace npu;

class ConvEncoder {
 public:
  ConvEncoder(const Layer& layer, const ConvShape& shape, fb::NpuCodeT& code)
      : layer_(layer),
        op_(shape.op),
        shape_(shape),
        code_(code),
        layout_(weight_form(shape), shape.weights, shape.op),
        surface_atoms_(shape.out.shape.count(2, 4)) {}

  void run() {
    check_padding_channels();
    code_.weights = weight_form(shape_);
    shape_.in.type == Type::I8 ? store_int8_operands() : store_float_bias();
    for (int64_t image = 0; image < shape_.in.shape[0]; ++image) {
      append_conv(pass(image), code_, [&](Task& task, const ConvTile& tile) {
        shape_.in.type == Type::I8 ? finish_int8(task, tile, image) : finish_fp16(task);
      });
    }
  }

 private:
  bool pairs_rows() const { return code_.weights == fb::NpuWeights::RowPairs; }

  static Address image_of(fb::NpuBase base, uint16_t operand, const View& view, int64_t image) {
    return {base, operand, image * view.strides[0] * element_bytes(view.type)};
  }

  // The padding channels that it reads may be another tensor's, but not its own output's.
  void check_padding_channels() const {
    const auto end = [&](const Operand& operand) {
      const int64_t surfaces =
          programmed_channels(shape_) / operand.lanes - operand.stored_shape()[1];
      return operand.offset + operand.bytes() + surfaces * operand.shape.count(2, 4) * kAtomBytes;
    };
    if (!shape_.depthwise() && op_.residual == fb::Residual::None) return;
    const Operand& padded = layer_.in[shape_.depthwise() ? 0 : 3];
    need(end(padded) <= layer_.out.offset || end(layer_.out) <= padded.offset,
         "the NPU's channel groups would reach into its own output");
  }

  ConvPass pass(int64_t image) const {
    const auto axis = [&](int i) {
      return Axis{shape_.in.shape[i + 2], shape_.out.shape[i + 2], shape_.weights.shape[i + 2],
                  op_.strides[i],         op_.dilations[i],        op_.pads[i]};
    };
    const int64_t width = shape_.out.shape[3];
    ConvPass pass{.problem = {shape_.in.type, shape_.depthwise(), shape_.in.shape[1],
                              layout_.kernels(), layout_.bytes() / layout_.kernels(), axis(0),
                              axis(1), width, op_.residual != fb::Residual::None},
                  .pad_value = op_.pad_value,
                  .real_kernels = shape_.out.shape[1],
                  .input = image_of(fb::NpuBase::Input, 0, layer_.in[0], image),
                  .weights = {fb::NpuBase::Weights},
                  .output = image_of(fb::NpuBase::Output, 0, layer_.out, image),
                  .bias = {fb::NpuBase::Data},
                  .out_surface_atoms = surface_atoms_};
    if (pairs_rows()) {
      // The group's second surface is the next row of the one real surface.
      pass.problem.y.kernel = layout_.rows();
      pass.problem.y.stride *= 2;
      pass.problem.y.out /= 2;
      pass.problem.out_row_atoms = 2 * width;
      pass.out_surface_atoms = width;
      pass.real_kernels = layout_.kernels();
    }
    return pass;
  }

  void store_int8_operands() {
    need(op_.npu_requant != nullptr, "its scales are outside the range of the NPU's multipliers");
    need(op_.residual == fb::Residual::None || !shape_.depthwise(),
         "the NPU cannot add to a depthwise layer");
    std::vector<int32_t> bias(layer_.in[2].as<int32_t>(),
                              layer_.in[2].as<int32_t>() + shape_.out.shape[1]);
    std::vector<int16_t> multipliers = op_.npu_requant->multipliers;
    const auto repeat = [](auto& values) {
      values.resize(2 * kLanes);
      std::copy_n(values.begin(), kLanes, values.begin() + kLanes);
    };
    if (pairs_rows()) {
      repeat(bias);
      repeat(multipliers);
    }
    code_.data = operand_blocks(bias, multipliers, layout_.kernels());
    if (op_.npu_requant->lut != nullptr) code_.lut = op_.npu_requant->lut->entries;
  }

  void store_float_bias() {
    code_.data.assign(layer_.in[2].as<uint8_t>(),
                      layer_.in[2].as<uint8_t>() + layer_.in[2].bytes());
    code_.data.resize(layout_.kernels() * sizeof(float));
  }

  void finish_int8(Task& task, const ConvTile& tile, int64_t image) const {
    const fb::NpuRequantT& requant = *op_.npu_requant;
    enable_bs(task, true, requant.shift);
    convert_output(task, requant.output);
    if (requant.lut != nullptr) return enable_lut(task, 32, requant.lut->slope);
    if (requant.low == 0)
      enable_relu(task,
                  requant.high == INT32_MAX ? std::nullopt : std::optional<uint32_t>(requant.high));
    if (op_.residual == fb::Residual::None) return;
    // Two surfaces leave at a time: one reader fetches the residual's even ones, another the odd.
    const int64_t first_atom = tile.first_kernel / kLanes * surface_atoms_ +
                               tile.y.out_first * shape_.out.shape[3] + tile.x.out_first;
    const Address even =
        image_of(fb::NpuBase::Input, 3, layer_.in[3], image) + kAtomBytes * first_atom;
    enable_sum(task, even + kAtomBytes * surface_atoms_, surface_atoms_, requant.residual_zero,
               requant.residual_gain);
    task.point(dpu_rdma::SRC_BASE_ADDR::SRC_BASE_ADDR, even);
    task.set(dpu_rdma::FEATURE_MODE_CFG::MRDMA_DISABLE, 0);
    task.set(dpu_rdma::FEATURE_MODE_CFG::COMB_USE, 5);
    const int64_t notch = 2 * surface_atoms_ - tile.y.out_count * tile.x.out_count;
    task.set(dpu_rdma::SURF_NOTCH::SURF_NOTCH_ADDR, notch);
    task.set(dpu_rdma::EW_SURF_NOTCH::EW_SURF_NOTCH, notch);
  }

  void finish_fp16(Task& task) const {
    enable_bs(task, false, 0);
    if (op_.activation.kind() == fb::UnaryKind::Identity) return;
    need(is_relu(op_.activation),
         "in FP16 the NPU fuses only ReLU, as its LUT has a known fault there");
    const float limit = op_.activation.beta();
    enable_relu(task,
                std::isinf(limit) ? std::nullopt : std::optional(std::bit_cast<uint32_t>(limit)));
  }

  const Layer& layer_;
  const fb::ConvT& op_;
  const ConvShape& shape_;
  fb::NpuCodeT& code_;
  WeightLayout layout_;
  int64_t surface_atoms_;
};

}  // namespace

void encode_conv(const Layer& layer, fb::NpuCodeT& code) {
  const ConvShape shape{*layer.op.AsConv(), layer.in[0], layer.in[1], layer.out, layer.proven_only};
  if (const auto sentence = broken_limit(shape)) throw Unsupported(*sentence);
  ConvEncoder(layer, shape, code).run();
}

}  // namespace knap::rk3588
