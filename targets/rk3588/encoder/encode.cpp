#include "targets/rk3588/encoder/encode.h"

#include "targets/rk3588/encoder/cost_model.h"

namespace knap::rk3588 {
namespace {

using Encoder = void (*)(const Layer&, fb::NpuCodeT&);

Encoder encoder_for(fb::Op op) {
  switch (op) {
    case fb::Op::Conv:
      return encode_conv;
    case fb::Op::Remap:
      return encode_upsample;
    case fb::Op::Pool:
      return encode_pool;
    case fb::Op::NpuAdd:
      return encode_add;
    case fb::Op::Lookup:
      return encode_lookup;
    case fb::Op::Concat:
      return encode_concat;
    case fb::Op::Image:
      throw Unsupported("it prepares the caller's pixels for the NPU");
    case fb::Op::Relayout:
    case fb::Op::Cast:
    case fb::Op::Quantize:
    case fb::Op::Dequantize:
      throw Unsupported("it converts between the NPU's form and the CPU's");
    default:
      throw Unsupported("the NPU has no form of this operator that is known to be exact");
  }
}

}  // namespace

fb::NpuCodeT encode(const Layer& layer) {
  const Encoder encoder = encoder_for(layer.op.type);
  const bool is_conv = layer.op.type == fb::Op::Conv;
  need(is_conv || layer.out.type == Type::I8, "outside convolutions the NPU is used for INT8 only");
  need(layer.out.shape.count() > 0 && layer.in[0].shape.count() > 0, "it is empty");
  need(layer.out.lanes == lanes_of(layer.out.type), "its tensors are not in the NPU's layout");
  for (size_t i = 0; i < layer.in.size(); ++i) {
    const bool is_parameter = is_conv && (i == 1 || i == 2);
    need(is_parameter || layer.in[i].in_arena, "one of its operands is a constant");
  }
  fb::NpuCodeT code;
  code.microseconds = cost::kLayer;
  encoder(layer, code);
  return code;
}

}  // namespace knap::rk3588
