// From a distribution to a scale and a zero point.
#pragma once

#include "compiler/ir/builder.h"
#include "quantize/histogram.h"

namespace knap::quantize {

struct Range {
  float low = -ir::kInfinity;
  float high = ir::kInfinity;
};

// The range is first widened to hold zero, which padding needs exactly.
fb::Quant quant_for(Range range);

// The range with the least squared error. Values outside `useful` count as lying on its edge.
Range choose_range(const Histogram& histogram, Range useful);

// Outside this range the value's readers give the same result whatever it holds.
Range useful_range(const ir::Graph& graph, ir::ValueId value);

}  // namespace knap::quantize
