#pragma once

#include <string>

#include "quantize/scheme/scheme.h"
#include "quantize/search/bench.h"
#include "quantize/statistics/calibrate.h"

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

// The steps that make INT8 more exact at no cost in time. One that leaves the held-back samples
// further from float is taken back.
class Search {
 public:
  Search(ir::Graph& graph, const Calibration& data, const Bench& bench, const Options& options, Log& log)
      : graph_(graph), data_(data), bench_(bench), options_(options), log_(log) {}

  // Equalises the graph, and decides the rest.
  Scheme make_scheme(const LayerPrecisions& layers);
  // Once the layers' precisions are final. True if it changes the scheme.
  bool finish(Scheme& scheme, const LayerPrecisions& layers);

 private:
  Statistics measure(const ir::Graph& graph) const;
  double harm_of(const ir::Graph& graph, Scheme& scheme) const;
  bool keep_if_no_worse(Scheme& scheme, Scheme tried, const char* step);

  ir::Graph& graph_;
  const Calibration& data_;
  const Bench& bench_;
  const Options& options_;
  Log& log_;
  LayerPrecisions layers_;
  double harm_ = 0;  // of the scheme so far
};

}  // namespace knap::quantize
