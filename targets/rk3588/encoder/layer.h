// What the encoder is given, and how it says no.
#pragma once

#include <stdexcept>
#include <vector>

#include "runtime/core/error.h"
#include "runtime/core/tensor.h"

namespace knap::rk3588 {

// What one task can hold: a cube's side, and the atoms that it skips after each row.
inline constexpr int64_t kMaxSide = 8176;
inline constexpr int64_t kMaxNotch = 8191;

// The NPU cannot run a layer. The message is the reason that users see.
class Unsupported : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

template <class... Parts>
void need(bool holds, const Parts&... reason) {
  if (!holds) throw Unsupported(join_text(reason...));
}

inline void need_tasks(size_t count) {
  constexpr size_t kMaxTasks = 4095;
  need(count <= kMaxTasks, "it needs more than the ", kMaxTasks, " tasks of one NPU job");
}

struct Operand : View {
  bool in_arena = true;
  int64_t offset = 0;  // into the arena
};

inline Operand operand_of(const fb::TensorT& tensor, const std::byte* data) {
  return {View::dense({tensor.type, tensor.shape, tensor.lanes}, data),
          tensor.space == fb::Space::Arena, static_cast<int64_t>(tensor.offset)};
}

// One step of a planned program. Only constants have data.
struct Layer {
  const fb::OpUnion& op;
  std::vector<Operand> in;
  Operand out;
  bool proven_only = false;  // keep to forms that others have run on a board
};

}  // namespace knap::rk3588
