#include "targets/rockchip/schedule/elements.h"

#include <utility>

#include "targets/rockchip/schedule/pointwise.h"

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

int64_t all_channels(const TensorType& tensor) {
  return tensor.stored_shape().count(0, 2) * tensor.lanes;
}

// With more, the zeros of an identity matrix would take longer than writing the results.
int64_t carried_at_once(const Chip& chip, const TensorType& tensor, Work work) {
  return is_carried_by_depthwise(chip, tensor, work) ? 2048 : 64;
}

Pointwise carrier_of(const Chip& chip, const TensorType& tensor, Work work, int64_t channels) {
  return {chip,
          tensor.shape,
          channels,
          channels,
          is_carried_by_depthwise(chip, tensor, work),
          work == Work::kCombine};
}

void add_carried_tasks(const Chip& chip, const TensorType& tensor, Address input, Address output,
                       Stages stages, fb::NpuCodeT& code) {
  const Work work = stages.combination ? Work::kCombine
                    : stages.table     ? Work::kLookUp
                                       : Work::kCopy;
  const Stages::Scaling scaling = stages.scaling.value_or(Stages::Scaling{});
  const int factor = scaling.factor.value_or(1);
  // Multipliers stay positive, as they have been run.
  const auto weight = static_cast<int8_t>(stages.table ? std::exchange(stages.table->gain, 1)
                                          : factor < 0 ? -1
                                                       : 1);
  if (!stages.output) stages.output = {16384, 14, 0};
  const int64_t step = carried_at_once(chip, tensor, work), channels = all_channels(tensor);
  std::optional<Pointwise> carrier;
  for (int64_t first = 0; first < channels; first += step) {
    if (!carrier || channels - first < step) {
      carrier.emplace(carrier_of(chip, tensor, work, std::min(step, channels - first)));
      carrier->store({weight}, weight * scaling.offset, static_cast<int16_t>(std::abs(factor)),
                     code);
    }
    Stages own = stages;
    if (own.combination) own.combination->tensor.offset += first * output.pitch;
    carrier->add_tasks(input + first * input.pitch, output + first * output.pitch, own, code);
  }
}

}  // namespace

bool is_carried_by_depthwise(const Chip& chip, const TensorType& tensor, Work work) {
  return chip.carrier == Carrier::kDepthwise &&
         (work == Work::kLookUp || chip.pitch_of(tensor.shape, true) == tensor.shape.count(2, 4));
}

int64_t element_overhang(const Chip& chip, const TensorType& tensor, Work work) {
  if (chip.carrier == Carrier::kDpuAlone) return 0;
  const int64_t last = all_channels(tensor) % carried_at_once(chip, tensor, work);
  return last == 0 ? 0 : carrier_of(chip, tensor, work, last).packed().kernels - last;
}

bool is_one_cube(const Chip& chip, const TensorType& tensor) {
  return tensor.shape[0] == 1 && std::ranges::max(tensor.shape) <= chip.max_side;
}

int64_t element_task_count(const Chip& chip, const TensorType& tensor, Work work) {
  if (chip.carrier == Carrier::kDpuAlone) return std::ssize(pieces_of(chip, tensor));
  const int64_t step = std::min(carried_at_once(chip, tensor, work), all_channels(tensor));
  return ceil_div(all_channels(tensor), step) * carrier_of(chip, tensor, work, step).task_count();
}

void add_element_tasks(const Chip& chip, const TensorType& tensor, Rows rows, Address input,
                       Address output, const Stages& stages, fb::NpuCodeT& code) {
  if (chip.carrier != Carrier::kDpuAlone)
    return add_carried_tasks(chip, tensor, input, output, stages, code);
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
