#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "compiler/ir/graph.h"

namespace knap::import {

// (value - mean) / deviation, each with no number, one, or one for each channel.
struct Normalization {
  std::vector<float> mean;
  std::vector<float> deviation;
  // A picture input becomes uint8 NHWC. Otherwise the input keeps its type and shape.
  bool takes_pixels = true;

  bool changes_values() const;
};

struct ImageOptions {
  // One number, or one for each channel. Either makes the picture inputs uint8 NHWC.
  std::vector<float> mean;
  std::vector<float> deviation;
  std::optional<fb::Color> color;  // by default grey for one channel, else `channel_order`
  fb::Fit fit = fb::Fit::Stretch;
  fb::Color channel_order = fb::Color::Rgb;
  // By input name, in place of `mean` and `deviation`. These inputs need not be pictures.
  std::map<std::string, Normalization> by_input;

  bool normalizes() const { return !mean.empty() || !deviation.empty(); }
};

// The channel axis, 1 or 3, of a tensor that could hold a picture.
std::optional<int> picture_channel_axis(const TensorType& type);

// Refuses a colour order that does not fit the channels.
fb::Color color_for(const ImageOptions& options, int64_t channels);

// Puts the normalisation into the graph.
void make_image_inputs(ir::Graph& graph, const ImageOptions& options);

}  // namespace knap::import
