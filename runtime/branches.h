// Finds the steps that only one side of a run-time If needs, so that a run can leave out the
// others. The compiler writes an If as both branches and a Select, so this follows the bytes back
// from it.
#pragma once

#include "runtime/program.h"

namespace knap {

// A step is needed only while this Select's condition, which is one value, has this truth.
struct Condition {
  size_t select;  // the step
  bool truth;
  // Selects that read the same value share these: its place, and the step after its last writer.
  uint64_t address;
  size_t known_from;

  bool operator==(const Condition& other) const {
    return truth == other.truth && address == other.address && known_from == other.known_from;
  }
};

// For each step, all that must hold. Empty for a plan without branches.
std::vector<std::vector<Condition>> find_branches(const Program& program);

}  // namespace knap
