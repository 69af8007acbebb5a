// The product of two tensors of one shape, or of one with a value for each of its channels.
#include <bit>

#include "targets/rockchip/arithmetic/multipliers.h"
#include "targets/rockchip/layers/layer.h"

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
    TensorType image = question.out;
    image.shape[0] = 1;
    if (question.in[0].shape != question.out.shape ||
        (by_channel(question) &&
         (question.in[1].shape != Shape{question.out.shape[0], image.shape[1], 1, 1} ||
          !is_one_cube(question.chip, image))))
      return refusal("the NPU multiplies only tensors of one shape, or by channel");
    const auto* product = question.op.AsQuantizedBinary();
    if (product != nullptr && !twin_of(question.chip, *product))
      return refusal("its scales are outside the range of the NPU's multipliers");
    Offer offer = npu_offer(time_of(question),
                            by_channel(question)
                                ? question.out.shape[0]
                                : element_task_count(question.chip, question.out, Work::kCombine));
    offer.divides = is_one_cube(question.chip, question.out);
    if (by_channel(question) && product != nullptr &&
        (product->a.zero() != 0 || product->b.zero() != 0))
      offer.unproven = "an INT8 product by channel is only proven without zero points";
    if (by_channel(question) && image.shape.count(2, 4) > question.chip.max_side)
      offer.unproven = "a product by channel is only proven on maps that fit one row";
    return offer;
  }

  // In FP16 the node is its own twin: the product is exact until it is stored.
  static std::optional<ir::ValueId> lower(const Chip& chip, ir::Graph& graph,
                                          const ir::Node& node) {
    const auto* product = node.as<fb::QuantizedBinaryT>();
    const auto twin = product != nullptr ? twin_of(chip, *product) : std::nullopt;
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
    if (const auto* op = layer.op.AsBinary(); op != nullptr && op->offset != 0)
      stages.scaling = {.offset = std::bit_cast<int32_t>(op->offset)};
    second.by_channel = by_channel(layer);
    TensorType part = layer.out;
    if (second.by_channel) part.shape[0] = 1;
    for (int64_t n = 0; n < layer.out.shape[0]; n += part.shape[0]) {
      second.tensor = layer.image_of_input(1, n);
      stages.combination = second;
      add_element_tasks(layer.chip, part, layer.rows, layer.image_of_input(0, n),
                        layer.image_of_output(n), stages, code);
    }
    code.microseconds += layer.share_of(time_of(layer));
  }

 private:
  static bool by_channel(const Layer& layer) { return layer.in[1].shape != layer.out.shape; }

  static float time_of(const Layer& layer) {
    return layer.chip.costs.elementwise(2 * layer.out.bytes() + layer.in[1].bytes());
  }

  // It rounds only in the output converter.
  static std::optional<fb::NpuBinaryT> twin_of(const Chip& chip,
                                               const fb::QuantizedBinaryT& product) {
    const auto output =
        output_scale(chip.arithmetic, double{product.a.scale()} * product.b.scale(), product.to);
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
