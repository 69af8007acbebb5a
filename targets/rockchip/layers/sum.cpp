// The sum, difference, maximum or minimum of two tensors. An INT8 sum may join the convolution that
// gives one of them.
#include <bit>

#include "targets/rockchip/arithmetic/requant.h"
#include "targets/rockchip/layers/sums.h"

namespace knap::rockchip {
namespace {

class Sum {
 public:
  static bool takes(const fb::OpUnion& op) {
    const auto is_own = [](const auto* binary) {
      using enum fb::BinaryKind;
      return binary != nullptr && binary->kind <= Max && binary->kind != Mul && binary->kind != Div;
    };
    return is_own(op.AsBinary()) || is_own(op.AsQuantizedBinary()) || is_own(op.AsNpuBinary());
  }

  static Offer offer(const Question& question) {
    const ir::Graph& graph = question.graph;
    const ir::Node& node = question.node;
    if (question.in[0].shape != question.in[1].shape)
      return refusal("the NPU combines only tensors of one shape");
    if (question.chip.carrier != Carrier::kDpuAlone) {
      if (question.op.AsQuantizedBinary()->kind > fb::BinaryKind::Sub) return refusal(kOnlySums);
      if (question.out.pitch() == 1)
        return refusal("no sum on a map of one pixel was tried on this NPU");
    }
    Offer offer = npu_offer(time_of(question),
                            element_task_count(question.chip, question.out, Work::kCombine));
    offer.divides = is_one_cube(question.chip, question.out);
    const auto* sum = node.as<fb::QuantizedBinaryT>();
    if (sum == nullptr) return offer;
    if (fusion(question.chip, graph, node)) {
      return {.arithmetic = ir::Device::kNpu,
              .unproven = question.chip.proven_shortcuts.fused_sums
                              ? ""
                              : "a sum inside a convolution is not proven on silicon",
              .needs_step = false,
              .divides = true};
    }
    if (joins_cpu_layer(graph, node)) return part_of_cpu_layer();
    return alone(question.chip, *sum)
               ? offer
               : refusal("its scales are outside the range of the NPU's multipliers");
  }

  static std::optional<ir::ValueId> lower(const Chip& chip, ir::Graph& graph,
                                          const ir::Node& node) {
    if (node.as<fb::QuantizedBinaryT>() == nullptr) return std::nullopt;  // its own twin
    if (std::optional<Fusion> fused = fusion(chip, graph, node))
      return add_lowered(graph, *fused->conv, std::move(fused->arithmetic), fused->residual);
    const fb::QuantizedBinaryT& sum = *node.as<fb::QuantizedBinaryT>();
    const int first = is_in_order(chip, sum) ? 0 : 1;
    const std::optional<fb::NpuBinaryT> twin = alone(chip, sum);
    return twin ? std::optional(graph.add(*twin, {node.inputs[first], node.inputs[1 - first]}))
                : std::nullopt;
  }

  static void schedule(const Layer& layer, fb::NpuCodeT& code) {
    const Address second = layer.image_of_input(1, 0);
    Stages stages;
    if (const auto* op = layer.op.AsNpuBinary()) {
      stages = {.scaling = {{-op->zero_a, op->gain_a}},
                .combination = {{op->kind, second, op->zero_b, op->gain_b}},
                .output = op->output};
    } else {
      const fb::BinaryT& halves = *layer.op.AsBinary();
      if (halves.offset != 0) stages.scaling = {.offset = std::bit_cast<int32_t>(halves.offset)};
      stages.combination = {halves.kind, second};
    }
    add_element_tasks(layer.chip, layer.out, layer.rows, layer.image_of_input(0, 0),
                      layer.image_of_output(0), stages, code);
    code.microseconds += layer.share_of(time_of(layer));
  }

  static Padding padding(const Layer& layer) {
    return element_padding(layer, layer.out, Work::kCombine);
  }

 private:
  struct Fusion {
    const ir::Node* conv;
    ConvArithmetic arithmetic;
    ir::ValueId residual;
  };

  static float time_of(const Layer& layer) {
    return layer.chip.costs.elementwise(3 * layer.out.bytes());
  }

  // Only behind a plain convolution: nobody has shown one task doing both a LUT and a sum.
  static std::optional<Fusion> fusion(const Chip& chip, const ir::Graph& graph,
                                      const ir::Node& node) {
    const fb::QuantizedBinaryT& sum = *node.as<fb::QuantizedBinaryT>();
    for (int side = 1; chip.shortcuts.fused_sums && sum.kind == fb::BinaryKind::Add && side >= 0;
         --side) {
      const ir::Node* conv = passes::private_conv(graph, node.inputs[side]);
      if (conv == nullptr || conv->assignment.arithmetic != ir::Device::kNpu ||
          graph[node.inputs[1 - side]].is_constant())
        continue;
      const fb::ConvT& op = *conv->as<fb::ConvT>();
      if (op.npu_requant != nullptr || passes::has_activation(op) || op.groups > 1) continue;
      if (auto arithmetic =
              arithmetic_with_sum(chip.arithmetic, graph, *conv, side == 0 ? sum.b : sum.a, sum.to))
        return Fusion{conv, std::move(*arithmetic), node.inputs[1 - side]};
    }
    return std::nullopt;
  }

  // The coarser one goes first. But a carrier can only add the second, so it takes the subtrahend.
  static bool is_in_order(const Chip& chip, const fb::QuantizedBinaryT& sum) {
    return !negates_first(chip, sum) && sum.a.scale() >= sum.b.scale();
  }
  static bool negates_first(const Chip& chip, const fb::QuantizedBinaryT& sum) {
    return chip.carrier != Carrier::kDpuAlone && sum.kind == fb::BinaryKind::Sub;
  }

  static std::optional<fb::NpuBinaryT> alone(const Chip& chip, const fb::QuantizedBinaryT& sum) {
    constexpr int kLargerGain = 16384;
    const bool in_order = is_in_order(chip, sum), negates = negates_first(chip, sum);
    const auto [a, b] = in_order ? std::pair(sum.a, sum.b) : std::pair(sum.b, sum.a);
    const double count = static_cast<double>(std::max(a.scale(), b.scale())) / kLargerGain;
    auto output = output_scale(chip.arithmetic, count, sum.to);
    if (!output) return std::nullopt;
    if (sum.kind == fb::BinaryKind::Sub && !in_order && !negates)
      output = {static_cast<int16_t>(-output->scale()), output->shift(), output->zero()};
    return fb::NpuBinaryT{.zero_a = static_cast<int8_t>(a.zero()),
                          .zero_b = static_cast<int8_t>(b.zero()),
                          .gain_b = multiplier(b.scale() / count, 0),
                          .output = *output,
                          .kind = negates ? fb::BinaryKind::Add : sum.kind,
                          .gain_a = multiplier((negates ? -a.scale() : a.scale()) / count, 0)};
  }
};

}  // namespace

extern const LayerKind kSum = define_layer<Sum>(kInt8AndFp16);

}  // namespace knap::rockchip
