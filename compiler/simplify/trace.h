// What the importer found out about each named value of a model.
#pragma once

#include "compiler/import/translator.h"

namespace knap::simplify {

inline constexpr int64_t kVaries = -1;

// True of a value every time that its graph was read, which in a loop is once for each turn.
struct Fact {
  ir::ValueId value;  // from the first time
  bool is_constant = false;
  std::optional<Shape> shape;  // absent if even the rank varies
};

struct GraphTrace {
  import::Nodes nodes;  // those needed, in order
  std::unordered_map<std::string_view, Fact> facts;
};

// A branch that is never taken, or that cannot be compiled, has no entry.
using Trace = std::unordered_map<const onnx::GraphProto*, GraphTrace>;

void record(Trace& trace, const onnx::GraphProto& source, const import::Scope& scope,
            const import::Nodes& nodes);

}  // namespace knap::simplify
