#pragma once

#include <string>

#include "quantize/bands/bands.h"
#include "quantize/scheme/scheme.h"
#include "quantize/search/harm.h"
#include "quantize/statistics/calibrate.h"
#include "quantize/statistics/extremes.h"

namespace knap::quantize {

struct Options {
  std::string calibration;  // a folder or a list
  import::ImageOptions image;
  RangeMethod ranges = RangeMethod::kMse;
  // Min/max ranges and nearest rounding, in one pass over the data.
  bool quick = false;
  bool all_samples = false;  // even those far from the rest
};

void unfuse_last_curves(ir::Graph& graph);

// The steps that make INT8 more exact at little or no cost in time. One that leaves the held-back
// samples further from float is taken back.
class Search {
 public:
  Search(ir::Graph& graph, const Calibration& data, const Bench& bench, const Options& options,
         Log& log)
      : graph_(graph), data_(data), bench_(bench), options_(options), log_(log) {}

  // First. Splits layers of the graph, and gives the bands by the values that it had before.
  Bands split_layers(const LayerPrecisions& layers);
  // Equalises the graph, and decides the rest.
  Scheme make_scheme();
  // Once the layers' precisions are final. True if it changes the scheme.
  bool finish(Scheme& scheme, const LayerPrecisions& layers);
  // The estimate for a frame before any layer was split.
  double quickest_time() const { return quickest_time_; }

 private:
  Statistics measure(const ir::Graph& graph) const;
  double harm_of(const ir::Graph& graph, Scheme& scheme) const;
  bool keep_if_no_worse(Scheme& scheme, Scheme tried);

  ir::Graph& graph_;
  const Calibration& data_;
  const Bench& bench_;
  const Options& options_;
  Log& log_;
  LayerPrecisions layers_;
  Extremes extremes_;
  std::vector<LayerHarm> harms_;  // none if they are negligible
  decltype(Scheme::weights) refused_weights_;
  double quickest_time_ = 0;
  double harm_ = 0;  // of the scheme so far
};

}  // namespace knap::quantize
