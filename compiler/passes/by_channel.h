// Arithmetic between a tensor with four axes and a finite constant for each of its channels.
#pragma once

#include "compiler/ir/graph.h"

namespace knap::passes {

// input * gain + offset
struct ChannelLine {
  ir::ValueId input;
  std::vector<float> gains, offsets;
};

// Of an Add, Sub, Mul or Div.
std::optional<ChannelLine> as_channel_line(const ir::Graph& graph, const ir::Node& node);
// Of a PReLU.
std::optional<std::vector<float>> channel_slopes(const ir::Graph& graph, const ir::Node& node);

}  // namespace knap::passes
