#include "quantize/search/quantize.h"

#include <cmath>

#include "compiler/passes/match.h"
#include "quantize/rewrite/parts.h"
#include "quantize/rewrite/region.h"
#include "quantize/rewrite/rewrite.h"
#include "quantize/samples/data_checks.h"
#include "quantize/search/equalize.h"
#include "quantize/search/score_biases.h"
#include "quantize/search/tune.h"

namespace knap::quantize {
namespace {

using Ranges = decltype(Scheme::ranges);

std::vector<ir::ValueId> ranged(const ir::Graph& graph) {
  std::vector<ir::ValueId> values = Region(graph).measured();
  std::ranges::copy(part_values(graph), std::back_inserter(values));
  return values;
}

Ranges ranges_by(const ir::Graph& graph, const Statistics& seen, RangeMethod method, double clipping_weight = kClippingWeight) {
  Ranges ranges;
  for (const auto& [value, histogram] : seen) ranges[value] = choose_range(histogram, useful_range(graph, value), method, clipping_weight);
  return ranges;
}

Ranges whole_ranges(const ir::Graph& graph, const Extremes& extremes, const Gains& gains = {}) {
  Ranges ranges;
  for (const auto& [value, channels] : extremes) {
    // Gains reach through pools.
    ir::ValueId source = value;
    while (graph.produced_by<fb::PoolT>(source) != nullptr) source = graph.producer(source)->inputs[0];
    const Range useful = useful_range(graph, value);
    Range& range = ranges[value] = {0, 0};
    for (size_t c = 0; c < channels.size(); ++c) {
      const float gain = gains.contains(source) ? gains.at(source)[c] : 1;
      range = {std::min(range.low, std::max(gain * channels[c].low, useful.low)), std::max(range.high, std::min(gain * channels[c].high, useful.high))};
    }
  }
  return ranges;
}

}  // namespace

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

Statistics Search::measure(const ir::Graph& graph) const {
  const bool weighs = !options_.quick && options_.ranges == RangeMethod::kMse;
  return calibrate(graph, ranged(graph), data_, log_, weighs ? channel_importance(graph) : Importance{});
}

double Search::harm_of(const ir::Graph& graph, Scheme& scheme) const {
  return data_.held_back.empty() ? 0 : bench_.judge_quickly(graph, scheme, layers_).harm();
}

bool Search::keep_if_no_worse(Scheme& scheme, Scheme tried, const char* step) {
  const double harm = harm_of(graph_, tried);
  if (getenv("DBG")) fprintf(stderr, "STEP %s %.3f -> %.3f  t=%ld\n", step, std::sqrt(harm_), std::sqrt(harm), time(nullptr)%1000);
  if (harm > harm_) return false;
  harm_ = harm;
  scheme = std::move(tried);
  return true;
}

Scheme Search::make_scheme(const LayerPrecisions& layers) {
  layers_ = layers;
  Scheme scheme;
  if (options_.quick) {
    const Statistics seen = measure(graph_);
    check_statistics(graph_, seen, log_);
    scheme.ranges = ranges_by(graph_, seen, RangeMethod::kMinMax);
    return scheme;
  }
  const Extremes extremes = measure_extremes(graph_, ranged(graph_), data_, log_);
  scheme.ranges = whole_ranges(graph_, extremes);
  harm_ = harm_of(graph_, scheme);

  Scheme tried{choose_gains(graph_, extremes)};
  const ir::Graph plain = graph_;
  equalize(graph_, tried.gains);
  tried.ranges = whole_ranges(graph_, extremes, tried.gains);
  if (!tried.gains.empty() && !keep_if_no_worse(scheme, std::move(tried), "gains")) graph_ = plain;

  const Statistics seen = measure(graph_);
  check_statistics(graph_, seen, log_);
  tried = scheme;
  tried.ranges = ranges_by(graph_, seen, options_.ranges);
  if (options_.ranges == RangeMethod::kMse) {
    keep_if_no_worse(scheme, tried, "mse");
    tried.ranges = ranges_by(graph_, seen, RangeMethod::kMse, kClippingWeight * 8);
    if (!data_.held_back.empty()) keep_if_no_worse(scheme, tried, "loose");
  } else {
    scheme = tried;
    harm_ = harm_of(graph_, scheme);
  }

  tried = scheme;
  tried.float_layers.clear();
  tried.weights = tune_weights(graph_, tried, data_.without_held_back(), log_);
  keep_if_no_worse(scheme, std::move(tried), "weights");
  return scheme;
}

bool Search::finish(Scheme& scheme, const LayerPrecisions& layers) {
  Scheme tried = scheme;
  tried.float_layers = float_layers_of(graph_, layers);
  if (!correct_score_biases(graph_, data_.without_held_back(), bench_.back_end, tried, log_)) return false;
  if (std::exchange(layers_, layers) != layers) harm_ = harm_of(graph_, scheme);
  return keep_if_no_worse(scheme, std::move(tried), "biases");
}

}  // namespace knap::quantize
