// A kind of NPU layer is one file in this folder, and a line in the layers.def of each chip that
// runs it.
#pragma once

#include <map>

#include "compiler/ir/graph.h"
#include "compiler/partition/offer.h"
#include "targets/rockchip/chip.h"
#include "targets/rockchip/schedule/elements.h"

namespace knap::rockchip {

using partition::npu_offer;
using partition::Offer;
using partition::refusal;

struct Operand : View {
  int64_t offset = 0;  // into the arena, once that is planned
};

// An operator with its operands as the NPU would hold them. Only constants have data.
struct Layer {
  const Chip& chip;
  const fb::OpUnion& op;
  std::vector<Operand> in;
  Operand out;
  Rows rows;  // of the output; all, unless the offer said that it divides

  bool is_parameter(size_t input) const {
    return op.type == fb::Op::Conv && (input == 1 || input == 2);
  }
  Address image_of_input(uint16_t input, int64_t image) const;
  Address image_of_output(int64_t image) const;
  // The part of a time for all rows that falls on these.
  float share_of(float microseconds) const;
};

// A node that is not lowered yet. It has four axes, and is not empty.
struct Question : Layer {
  const ir::Graph& graph;
  const ir::Node& node;
  bool has_views;  // whether the planner may put one tensor inside another
};

// The channels that the NPU writes and reads beyond a tensor's last block, as it works on groups.
struct Padding {
  int64_t written = 0;
  std::map<size_t, int64_t> read;  // by input
  bool by_depthwise = false;       // for Chip::pitch_of()
};

// Of element tasks over `tensor` that read the layer's inputs.
Padding element_padding(const Layer& layer, const TensorType& tensor, Work work);

enum Precisions { kInt8Only, kInt8AndFp16 };

struct LayerKind {
  // Whether the operator is its own, before or after lowering.
  bool (*takes)(const fb::OpUnion& op);
  Precisions precisions;
  // Its time is without the chip's cost for any layer.
  Offer (*offer)(const Question& question);
  // For a node that has the NPU's arithmetic: its twin. Null if the node is that already.
  std::optional<ir::ValueId> (*lower)(const Chip& chip, ir::Graph& graph, const ir::Node& node);
  // Adds the tasks and their time. It cannot fail for a layer that it has offered to take.
  void (*schedule)(const Layer& layer, fb::NpuCodeT& code);
  Padding (*padding)(const Layer& layer);  // may be null
};

// From a class with those functions as static members.
template <class Kind>
constexpr LayerKind define_layer(Precisions precisions) {
  LayerKind kind{Kind::takes, precisions, Kind::offer, nullptr, Kind::schedule, nullptr};
  if constexpr (requires { &Kind::lower; }) kind.lower = Kind::lower;
  if constexpr (requires { &Kind::padding; }) kind.padding = Kind::padding;
  return kind;
}

// Null if the chip has none for the operator.
const ChipLayer* kind_for(const Chip& chip, const fb::OpUnion& op);

// The node has four axes.
Layer layer_of(const Chip& chip, const ir::Graph& graph, const ir::Node& node, Type precision);
Operand operand_of(const fb::TensorT& tensor, const std::byte* data);

Padding padding_of(const Layer& layer);
// With `shares`, each core gets the tasks for its rows.
fb::NpuCodeT encode(Layer layer, std::span<const Rows> shares = {});

}  // namespace knap::rockchip
