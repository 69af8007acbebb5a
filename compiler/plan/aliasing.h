// Decides which values are views into other values' memory, so that the steps that would only
// move them disappear.
#pragma once

#include <unordered_map>

#include "compiler/ir/graph.h"

namespace knap::plan {

struct Storage {
  fb::Space space = fb::Space::Arena;
  uint32_t port = 0;
  int64_t bytes = 0;
  ir::Data data;  // of a constant
};

struct Placement {
  size_t storage = 0;
  View view;  // its `data` is the byte offset into the storage

  int64_t offset() const { return reinterpret_cast<intptr_t>(view.data); }
};

// How far past a blocked value's end an accelerator reads, or even writes, and how far apart it
// needs its surfaces.
struct Overhang {
  int64_t pitch = 0;  // 0 for packed ones
  int64_t surfaces = 0;
  bool written = false;
  // The results of the steps that read so far. They must not lie there.
  std::vector<ir::ValueId> read_for;
};
using Overhangs = std::unordered_map<ir::ValueId, Overhang>;

struct Layout {
  std::vector<Storage> storages;
  std::unordered_map<ir::ValueId, Placement> placements;
  std::vector<ir::NodeId> steps;  // the nodes that still have work to do
};

// Every output must be a computed value of its own. Without `alias` every node stays a step.
Layout place_values(const ir::Graph& graph, bool alias, const Overhangs& overhangs);

}  // namespace knap::plan
