// Tasks that work element by element.
#pragma once

#include "targets/rockchip/chip.h"

namespace knap::rockchip {

// Whether one task can take any band of its rows.
bool is_one_cube(const Chip& chip, const TensorType& tensor);

// For a blocked tensor: all of it, unless it is one cube.
int64_t element_task_count(const Chip& chip, const TensorType& tensor);
void add_element_tasks(const Chip& chip, const TensorType& tensor, Rows rows, Address input,
                       Address output, const Stages& stages, fb::NpuCodeT& code);

}  // namespace knap::rockchip
