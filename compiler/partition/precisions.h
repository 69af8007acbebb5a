// Which float nodes compute in FP16.
#pragma once

#include "compiler/partition/fp16_scaling.h"
#include "compiler/target.h"

namespace knap::partition {

struct Fp16Wishes {
  LayerNames layers;
  MeasuredPeaks measured;

  bool include(const ir::Node& node) const {
    return is_layer(node) && layers.contains(node.origin.name);
  }
  static bool is_layer(const ir::Node& node) {
    return node.op.type == fb::Op::Conv || node.op.type == fb::Op::PackedProduct;
  }
};

// The values on which a convolution or a packed product depends.
std::set<ir::ValueId> values_before_layers(const ir::Graph& graph);

// The layers wished for, where the target has a form for them and FP16 can hold their values, and
// the nodes between them. It adds a layer where a node cannot take its input's zeros.
HalfScalings choose_halves(ir::Graph& graph, const Target& target, const Fp16Wishes& wishes);

}  // namespace knap::partition
