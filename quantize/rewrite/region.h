// Which part of a float graph becomes INT8.
#pragma once

#include <set>

#include "compiler/ir/graph.h"
#include "quantize/scheme/scheme.h"

namespace knap::quantize {

// Convolutions are INT8, and so is what only moves their bytes. Arithmetic and concatenation are
// INT8 only on the way from one convolution to another, where the rounding is due anyway. So the
// tail after the last convolutions stays float, and never squeezes values of different kinds, such
// as pixel coordinates and scores, under one scale.
class Region {
 public:
  // If `pinned_only`, there is no calibration: values are INT8 where the model gave them a scale.
  // With a scheme, its float layers and the values that it has no range for stay float.
  explicit Region(const ir::Graph& graph, bool pinned_only = false, const Scheme* scheme = nullptr);

  // Whether the value is computed as INT8.
  bool holds(ir::ValueId value) const { return int8_.contains(value); }
  // Whether it is INT8 only because it is pinned: computed in float, then rounded.
  bool rounds(ir::ValueId value) const { return rounded_.contains(value); }
  // Whether a convolution reads it, directly or through operators that have an INT8 form.
  bool feeds_convolution(ir::ValueId value) const { return wanted_.contains(value); }
  // Whether it ends only in convolutions, whose weights can take a scale for each of its channels.
  bool takes_channel_scales(ir::ValueId value) const { return absorbed_.contains(value); }
  // The values that need a range, here or with some layers left in float.
  const std::vector<ir::ValueId>& measured() const { return measured_; }

 private:
  void look_back(const ir::Graph& graph, const ir::Node& node);
  bool computes_int8(const ir::Graph& graph, const ir::Node& node) const;

  bool is_int8_layer(const ir::Node& node) const;

  bool pinned_only_;
  const Scheme* scheme_;
  std::set<ir::ValueId> wanted_, absorbed_, int8_, rounded_;
  std::vector<ir::ValueId> measured_;
};

// Whether the node's output holds some of its first input's values, unchanged.
bool only_moves(const ir::Node& node);

bool pads(const fb::RemapT& remap);

}  // namespace knap::quantize
