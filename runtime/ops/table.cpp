// Every operator of the runtime.
#include "runtime/ops/op.h"

namespace knap {

extern const OpDef kUnaryOp, kBinaryOp, kSelectOp, kCastOp;
extern const OpDef kReshapeOp, kTransposeOp, kSliceOp, kExpandOp, kConcatOp;
extern const OpDef kGatherOp, kRelayoutOp, kRemapOp;
extern const OpDef kConvOp, kPoolOp, kImageOp;
extern const OpDef kQuantizeOp, kDequantizeOp, kLookupOp, kQuantizedBinaryOp, kNpuBinaryOp;
extern const OpDef kSoftmaxOp, kMatMulOp, kPackedProductOp;
extern const OpDef kReduceOp, kAccumulateOp, kNormalizeOp, kTopKOp, kCheckIndexOp, kScatterOp;
extern const OpDef kInterpolateOp, kDepthToSpaceOp, kGridSampleOp, kRoiAlignOp;
extern const OpDef kNonMaxSuppressionOp, kFindTrueOp, kTrimOp, kRandomOp, kUserKernelOp;

const OpDef& op_def(const fb::OpUnion& op) {
  static constexpr std::array kOps = {&kUnaryOp,
                                      &kBinaryOp,
                                      &kSelectOp,
                                      &kCastOp,
                                      &kReshapeOp,
                                      &kTransposeOp,
                                      &kSliceOp,
                                      &kExpandOp,
                                      &kConcatOp,
                                      &kGatherOp,
                                      &kRelayoutOp,
                                      &kRemapOp,
                                      &kConvOp,
                                      &kPoolOp,
                                      &kImageOp,
                                      &kQuantizeOp,
                                      &kDequantizeOp,
                                      &kLookupOp,
                                      &kQuantizedBinaryOp,
                                      &kNpuBinaryOp,
                                      &kSoftmaxOp,
                                      &kMatMulOp,
                                      &kReduceOp,
                                      &kAccumulateOp,
                                      &kNormalizeOp,
                                      &kTopKOp,
                                      &kCheckIndexOp,
                                      &kScatterOp,
                                      &kInterpolateOp,
                                      &kDepthToSpaceOp,
                                      &kGridSampleOp,
                                      &kRoiAlignOp,
                                      &kNonMaxSuppressionOp,
                                      &kFindTrueOp,
                                      &kTrimOp,
                                      &kPackedProductOp,
                                      &kRandomOp,
                                      &kUserKernelOp};
  const auto* found = std::ranges::find(kOps, op.type, &OpDef::id);
  require(found != kOps.end() && op.value != nullptr, "its operator is unknown");
  return **found;
}

}  // namespace knap
