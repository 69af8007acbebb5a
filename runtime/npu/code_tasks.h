#pragma once

#include <span>

#include "runtime/core/function_ref.h"
#include "runtime/format/model_generated.h"

namespace knap::npu {

// There is a relocation or null for each word.
using TaskVisitor = FunctionRef<void(uint8_t blocks, std::span<const uint64_t> words,
                                     std::span<const fb::Relocation* const> relocations)>;

// Refuses code whose parts do not fit together. An error of the visitor's names the task.
void for_each_task(const fb::NpuCodeT& code, TaskVisitor visit);

}  // namespace knap::npu
