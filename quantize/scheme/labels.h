// What a ranges file calls the tensors and layers of a graph.
#pragma once

#include <set>

#include "compiler/ir/graph.h"

namespace knap::quantize {

// Names as the file has them: unique, and valid text.
using Labels = std::vector<std::string>;

Labels labels_for(const std::vector<std::string>& names);

// The values that can have a range, in running order.
std::vector<ir::ValueId> ranged_values(const ir::Graph& graph);

// The source model's names. A value that it lacks is described by its node: "up (Conv 1x8x6x6)".
// For any sizes, without the shape.
enum class Sizes { kThese, kAny };
Labels tensor_labels(const ir::Graph& graph, const std::vector<ir::ValueId>& values,
                     Sizes sizes = Sizes::kThese);

// Tells a label that another release or target may have written from a typing mistake.
class SourceLabels {
 public:
  explicit SourceLabels(const std::set<std::string>& names) : names_(names) {}

  bool contains(const std::string& label);

 private:
  bool is_name(const std::string& label);

  const std::set<std::string>& names_;
  std::set<std::string> readable_;  // made on first use
};

// "'a', 'b', 'c' and 9 more"
std::string listed(const Labels& labels);

}  // namespace knap::quantize
