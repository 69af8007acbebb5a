// What a layer's tasks ask of the chip. A hang is blamed on that, not on the one layer.
#pragma once

#include <cstdint>
#include <string>

#include "runtime/program.h"

namespace knap::npu {

// A bit for each feature, the better proven ones lower. So in rising order a kind comes after
// every kind that it includes.
using TaskKind = uint32_t;

// Of a step that has NPU code.
TaskKind kind_of(const Program& program, size_t step);

constexpr bool includes(TaskKind kind, TaskKind features) { return (kind & features) == features; }

// "convolution, activation table"
std::string describe_kind(TaskKind kind);

}  // namespace knap::npu
