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
void unfuse_last_curves(ir::Graph& graph) {
  const Region region(graph);
  passes::unfuse_activations(graph, [&](const ir::Node& conv) {
    const fb::UnaryKind curve = conv.as<fb::ConvT>()->activation.kind();
    return (curve == fb::UnaryKind::Sigmoid || curve == fb::UnaryKind::Exp) &&
           !region.feeds_convolution(conv.outputs[0]);
  });
}

Scheme make_scheme(ir::Graph& graph, const Calibration& data, const BackEnd& back_end,
                   const Options& options, Log& log, Statistics* statistics) {
  Scheme scheme;
  if (!options.quick) scheme.gains = choose_gains(graph, data, log);
  equalize(graph, scheme.gains);
  const bool weighs = !options.quick && options.ranges == RangeMethod::kMse;
  std::vector<ir::ValueId> measured = Region(graph).measured();
  std::ranges::copy(part_values(graph), std::back_inserter(measured));
  Statistics seen =
      calibrate(graph, measured, data, log, weighs ? channel_importance(graph) : Importance{});
  for (const auto& [value, histogram] : seen) {
    scheme.ranges[value] = choose_range(histogram, useful_range(graph, value),
                                        options.quick ? RangeMethod::kMinMax : options.ranges);
  }
  if (!options.quick) scheme.weights = tune_weights(graph, scheme, data, log);
  // The biases depend on the ranges, so the weights are tuned again after a change.
  if (weighs && refine_ranges(graph, seen, data, back_end, scheme, log))
    scheme.weights = tune_weights(graph, scheme, data, log);
  correct_score_biases(graph, data, back_end, scheme, log);
  if (statistics != nullptr) *statistics = std::move(seen);
  return scheme;
}

}  // namespace knap::quantize
