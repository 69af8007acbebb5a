// Where in the source model a node comes from.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace knap::ir {

// Nodes of the source model's main graph, by their places in it.
class SourceNodes {
 public:
  SourceNodes() = default;
  explicit SourceNodes(uint32_t node) : stretches_{{node, node}} {}

  void add(const SourceNodes& others);
  // In rising order.
  std::vector<uint32_t> list() const;

 private:
  // First and last, as fused nodes are mostly neighbours and may be very many.
  std::vector<std::pair<uint32_t, uint32_t>> stretches_;
};

struct Origin {
  std::string name;                    // of the chief source node
  size_t position = 0;                 // nodes run in this order, as far as their inputs allow
  SourceNodes sources = {};            // all whose work it does
  std::string non_finite_weight = {};  // a stored tensor that it reads with NaN or infinity, if any
};

}  // namespace knap::ir
