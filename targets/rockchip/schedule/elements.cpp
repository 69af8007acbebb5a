#include "targets/rockchip/schedule/elements.h"

namespace knap::rockchip {
namespace {

struct Piece {
  int64_t first_atom, width, height, channels;
};

// A tensor past the limits is taken as one long surface.
std::vector<Piece> pieces_of(const Chip& chip, const TensorType& tensor) {
  const Shape stored = tensor.stored_shape();
  const int64_t channels = stored.count(0, 2) * tensor.lanes;
  if (std::max({channels, stored[2], stored[3]}) <= chip.max_side)
    return {{0, stored[3], stored[2], channels}};
  std::vector<Piece> pieces;
  const int64_t atoms = stored.count(0, 4);
  for (int64_t done = 0; done < atoms; done += pieces.back().width * pieces.back().height) {
    const int64_t width = std::min(atoms - done, chip.max_side);
    pieces.push_back({done, width, std::min((atoms - done) / width, chip.max_side), tensor.lanes});
  }
  return pieces;
}

}  // namespace

int64_t element_task_count(const Chip& chip, const TensorType& tensor) {
  return std::ssize(pieces_of(chip, tensor));
}

void add_element_tasks(const Chip& chip, const TensorType& tensor, Address input, Address output,
                       const Stages& stages, fb::NpuCodeT& code) {
  for (const auto& [first_atom, width, height, channels] : pieces_of(chip, tensor)) {
    const int64_t skipped = first_atom * chip.npu.atom_bytes;
    ElementTask task{tensor.type,      width, height, channels, input + skipped,
                     output + skipped, stages};
    if (task.stages.combination) task.stages.combination->tensor.offset += skipped;
    chip.encode_elements(task, code);
  }
}

}  // namespace knap::rockchip
