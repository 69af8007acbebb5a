#include "runtime/ops/op.h"

#include "runtime/ops/dense_copies.h"

#include <cmath>

namespace knap {

Types infer_types(const fb::OpUnion& op, const Types& in) {
  const OpDef& def = op_def(op);
  for (const TensorType& input : in) {
    require(input.lanes == 0 || def.allows(input.lanes == kPlanar ? kBlockedOnly : kBlocked),
            "it cannot read the blocked layout");
  }
  Types out = def.infer(op, in);
  require(std::ranges::none_of(in, &TensorType::lanes) || takes_blocks(op, in),
          "it cannot work on the blocked layout in this form");
  for (const TensorType& output : out) check_type(output);
  return out;
}

bool takes_blocks(const fb::OpUnion& op, const Types& in) {
  const OpDef& def = op_def(op);
  return def.allows(kBlocked) && (def.takes_blocks == nullptr || def.takes_blocks(op, in));
}

std::unique_ptr<Kernel> prepare_kernel(const fb::OpUnion& op, const Setup& setup) {
  const OpDef& def = op_def(op);
  require(infer_types(op, Types(setup.in.begin(), setup.in.end())) ==
              Types(setup.out.begin(), setup.out.end()),
          "its outputs do not fit its inputs");
  bool has_gaps = false;
  for (const auto& operands : {setup.in, setup.out}) {
    for (const View& view : operands) {
      require(view.is_dense() || def.allows(kStrided) || view.lanes != 0, "it needs dense tensors");
      has_gaps |= view.lanes != 0 && !view.is_dense();
    }
  }
  require(!def.allows(kBlockedOnly) || setup.in[0].lanes != 0, "it needs the blocked layout");
  return has_gaps && !def.allows(kStrided) && !def.allows(kGaps) ? on_dense_copies(op, setup)
                                                                 : def.prepare(op, setup);
}

void require_inputs(const Types& in, size_t count) {
  require(in.size() == count, "it has ", in.size(), " inputs instead of ", count);
}

void require_type(const TensorType& tensor, std::initializer_list<Type> allowed) {
  require(std::ranges::find(allowed, tensor.type) != allowed.end(), "it does not take ",
          tensor.type, " values");
}

void require_axis(const TensorType& tensor, int64_t axis) {
  require(axis >= 0 && axis < tensor.shape.rank(), "axis ", axis, " is outside shape ",
          tensor.shape);
}

kernels::Quant checked_quant(const fb::Quant& quant) {
  require(std::isfinite(quant.scale()) && quant.scale() > 0 && quant.zero() >= -128 &&
              quant.zero() <= 127,
          "it has a scale or zero point out of range");
  return {quant.scale(), quant.zero()};
}

kernels::NpuOutput npu_output(const fb::NpuScale& scale) {
  return {std::ldexp(scale.scale(), -scale.shift()), scale.zero()};
}

}  // namespace knap
