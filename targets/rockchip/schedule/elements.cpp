#include "targets/rockchip/schedule/elements.h"

#include <utility>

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

bool is_one_cube(const Chip& chip, const TensorType& tensor) {
  return tensor.shape[0] == 1 && std::ranges::max(tensor.shape) <= chip.max_side;
}

int64_t element_task_count(const Chip& chip, const TensorType& tensor) {
  return std::ssize(pieces_of(chip, tensor));
}

void add_element_tasks(const Chip& chip, const TensorType& tensor, Rows rows, Address input,
                       Address output, const Stages& stages, fb::NpuCodeT& code) {
  const bool by_channel = stages.combination && stages.combination->by_channel;
  for (const auto& [first_atom, width, height, channels] : pieces_of(chip, tensor)) {
    const Rows band = rows.within(height);
    const int64_t skipped = (first_atom + band.first * width) * chip.npu.atom_bytes;
    ElementTask task{tensor.type,      width,  band.count(),  channels, input + skipped,
                     output + skipped, stages, width * height};
    if (stages.combination && !by_channel) task.stages.combination->tensor.offset += skipped;
    // Such tasks have run as one row.
    if (by_channel && task.width * task.height <= chip.max_side)
      task.width *= std::exchange(task.height, 1);
    chip.encode_elements(task, code);
  }
}

}  // namespace knap::rockchip
