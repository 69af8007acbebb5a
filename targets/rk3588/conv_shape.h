#pragma once

#include "compiler/ir/graph.h"
#include "targets/rk3588/encoder/limits.h"

namespace knap::rk3588 {

inline ConvShape shape_of(const ir::Graph& graph, const ir::Node& conv, bool proven_only) {
  return {*conv.as<fb::ConvT>(), graph[conv.inputs[0]], graph[conv.inputs[1]],
          graph[conv.outputs[0]], proven_only};
}

}  // namespace knap::rk3588
