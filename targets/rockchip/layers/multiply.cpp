// The product of two tensors of one shape.
#include "targets/rockchip/arithmetic/multipliers.h"
#include "targets/rockchip/layers/layer.h"
#include "targets/rockchip/schedule/elements.h"

namespace knap::rockchip {
namespace {

class Multiply {
 public:
  static bool takes(const fb::OpUnion& op) {
    const auto multiplies = [](const auto* binary) {
      return binary != nullptr && binary->kind == fb::BinaryKind::Mul;
    };
    return multiplies(op.AsBinary()) || multiplies(op.AsQuantizedBinary()) ||
           multiplies(op.AsNpuBinary());
  }

  static Offer offer(const Question& question) {
    if (question.in[0].shape != question.in[1].shape)
      return refusal("the NPU multiplies only tensors of one shape");
    const auto* product = question.op.AsQuantizedBinary();
    if (product != nullptr && !twin_of(*product))
      return refusal("its scales are outside the range of the NPU's multipliers");
    return npu_offer(time_of(question), element_task_count(question.chip, question.out));
  }

  // In FP16 the node is its own twin: the product is exact until it is stored.
  static std::optional<ir::ValueId> lower(const Chip& /*chip*/, ir::Graph& graph,
                                          const ir::Node& node) {
    const auto* product = node.as<fb::QuantizedBinaryT>();
    const auto twin = product != nullptr ? twin_of(*product) : std::nullopt;
    return twin ? std::optional(graph.add(*twin, node.inputs)) : std::nullopt;
  }

  static void schedule(const Layer& layer, fb::NpuCodeT& code) {
    Stages::Combination second{fb::BinaryKind::Mul, {fb::NpuBase::Input, 1}};
    Stages stages;
    if (const auto* op = layer.op.AsNpuBinary()) {
      stages = {.scaling = {{.offset = -op->zero_a}}, .output = op->output};
      second.zero = int{op->zero_b};
      second.gain = op->gain_b;
    }
    stages.combination = second;
    add_element_tasks(layer.chip, layer.out, {fb::NpuBase::Input}, {fb::NpuBase::Output}, stages,
                      code);
    code.microseconds += time_of(layer);
  }

 private:
  static float time_of(const Layer& layer) {
    return layer.chip.costs.elementwise(3 * layer.out.bytes());
  }

  // It rounds only in the output converter.
  static std::optional<fb::NpuBinaryT> twin_of(const fb::QuantizedBinaryT& product) {
    const auto output = output_scale(double{product.a.scale()} * product.b.scale(), product.to);
    if (!output) return std::nullopt;
    return fb::NpuBinaryT{.zero_a = static_cast<int8_t>(product.a.zero()),
                          .zero_b = static_cast<int8_t>(product.b.zero()),
                          .gain_b = 1,
                          .output = *output,
                          .kind = fb::BinaryKind::Mul};
  }
};

}  // namespace

extern const LayerKind kMultiply = define_layer<Multiply>(kInt8AndFp16);

}  // namespace knap::rockchip
