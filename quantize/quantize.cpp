#include "quantize/quantize.h"

#include "compiler/passes/match.h"
#include "quantize/calibrate.h"
#include "quantize/ranges.h"
#include "quantize/rewrite.h"

namespace knap::quantize {
namespace {

// Rounding a probability loses the small ones; rounding its logit does not. So a last layer's
// curve moves behind the rounding.
void unfuse_final_curves(ir::Graph& graph) {
  const Region region(graph);
  ir::rewrite(graph, [&](ir::Graph& edited, const ir::Node& node) -> passes::Replacement {
    if (node.as<fb::ConvT>() == nullptr || region.feeds_convolution(node.outputs[0]))
      return std::nullopt;
    const fb::UnaryKind curve = node.as<fb::ConvT>()->activation.kind();
    if (curve != fb::UnaryKind::Sigmoid && curve != fb::UnaryKind::Exp) return std::nullopt;
    return passes::unfused(edited, node);
  });
}

}  // namespace

void quantize(ir::Graph& graph, const Options& options, Log& log) {
  const SampleList samples = list_samples(options.calibration, graph.inputs().size());
  if (!options.image.normalizes() && !samples[0].empty() && !is_npy(samples[0][0])) {
    log.warn(
        "without --mean and --std the pictures are fed as 0..255; most models need --std 255 or "
        "their own normalisation");
  }
  unfuse_final_curves(graph);
  const Region region(graph);
  Quants quants;
  for (const auto& [value, histogram] :
       calibrate(graph, region.measured(), samples, options.image, log)) {
    quants[value] = quant_for(choose_range(histogram, useful_range(graph, value)));
  }
  graph = to_int8(graph, region, quants);
}

void quantize_pinned(ir::Graph& graph) { graph = to_int8(graph, Region(graph, true), {}); }

}  // namespace knap::quantize
