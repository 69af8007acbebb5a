#pragma once

#include <string>

#include "compiler/ir/graph.h"

namespace knap {

// What a chip contributes to the pipeline.
class Target {
 public:
  virtual ~Target() = default;
  virtual std::string name() const = 0;
  // Rewrites of the float graph that calibration should see.
  virtual void prepare(ir::Graph& graph) const = 0;
  // Makes the graph runnable: fuses, fixes each INT8 layer's arithmetic, and assigns layouts.
  virtual void lower(ir::Graph& graph) const = 0;
};

}  // namespace knap
