#pragma once

#include <functional>

#include "compiler/target.h"

namespace knap::quantize {

// The stages after the quantiser's own, with which it tries its choices out.
struct BackEnd {
  const Target& target;
  // Makes an INT8 graph runnable as the target would run it.
  std::function<void(ir::Graph& graph, const LayerNames& fp16_layers)> lower;
  // For searches that run many candidates on this machine: as accurate, if not the same bytes.
  std::function<void(ir::Graph& graph)> lower_for_search;
  // Microseconds for a frame of a graph that `lower` has made.
  std::function<double(ir::Graph& graph)> estimate;
};

}  // namespace knap::quantize
