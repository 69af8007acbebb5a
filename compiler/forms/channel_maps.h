// Values that only pick and join the channels of others.
#pragma once

#include "compiler/forms/zone.h"

namespace knap::forms {

struct Channel {
  ValueId source;
  int64_t index;
};

struct ChannelMap {
  std::vector<Channel> channels;
  ir::SourceNodes sources;  // whose work it stands for
};

// For each value between layers that the NPU cannot hold as it is: joins and slices off the blocks
// of channels, and any chain of views that leaves each pixel in its place.
std::map<ValueId, ChannelMap> find_channel_maps(Zone& zone);

}  // namespace knap::forms
