#include "targets/rockchip/schedule/recipe_tasks.h"

#include <bit>

#include "runtime/core/error.h"

namespace knap::rockchip {
namespace {

npu::RecipeAxis part_of(const Axis& axis, const Span& span) {
  return {span.in_count, span.out_count, axis.kernel, axis.stride, span.pad_before};
}

}  // namespace

void append_task(const npu::Cooked& task, std::initializer_list<Address> addresses,
                 fb::NpuCodeT& code) {
  for (uint64_t word : task.words) {
    const auto touch =
        std::ranges::find(task.touches, npu::offset_of(word), &npu::Touch::address_register);
    if (touch != task.touches.end()) {
      const Address& address = addresses.begin()[touch - task.touches.begin()];
      if (address.offset > INT32_MAX)
        fail(KNAP_ERROR_INTERNAL, "an NPU address does not fit 32 bits");
      code.relocations.emplace_back(code.words.size(), address.base, address.operand);
      word = npu::command_word(touch->address_register, static_cast<uint32_t>(address.offset));
    }
    code.words.push_back(word);
  }
  code.tasks.emplace_back(task.words.size(), task.blocks);
}

TileRecipe recipe_for(const npu::Chip& chip, const ConvPass& pass, const ConvTile& tile,
                      int64_t operand_bytes, const fb::NpuCodeT& code) {
  const ConvProblem& problem = pass.problem;
  const Stages& stages = pass.stages;
  npu::ConvRecipe recipe{.depthwise = problem.depthwise,
                         .y = part_of(problem.y, tile.y),
                         .x = part_of(problem.x, tile.x),
                         .channels = tile.in_channels,
                         .kernels = tile.kernels,
                         .in_pitch = problem.in_surface_atoms,
                         .out_pitch = pass.out_surface_atoms,
                         .pad_value = static_cast<int8_t>(pass.pad_bits),
                         .is_band = tile.y.in_count < problem.y.in,
                         .data_banks = tile.data_banks,
                         .shift = stages.scaling.value().shift,
                         .output = stages.output.value()};
  if (stages.relu)
    recipe.relu_limit = static_cast<int32_t>(stages.relu->limit_bits.value_or(INT32_MAX));
  if (stages.table) {
    recipe.table = {std::countr_zero(static_cast<unsigned>(stages.table->gain)),
                    stages.table->slope, code.lut.front(), code.lut.back()};
  }
  if (stages.combination)
    recipe.residual = {-stages.combination->zero, static_cast<int16_t>(stages.combination->gain)};
  const int64_t atom = chip.atom_bytes, surface = tile.first_kernel / atom;
  const int64_t read =
      (problem.depthwise ? surface * recipe.in_pitch : 0) + tile.y.in_first * problem.x.in;
  const int64_t written = surface * recipe.out_pitch + tile.y.out_first * problem.x.out;
  return {recipe,
          pass.input + atom * read,
          pass.weights + tile.first_kernel * problem.kernel_bytes,
          pass.operands + tile.first_kernel * operand_bytes,
          pass.output + atom * written,
          stages.combination ? stages.combination->tensor + atom * written : Address()};
}

void append_pool(const npu::Chip& chip, const PoolTask& pool,
                 npu::Cooked (*cook)(const npu::PoolRecipe&), fb::NpuCodeT& code) {
  const int64_t atom = chip.atom_bytes;
  const int64_t read = pool.first_surface * pool.in_pitch + pool.rows.in_first * pool.x.in;
  const int64_t written = pool.first_surface * pool.out_pitch + pool.rows.out_first * pool.x.out;
  append_task(cook({part_of(pool.y, pool.rows), part_of(pool.x, pool.columns), pool.surfaces * atom,
                    pool.x.in, pool.in_pitch, pool.out_pitch}),
              {{fb::NpuBase::Input, 0, atom * read}, {fb::NpuBase::Output, 0, atom * written}},
              code);
}

}  // namespace knap::rockchip
