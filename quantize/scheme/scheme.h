// Everything that calibration decides. With a scheme, the INT8 rewrite needs no data.
#pragma once

#include <map>
#include <set>

#include "quantize/statistics/ranges.h"

namespace knap::quantize {

struct TunedWeights {
  std::vector<float> weights;  // each on its filter's INT8 grid, so that rounding keeps it
  std::vector<float> bias;
};

// By value of the float graph. A layer goes by its output.
struct Scheme {
  // What equalisation multiplies each channel by. The rest holds for the equalised graph.
  std::map<ir::ValueId, std::vector<float>> gains = {};
  // For every value that could be INT8.
  std::map<ir::ValueId, Range> ranges;
  // Layers without an entry are rounded to nearest.
  std::map<ir::ValueId, TunedWeights> weights = {};
  // Convolutions that stay out of INT8.
  std::set<ir::ValueId> float_layers;
};

}  // namespace knap::quantize
