// From the layers' tasks to the recipes of the chips that keep to those.
#pragma once

#include "runtime/npu/recipes.h"
#include "targets/rockchip/schedule/tasks.h"

namespace knap::rockchip {

// One address for each of its touches, in their order; further ones are ignored.
void append_task(const npu::Cooked& task, std::initializer_list<Address> addresses,
                 fb::NpuCodeT& code);

// A tile of whole rows. Its addresses, but for the operands' shift, are the pass's own.
struct TileRecipe {
  npu::ConvRecipe recipe;
  Address input, weights, operands, output, residual;
};
// `code` has the LUT, if the pass uses one.
TileRecipe recipe_for(const npu::Chip& chip, const ConvPass& pass, const ConvTile& tile,
                      int64_t operand_bytes, const fb::NpuCodeT& code);

void append_pool(const npu::Chip& chip, const PoolTask& pool,
                 npu::Cooked (*cook)(const npu::PoolRecipe&), fb::NpuCodeT& code);

}  // namespace knap::rockchip
