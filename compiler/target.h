#pragma once

#include <string>

#include "compiler/plan/assemble.h"

namespace knap {

enum class Precision { kInt8, kFp16, kFp32 };

// What a chip contributes to the pipeline.
class Target {
 public:
  virtual ~Target() = default;
  virtual std::string name() const = 0;
  // Rewrites of the float graph that calibration should see.
  virtual void prepare(ir::Graph& graph) const = 0;
  // Makes the graph runnable: fuses, fixes each INT8 layer's arithmetic, and assigns layouts.
  virtual void lower(ir::Graph& graph) const = 0;
  // Plans the memory, and adds the chip's own code to the steps.
  virtual plan::Assembly assemble(ir::Graph& graph) const { return plan::assemble(graph); }
};

}  // namespace knap
