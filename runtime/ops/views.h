#pragma once

#include <optional>

#include "runtime/core/tensor.h"
#include "runtime/core/thread_pool.h"

namespace knap {

// The same elements under another shape, if strides can express it.
std::optional<View> reshape_view(const View& in, const Shape& shape);

// The part of `whole` that one input of a concatenation fills, if it can be written in place.
std::optional<View> concat_part(const View& whole, int axis, int64_t start, int64_t size);

}  // namespace knap
