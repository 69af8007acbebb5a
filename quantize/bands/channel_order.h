// The layers that have to agree on the order of a convolution's channels.
#pragma once

#include "compiler/ir/graph.h"

namespace knap::quantize {

struct ChannelReader {
  const ir::Node* conv;
  int64_t first;  // of its input channels

  auto operator<=>(const ChannelReader&) const = default;
};

struct ChannelOrder {
  // A dense layer, then the depthwise ones behind it.
  std::vector<const ir::Node*> layers;
  std::vector<const ir::Node*> gates;  // the last layers of squeeze-and-excite
  std::set<ChannelReader> readers;     // dense layers
};

// Nothing unless the node is a dense layer whose channels can be put in any order.
std::optional<ChannelOrder> channel_order_from(const ir::Graph& graph, const ir::Node& node);

// The layers in which a value ends, if a factor on a channel reaches them unchanged. Else none.
std::set<ChannelReader> readers_of_factors(const ir::Graph& graph, ir::ValueId value);

// Channel i becomes what channel `from[i]` was.
void reorder(ir::Graph& graph, const ChannelOrder& order, const std::vector<int64_t>& from);

}  // namespace knap::quantize
