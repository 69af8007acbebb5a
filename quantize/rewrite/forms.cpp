#include "quantize/rewrite/forms.h"

#include <cmath>

#include "compiler/ir/linear.h"
#include "compiler/ir/tables.h"
#include "quantize/statistics/ranges.h"
#include "runtime/ops/window.h"

namespace knap::quantize {

ir::ValueId int8_binary(ir::Graph& graph, fb::BinaryKind kind, ir::ValueId a, ir::ValueId b,
                        fb::Quant to) {
  const fb::QuantizedBinaryT op{
      .kind = kind, .a = graph[a].quant.single(), .b = graph[b].quant.single(), .to = to};
  const ir::ValueId result = graph.add(op, {a, b});
  graph.set_quant(result, ir::Quant::from(to));
  return result;
}

ir::ValueId int8_prelu(ir::Graph& graph, ir::ValueId x, std::vector<float> slopes, fb::Quant to) {
  const std::vector<float> no_offsets(slopes.size());
  if (std::ranges::max(slopes) <= 1) {
    const ir::ValueId sloped = ir::channel_line(graph, x, slopes, no_offsets, ir::Quant::from(to));
    return int8_binary(graph, fb::BinaryKind::Max, x, sloped, to);
  }
  // x + (slope - 1) * min(x, 0)
  const fb::Quant from = graph[x].quant.single();
  std::vector<float> levels = ir::real_values(from);
  for (float& level : levels) level = std::min(level, 0.F);
  const ir::ValueId negatives = graph.add(fb::LookupT{.bytes = ir::quantized(levels, from)}, {x});
  graph.set_quant(negatives, graph[x].quant);
  for (float& slope : slopes) slope -= 1;
  const auto [least, most] = std::ranges::minmax(slopes);
  const fb::Quant own = quant_for({levels[0] * most, levels[0] * std::min(least, 0.F)});
  return int8_binary(graph, fb::BinaryKind::Add, x,
                     ir::channel_line(graph, negatives, slopes, no_offsets, ir::Quant::from(own)),
                     to);
}

ir::ValueId int8_interpolation(ir::Graph& graph, ir::ValueId x, fb::InterpolateT op) {
  constexpr float kSteps = 1 << kInterpolationBits;
  for (size_t i = 0; i < op.weights.size(); i += 2) {
    op.weights[i] = std::nearbyint(op.weights[i] * kSteps) / kSteps;
    op.weights[i + 1] = 1 - op.weights[i];
  }
  const ir::ValueId result = graph.add(std::move(op), {x});
  graph.set_quant(result, graph[x].quant);
  return result;
}

}  // namespace knap::quantize
