#pragma once

#include <optional>
#include <vector>

#include "compiler/ir/graph.h"

namespace knap::import {

struct ImageOptions {
  // One number, or one for each channel. Either makes the picture inputs uint8 NHWC.
  std::vector<float> mean;
  std::vector<float> deviation;
  std::optional<fb::Color> color;  // by default grey for one channel, else RGB
  fb::Fit fit = fb::Fit::Stretch;

  bool normalizes() const { return !mean.empty() || !deviation.empty(); }
};

// The channel axis, 1 or 3, of a tensor that could hold a picture.
std::optional<int> picture_channel_axis(const TensorType& type);

// Refuses a colour order that does not fit the channels.
fb::Color color_for(const ImageOptions& options, int64_t channels);

// Puts the normalisation into the graph.
void make_image_inputs(ir::Graph& graph, const ImageOptions& options);

}  // namespace knap::import
