#pragma once

#include <set>
#include <string>

#include "compiler/ir/fold.h"
#include "compiler/partition/frame_costs.h"
#include "compiler/partition/offer.h"
#include "compiler/plan/assemble.h"

namespace knap {

enum class Precision { kInt8, kFp16, kFp32 };

// As in the source model.
using LayerNames = std::set<std::string>;

// What the pipeline asks of the thing that it compiles for.
class Target {
 public:
  struct Traits {
    std::string name;
    bool has_npu = false;
    bool has_fp16 = false;
    int int8_lanes = kLanes;
    int64_t pool_window = 0;  // wider maxima are chained; 0 to leave them
    partition::FrameCosts costs;
    // Without it, what is optional is left out, and no tensor is a view of another.
    bool optimizes = true;
    int cores = 1;  // of the NPU, for one frame
  };

  explicit Target(Traits traits) : traits_(std::move(traits)) {}
  virtual ~Target() = default;

  const Traits& traits() const { return traits_; }
  // Whether a convolution in this precision may hold the activation.
  virtual bool fuses(const fb::Function& /*activation*/, Type /*precision*/) const { return true; }
  // For an activation that FP16 layers take from a table: what that adds to each result.
  virtual std::optional<float> table_offset(const ir::Curve& /*curve*/) const { return {}; }
  // Nodes before this one have their assignments' arithmetic. An FP32 node may be asked about
  // in any precision.
  virtual partition::Offer offer(const ir::Graph& graph, const ir::Node& node,
                                 Type precision) const = 0;

  // Gives the nodes that have the NPU's arithmetic their final form.
  virtual void lower(ir::Graph& /*graph*/) const {}
  virtual plan::Overhangs overhangs(const ir::Graph& /*graph*/) const { return {}; }
  // Adds the commands of the steps that the NPU runs, and for the others the reason.
  virtual void encode(const ir::Graph& /*graph*/, plan::Assembly& /*assembly*/) const {}

 private:
  Traits traits_;
};

}  // namespace knap
