// The sum or difference of two tensors as a 1x1 convolution. Each task takes one surface of each
// as its input, so the two need not lie side by side, and the work grows only with the channels.
#include <cmath>

#include "targets/rockchip/arithmetic/multipliers.h"
#include "targets/rockchip/layers/sums.h"
#include "targets/rockchip/schedule/pointwise.h"

namespace knap::rockchip {
namespace {

class PairedSum {
 public:
  static bool takes(const fb::OpUnion& op) {
    return op.type == fb::Op::QuantizedBinary || op.type == fb::Op::NpuBinary;
  }

  static Offer offer(const Question& question) {
    const fb::QuantizedBinaryT& sum = *question.op.AsQuantizedBinary();
    if (sum.kind > fb::BinaryKind::Sub) return refusal(kOnlySums);
    if (question.in[0].shape != question.in[1].shape)
      return refusal("the NPU combines only tensors of one shape");
    if (joins_cpu_layer(question.graph, question.node)) return part_of_cpu_layer();
    if (!twin_of(question.chip, sum))
      return refusal("its scales are outside the range of the NPU's multipliers");
    return npu_offer(time_of(question), surfaces_of(question) * over(question, 2).task_count());
  }

  static std::optional<ir::ValueId> lower(const Chip& chip, ir::Graph& graph,
                                          const ir::Node& node) {
    const auto* sum = node.as<fb::QuantizedBinaryT>();
    const auto twin = sum != nullptr ? twin_of(chip, *sum) : std::nullopt;
    return twin ? std::optional(graph.add(*twin, node.inputs)) : std::nullopt;
  }

  // Each task also writes over the next surface, which the next task puts right.
  static void schedule(const Layer& layer, fb::NpuCodeT& code) {
    const fb::NpuBinaryT& op = *layer.op.AsNpuBinary();
    std::map<int, Pointwise> by_order;
    for (int64_t surface = 0; surface < surfaces_of(layer); ++surface) {
      const auto start = [&](const Operand& tensor) { return surface * tensor.strides[1]; };
      const int64_t distance =
          layer.in[1].offset + start(layer.in[1]) - layer.in[0].offset - start(layer.in[0]);
      const int order = (distance > 0 ? 1 : 0) - (distance < 0 ? 1 : 0);
      if (!by_order.contains(order)) by_order.emplace(order, stored(layer, order, code));
      const uint16_t first = order < 0 ? 1 : 0;
      Address input = layer.image_of_input(first, 0) + start(layer.in[first]);
      if (order != 0) input.pitch = std::abs(distance) / layer.out.lanes;
      by_order.at(order).add_tasks(input, layer.image_of_output(0) + start(layer.out),
                                   {.output = op.output}, code);
    }
    code.microseconds += time_of(layer);
  }

  static Padding padding(const Layer& layer) {
    return {over(layer, 2).packed().kernels - layer.out.lanes};
  }

 private:
  static int64_t surfaces_of(const Layer& layer) { return layer.out.stored_shape().count(0, 2); }
  static float time_of(const Layer& layer) {
    return static_cast<float>(surfaces_of(layer)) * over(layer, 2).microseconds();
  }
  static Pointwise over(const Layer& layer, int64_t surfaces) {
    return {layer.chip, layer.out.shape, surfaces * layer.out.lanes, layer.out.lanes, false};
  }

  // `order` is above zero if the first input lies lower, and zero if both are the same memory.
  static Pointwise stored(const Layer& layer, int order, fb::NpuCodeT& code) {
    const fb::NpuBinaryT& op = *layer.op.AsNpuBinary();
    const auto a = static_cast<int8_t>(op.gain_a), b = static_cast<int8_t>(op.gain_b);
    const int32_t bias = -a * op.zero_a - b * op.zero_b;
    Pointwise pair = over(layer, order == 0 ? 1 : 2);
    if (order != 0) pair.store({order > 0 ? a : b, order > 0 ? b : a}, bias, 1, code);
    if (order == 0) pair.store({static_cast<int8_t>(a + b)}, bias, 1, code);
    return pair;
  }

  // The weights whose ratio is nearest to that of the scales. Their sum fits a byte if the terms
  // could be one tensor, which has one scale.
  static std::optional<fb::NpuBinaryT> twin_of(const Chip& chip, const fb::QuantizedBinaryT& sum) {
    const double total = double{sum.a.scale()} + sum.b.scale(), share = sum.a.scale() / total;
    int best_a = 1, best_total = 1;
    for (int both = 1; both <= 2 * INT8_MAX; ++both) {
      const auto a = static_cast<int>(std::lround(share * both));
      if (std::max(a, both - a) <= INT8_MAX &&
          std::abs(share - static_cast<double>(a) / both) <
              std::abs(share - static_cast<double>(best_a) / best_total))
        std::tie(best_a, best_total) = std::pair(a, both);
    }
    const auto output = output_scale(chip.arithmetic, total / best_total, sum.to);
    if (!output) return std::nullopt;
    const int b = best_total - best_a;
    return fb::NpuBinaryT{.zero_a = static_cast<int8_t>(sum.a.zero()),
                          .zero_b = static_cast<int8_t>(sum.b.zero()),
                          .gain_b = static_cast<int16_t>(sum.kind == fb::BinaryKind::Sub ? -b : b),
                          .output = *output,
                          .gain_a = static_cast<int16_t>(best_a)};
  }
};

}  // namespace

extern const LayerKind kPairedSum = define_layer<PairedSum>(kInt8Only);

}  // namespace knap::rockchip
