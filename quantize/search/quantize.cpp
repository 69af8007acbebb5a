#include "quantize/search/quantize.h"

#include <cmath>

#include "compiler/passes/match.h"
#include "quantize/rewrite/parts.h"
#include "quantize/rewrite/region.h"
#include "quantize/rewrite/rewrite.h"
#include "quantize/samples/data_checks.h"
#include "quantize/search/band_search.h"
#include "quantize/search/equalize.h"
#include "quantize/search/refine.h"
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

Ranges ranges_by(const ir::Graph& graph, const Statistics& seen, RangeMethod method,
                 double clipping_weight = kClippingWeight) {
  Ranges ranges;
  for (const auto& [value, histogram] : seen)
    ranges[value] = choose_range(histogram, useful_range(graph, value), method, clipping_weight);
  return ranges;
}

Ranges whole_ranges(const ir::Graph& graph, const Extremes& extremes, const Gains& gains = {}) {
  Ranges ranges;
  for (const auto& [value, channels] : extremes) {
    // Gains reach through pools.
    ir::ValueId source = value;
    while (graph.produced_by<fb::PoolT>(source) != nullptr)
      source = graph.producer(source)->inputs[0];
    const Range useful = useful_range(graph, value);
    Range& range = ranges[value] = {0, 0};
    for (size_t c = 0; c < channels.size(); ++c) {
      const float gain = gains.contains(source) ? gains.at(source)[c] : 1;
      range = {std::min(range.low, std::max(gain * channels[c].low, useful.low)),
               std::max(range.high, std::min(gain * channels[c].high, useful.high))};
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
  return calibrate(graph, ranged(graph), data_, log_,
                   weighs ? channel_importance(graph) : Importance{});
}

double Search::harm_of(const ir::Graph& graph, Scheme& scheme) const {
  return data_.held_back.empty() ? 0 : bench_.judge_quickly(graph, scheme, layers_).harm();
}

bool Search::keep_if_no_worse(Scheme& scheme, Scheme tried) {
  const double harm = harm_of(graph_, tried);
  if (harm > harm_) return false;
  harm_ = harm;
  scheme = std::move(tried);
  return true;
}

Bands Search::split_layers(const LayerPrecisions& layers) {
  // Below this share of the limits, nothing is worth any time.
  constexpr double kNegligible = 0.5, kWorthOfTime = 2;
  // Above this one, the repair will widen the layers, split or not.
  constexpr double kHopeless = 10;
  layers_ = layers;
  if (options_.quick) return {};
  extremes_ = measure_extremes(graph_, ranged(graph_), data_, log_);
  Scheme scheme{.ranges = whole_ranges(graph_, extremes_)};
  quickest_time_ = bench_.frame_time(graph_, scheme, layers_);
  const Verdict verdict = bench_.judge_quickly(graph_, scheme, layers_);
  harm_ = data_.held_back.empty() ? 0 : verdict.harm();
  if (verdict.share_of(&Limits::wanted) < kNegligible) return {};
  std::vector<std::string> names = layer_names(graph_);
  std::erase_if(names,
                [&](const std::string& name) { return layers.at(name) != Precision::kInt8; });
  harms_ = measure_harms(graph_, scheme, names, bench_, 1, log_);
  Bands bands =
      choose_bands(graph_, extremes_, layers_, harms_, quickest_time_, bench_.back_end.target);
  if (bands.empty()) return {};
  const ir::Graph whole = graph_;
  split_into_bands(graph_, bands);
  Extremes extremes = measure_extremes(graph_, ranged(graph_), data_, log_);
  scheme = {.ranges = whole_ranges(graph_, extremes)};
  const Verdict banded = bench_.judge_quickly(graph_, scheme, layers_);
  const double harm = data_.held_back.empty() ? 0 : banded.harm();
  // Where the harm lies elsewhere, the repair needs the time.
  if (banded.share_of(&Limits::tolerable) < kHopeless &&
      harm <= harm_ * std::pow(quickest_time_ / bench_.frame_time(graph_, scheme, layers_),
                               kWorthOfTime)) {
    harm_ = harm;
    extremes_ = std::move(extremes);
    return bands;
  }
  graph_ = whole;
  return {};
}

Scheme Search::make_scheme() {
  Scheme scheme;
  if (options_.quick) {
    const Statistics seen = measure(graph_);
    check_statistics(graph_, seen, log_);
    scheme.ranges = ranges_by(graph_, seen, RangeMethod::kMinMax);
    quickest_time_ = bench_.frame_time(graph_, scheme, layers_);
    return scheme;
  }
  const Extremes extremes = std::move(extremes_);
  scheme.ranges = whole_ranges(graph_, extremes);

  Scheme tried{choose_gains(graph_, extremes)};
  const ir::Graph plain = graph_;
  equalize(graph_, tried.gains);
  tried.ranges = whole_ranges(graph_, extremes, tried.gains);
  if (!tried.gains.empty() && !keep_if_no_worse(scheme, std::move(tried))) graph_ = plain;

  const Statistics seen = measure(graph_);
  check_statistics(graph_, seen, log_);
  tried = scheme;
  tried.ranges = ranges_by(graph_, seen, options_.ranges);
  if (options_.ranges == RangeMethod::kMse) {
    keep_if_no_worse(scheme, tried);
    tried.ranges = ranges_by(graph_, seen, RangeMethod::kMse, kClippingWeight * 8);
    if (!data_.held_back.empty()) keep_if_no_worse(scheme, tried);
  } else {
    scheme = tried;
    harm_ = harm_of(graph_, scheme);
  }

  tried = scheme;
  tried.float_layers.clear();
  tried.weights = tune_weights(graph_, tried, data_.without_held_back(), log_);
  if (!keep_if_no_worse(scheme, tried)) refused_weights_ = std::move(tried.weights);

  tried = scheme;
  if (options_.ranges == RangeMethod::kMse &&
      refine_ranges(graph_, tried, layers_, harms_, data_.without_held_back(), bench_.back_end,
                    log_))
    keep_if_no_worse(scheme, std::move(tried));
  return scheme;
}

bool Search::finish(Scheme& scheme, const LayerPrecisions& layers) {
  bool changed = false;
  if (std::exchange(layers_, layers) != layers) {
    harm_ = harm_of(graph_, scheme);
    // The layers that have been widened may have drowned what these gain.
    Scheme tried = scheme;
    tried.weights = std::move(refused_weights_);
    changed = !tried.weights.empty() && keep_if_no_worse(scheme, std::move(tried));
  }
  Scheme tried = scheme;
  tried.float_layers = float_layers_of(graph_, layers);
  return (correct_score_biases(graph_, data_.without_held_back(), bench_.back_end, tried, log_) &&
          keep_if_no_worse(scheme, std::move(tried))) ||
         changed;
}

}  // namespace knap::quantize
