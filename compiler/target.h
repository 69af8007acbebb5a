#pragma once

#include <set>
#include <string>

#include "compiler/passes/value_sizes.h"
#include "compiler/plan/assemble.h"

namespace knap {

enum class Precision { kInt8, kFp16, kFp32 };

// As in the source model.
using LayerNames = std::set<std::string>;

// What a chip contributes to the pipeline.
class Target {
 public:
  virtual ~Target() = default;
  virtual std::string name() const = 0;
  // Rewrites of the float graph that calibration should see.
  virtual void prepare(ir::Graph& graph) const = 0;
  virtual bool has_fp16() const { return false; }
  // Before lowering: these float convolutions become FP16, where the chip can run them so.
  virtual void use_fp16(ir::Graph& /*graph*/, const LayerNames& /*layers*/,
                        const passes::MeasuredPeaks& /*measured*/) const {}
  // Rough microseconds that a convolution takes in this precision beyond its time in INT8.
  virtual double float_cost(const ir::Graph& graph, const ir::Node& conv,
                            Precision precision) const = 0;
  // Likewise for taking a tensor from INT8 to float, or back.
  virtual double border_cost(const TensorType& tensor) const = 0;
  // Makes the graph runnable: fuses, fixes each INT8 layer's arithmetic, and assigns layouts.
  virtual void lower(ir::Graph& graph) const = 0;
  // For searches that run many candidates on this machine: as accurate, if not the same bytes.
  virtual void lower_for_search(ir::Graph& graph) const { lower(graph); }
  // Plans the memory, and adds the chip's own code to the steps.
  virtual plan::Assembly assemble(ir::Graph& graph) const {
    return plan::assemble(graph, optimizes);
  }

  // Without it, lowering leaves out what is optional, and no tensor is a view of another.
  bool optimizes = true;
};

}  // namespace knap
