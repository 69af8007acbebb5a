// Tasks that work element by element.
#pragma once

#include "targets/rockchip/chip.h"

namespace knap::rockchip {

// For all of a blocked tensor. The order of its elements does not matter to them.
int64_t element_task_count(const Chip& chip, const TensorType& tensor);
void add_element_tasks(const Chip& chip, const TensorType& tensor, Address input, Address output,
                       const Stages& stages, fb::NpuCodeT& code);

}  // namespace knap::rockchip
