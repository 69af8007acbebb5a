#include "quantize/search/quantize.h"

#include "compiler/passes/match.h"
#include "quantize/rewrite/parts.h"
#include "quantize/rewrite/region.h"
#include "quantize/rewrite/rewrite.h"
#include "quantize/search/equalize.h"
#include "quantize/search/refine.h"
#include "quantize/search/score_biases.h"
#include "quantize/search/tune.h"

namespace knap::quantize {

// Rounding a probability loses the small ones; rounding its logit does not. So a last layer's
// curve moves behind the rounding.
void prepare(ir::Graph& graph) {
  const Region region(graph);
  ir::rewrite(graph, [&](ir::Graph& edited, const ir::Node& node) -> passes::Replacement {
    if (node.as<fb::ConvT>() == nullptr || region.feeds_convolution(node.outputs[0]))
      return std::nullopt;
    const fb::UnaryKind curve = node.as<fb::ConvT>()->activation.kind();
    if (curve != fb::UnaryKind::Sigmoid && curve != fb::UnaryKind::Exp) return std::nullopt;
    return passes::unfused(edited, node);
  });
  slice_before_functions(graph);
}

Plan make_plan(ir::Graph& graph, const Calibration& data, const Target& target,
               const Options& options, Log& log, Statistics* statistics) {
  Plan plan;
  if (!options.quick) plan.gains = choose_gains(graph, data, log);
  equalize(graph, plan.gains);
  const bool weighs = !options.quick && options.ranges == RangeMethod::kMse;
  std::vector<ir::ValueId> measured = Region(graph).measured();
  std::ranges::copy(part_values(graph), std::back_inserter(measured));
  Statistics seen =
      calibrate(graph, measured, data, log, weighs ? channel_importance(graph) : Importance{});
  for (const auto& [value, histogram] : seen) {
    plan.ranges[value] = choose_range(histogram, useful_range(graph, value),
                                      options.quick ? RangeMethod::kMinMax : options.ranges);
  }
  if (!options.quick) plan.weights = tune_weights(graph, plan, data, log);
  // The biases depend on the ranges, so the weights are tuned again after a change.
  if (weighs && refine_ranges(graph, seen, data, target, plan, log))
    plan.weights = tune_weights(graph, plan, data, log);
  correct_score_biases(graph, data, target, plan, log);
  if (statistics != nullptr) *statistics = std::move(seen);
  return plan;
}

}  // namespace knap::quantize
