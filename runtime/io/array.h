// A tensor with its own memory, as the commands and the calibration pass them around.
#pragma once

#include <vector>

#include "runtime/core/buffer.h"
#include "runtime/executor.h"

namespace knap::io {

struct Array {
  explicit Array(const TensorType& tensor_type) : type(tensor_type), data(tensor_type.bytes()) {}

  View view() const { return View::dense(type, data.data()); }

  TensorType type;
  Buffer data;
};

// One zeroed array for each port.
std::vector<Array> arrays_for(const std::vector<std::unique_ptr<fb::PortT>>& ports);

// The same numbers in another element type. Refuses if any would change, other than by rounding
// between floating-point types.
Array converted(Array array, Type type);

void run(Executor& executor, const std::vector<Array>& inputs, const std::vector<Array>& outputs,
         std::optional<Executor::Observer> observer = {});

}  // namespace knap::io
