// A target's answer to the question whether it can take a node in some precision.
#pragma once

#include <optional>
#include <string>

#include "compiler/ir/assignment.h"
#include "runtime/core/error.h"

namespace knap::partition {

struct Offer {
  // Whose arithmetic the node would have. None if the target has no form of its own for it.
  std::optional<ir::Device> arithmetic;
  // Why the NPU cannot run it. With the NPU's arithmetic, the CPU can still run its twin.
  std::string why_not;
  // The evidence: what in it nobody has run on this chip. Empty if all of it has been.
  std::string unproven;
  float microseconds = 0;
  int64_t tasks = 0;
  bool needs_step = true;  // not if its neighbours do its work
  bool divides = false;    // whether any band of its rows can be computed by itself

  bool is_for_npu() const { return arithmetic == ir::Device::kNpu && why_not.empty(); }
};

template <class... Parts>
Offer refusal(const Parts&... sentence) {
  return {.why_not = join_text(sentence...)};
}

inline Offer npu_offer(float microseconds, int64_t tasks) {
  return {.arithmetic = ir::Device::kNpu, .microseconds = microseconds, .tasks = tasks};
}

}  // namespace knap::partition
