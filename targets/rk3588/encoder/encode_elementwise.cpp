// Tasks for the DPU alone: sums, tables and copies.
#include "runtime/kernels/kernels.h"
#include "targets/rk3588/encoder/cost_model.h"
#include "targets/rk3588/encoder/dpu.h"
#include "targets/rk3588/encoder/encode.h"
#include "targets/rk3588/encoder/lut.h"

namespace knap::rk3588 {
namespace {

using namespace npu;

struct Piece {
  int64_t offset;  // bytes
  Cube cube;
};

// The order of elements does not matter, so a tensor past the limits is taken as one long surface.
std::vector<Piece> pieces_of(const Shape& stored) {
  const int64_t channels = stored.count(0, 2) * kLanes;
  if (std::max({channels, stored[2], stored[3]}) <= kMaxSide)
    return {{0, {stored[3], stored[2], channels, channels}}};
  std::vector<Piece> pieces;
  const int64_t atoms = stored.count(0, 4);
  for (int64_t done = 0; done < atoms;
       done += pieces.back().cube.width * pieces.back().cube.height) {
    const int64_t width = std::min(atoms - done, kMaxSide);
    pieces.push_back(
        {done * kAtomBytes, {width, std::min((atoms - done) / width, kMaxSide), kLanes, kLanes}});
  }
  return pieces;
}

Task copy_task(const Piece& piece, Address from, Address to) {
  Task task =
      pass_through(kDpuBlocks, piece.cube,
                   {to + piece.offset, piece.cube.width, piece.cube.width * piece.cube.height, 1});
  task.point(dpu_rdma::SRC_BASE_ADDR::SRC_BASE_ADDR, from + piece.offset);
  return task;
}

}  // namespace

void encode_add(const Layer& layer, fb::NpuCodeT& code) {
  const fb::NpuAddT& op = *layer.op.AsNpuAdd();
  for (const Piece& piece : pieces_of(layer.out.stored_shape())) {
    Task task = copy_task(piece, {fb::NpuBase::Input}, {fb::NpuBase::Output});
    enable_bs(task, true, 0);
    task.set_signed(dpu::BS_ALU_CFG::BS_ALU_OPERAND, -op.zero_a);
    task.set(dpu::BS_MUL_CFG::BS_MUL_OPERAND, kernels::kNpuSumGain);
    enable_sum(task, {fb::NpuBase::Input, 1, piece.offset}, piece.cube.width * piece.cube.height,
               op.zero_b, op.gain_b);
    convert_output(task, op.output);
    task.append_to(code);
  }
  code.microseconds += cost::elementwise(3 * layer.out.bytes());
}

void encode_lookup(const Layer& layer, fb::NpuCodeT& code) {
  // Each byte lands exactly on every second entry, which holds 128 times its result.
  for (const int count : lut_inputs()) {
    const int8_t result = layer.op.AsLookup()->bytes[std::clamp(count / 2, -128, 127) + 128];
    code.lut.push_back(static_cast<int16_t>(128 * result));
  }
  for (const Piece& piece : pieces_of(layer.out.stored_shape())) {
    Task task = copy_task(piece, {fb::NpuBase::Input}, {fb::NpuBase::Output});
    enable_lut(task, 64, 0);
    convert_output(task, {16384, 21, 0});
    task.append_to(code);
  }
  code.microseconds += cost::look_up(layer.out.bytes());
}

// Only the parts that their producers could not write in place.
void encode_concat(const Layer& layer, fb::NpuCodeT& code) {
  need(layer.in.size() <= UINT16_MAX, "it has too many parts");
  int64_t channel = 0;
  for (size_t index = 0; index < layer.in.size(); ++index) {
    const Operand& part = layer.in[index];
    need(channel % kLanes == 0, "the NPU joins channels only in whole blocks of 16");
    const int64_t start = channel / kLanes * layer.out.strides[1];
    channel += part.shape[1];
    if (part.bytes() == 0 || part.offset == layer.out.offset + start) continue;
    Shape one_image = part.stored_shape();
    one_image[0] = 1;
    for (int64_t image = 0; image < part.shape[0]; ++image) {
      for (const Piece& piece : pieces_of(one_image)) {
        copy_task(piece,
                  {fb::NpuBase::Input, static_cast<uint16_t>(index), image * one_image.count()},
                  {fb::NpuBase::Output, 0, image * layer.out.strides[0] + start})
            .append_to(code);
      }
    }
    code.microseconds += cost::elementwise(2 * part.bytes());
  }
  need(!code.tasks.empty(), "it has nothing to copy");
}

}  // namespace knap::rk3588
