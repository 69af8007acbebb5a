// Tasks that work element by element.
#pragma once

#include "targets/rockchip/chip.h"

namespace knap::rockchip {

// Whether one task can take any band of its rows.
bool is_one_cube(const Chip& chip, const TensorType& tensor);

// What the stages hold, as far as it decides the tasks.
enum class Work { kCopy, kLookUp, kCombine };

// For a blocked tensor: all of it, unless it is one cube.
int64_t element_task_count(const Chip& chip, const TensorType& tensor, Work work);
// The channels that they read and write beyond its last block.
int64_t element_overhang(const Chip& chip, const TensorType& tensor, Work work);
bool is_carried_by_depthwise(const Chip& chip, const TensorType& tensor, Work work);
void add_element_tasks(const Chip& chip, const TensorType& tensor, Rows rows, Address input,
                       Address output, const Stages& stages, fb::NpuCodeT& code);

}  // namespace knap::rockchip
