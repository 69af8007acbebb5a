// Which float nodes compute in FP16.
#pragma once

#include "compiler/partition/fp16_scaling.h"
#include "compiler/target.h"

namespace knap::partition {

struct Fp16Wishes {
  LayerNames layers;
  MeasuredPeaks measured;

  bool include(const ir::Node& node) const {
    return node.as<fb::ConvT>() != nullptr && layers.contains(node.origin.name);
  }
};

// The convolutions wished for, where the target has a form for them and FP16 can hold their values,
// and the nodes behind them for which that is quicker than converting.
HalfScalings choose_halves(const ir::Graph& graph, const Target& target, const Fp16Wishes& wishes);

}  // namespace knap::partition
