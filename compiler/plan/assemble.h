// From a lowered graph to the program that the runtime replays.
#pragma once

#include <memory>

#include "compiler/plan/aliasing.h"
#include "runtime/core/buffer.h"
#include "runtime/program.h"

namespace knap::plan {

struct Assembly {
  struct Constant {
    int64_t offset;
    int64_t bytes;
    ir::Data data;
  };

  fb::ModelT model;
  std::vector<Constant> constants;
  int64_t constant_bytes = 0;
  std::vector<ir::ValueId> values;  // what each of the model's tensors holds
  int64_t peak_live_bytes = 0;

  const std::byte* constant_at(int64_t offset) const;
};

// Adds a copy for each output that is not a computed value of its own.
Assembly assemble(ir::Graph& graph, bool alias = true, const Overhangs& overhangs = {});

// The bytes of a .knap file. Lets go of each constant once it is copied.
Buffer write_blob(Assembly assembly);
// What loading that file would give, for runs inside the compiler.
std::shared_ptr<const Program> program_of(Assembly assembly);

}  // namespace knap::plan
