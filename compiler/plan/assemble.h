// From a lowered graph to the plan that the runtime replays.
#pragma once

#include <memory>

#include "compiler/plan/aliasing.h"
#include "runtime/core/buffer.h"
#include "runtime/model.h"

namespace knap::plan {

struct Assembly {
  struct Constant {
    int64_t offset;
    int64_t bytes;
    ir::Data data;
  };

  fb::PlanT plan;
  std::vector<std::pair<std::string, std::string>> metadata;
  std::vector<Constant> constants;
  std::vector<ir::ValueId> values;  // what each of the plan's tensors holds
  std::vector<ir::NodeId> nodes;    // what each of its steps does
  int64_t peak_live_bytes = 0;

  const Constant& constant_around(uint64_t offset) const;
  const std::byte* constant_at(uint64_t offset) const;
};

// Adds a copy for each output that is not a computed value of its own.
Assembly assemble(ir::Graph& graph, bool alias = true, const Overhangs& overhangs = {});

// The bytes of a .knap file with these plans. A constant that several of them hold is stored once.
// Lets go of each constant once it is copied.
Buffer write_blob(std::vector<Assembly> plans, std::string_view target);
Buffer write_blob(Assembly plan, std::string_view target = kCpuTarget);
// What loading such a file would give, for runs inside the compiler.
std::shared_ptr<const Program> program_of(Assembly plan);

}  // namespace knap::plan
