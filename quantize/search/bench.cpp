#include "quantize/search/bench.h"

#include "quantize/analysis/ranking.h"
#include "quantize/rewrite/rewrite.h"

namespace knap::quantize {
namespace {

ir::Graph rounded(const ir::Graph& graph, Scheme& scheme, const LayerPrecisions& layers) {
  scheme.float_layers = float_layers_of(graph, layers);
  return to_int8(graph, scheme);
}

}  // namespace

Bench::Bench(const ir::Graph& graph, const Calibration& data, const BackEnd& end, size_t samples)
    : back_end(end), trial(with_judged_outputs(graph), data, samples) {}

Verdict Bench::judge(const ir::Graph& graph, Scheme& scheme, const LayerPrecisions& layers) const {
  ir::Graph lowered = rounded(with_judged_outputs(graph), scheme, layers);
  back_end.lower(lowered, layers_in(layers, Precision::kFp16));
  return trial.judge(std::move(lowered));
}

Verdict Bench::judge_quickly(const ir::Graph& graph, Scheme& scheme, const LayerPrecisions& layers,
                             size_t samples) const {
  ir::Graph lowered = rounded(with_judged_outputs(graph), scheme, layers);
  back_end.lower_for_search(lowered);
  return trial.judge(std::move(lowered), trial.held_back_count() > 0
                                             ? std::min(samples, trial.held_back_count())
                                             : samples);
}

double Bench::frame_time(const ir::Graph& graph, Scheme& scheme,
                         const LayerPrecisions& layers) const {
  ir::Graph lowered = rounded(graph, scheme, layers);
  back_end.lower(lowered, layers_in(layers, Precision::kFp16));
  return back_end.estimate(lowered);
}

}  // namespace knap::quantize
