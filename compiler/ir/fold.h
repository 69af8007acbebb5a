// Constant folding, on the runtime's own kernels.
#pragma once

#include "compiler/ir/graph.h"

namespace knap::ir {

// Zeroed memory for a constant, and a pointer through which to fill it.
std::pair<Data, std::byte*> allocate(int64_t bytes);

// The outputs' data, if the inputs are constants and the result is worth storing.
std::optional<std::vector<Data>> fold(Graph& graph, const fb::OpUnion& op,
                                      const std::vector<ValueId>& inputs, const Types& outputs);

// A function applied to each of `values`.
std::vector<float> evaluate(const fb::Function& function, std::vector<float> values);

// function(x) * gain + offset: all that follows a convolution's sums.
struct Curve {
  fb::Function function;
  float gain = 1, offset = 0;

  static Curve of(const fb::ConvT& conv) {
    return {conv.activation, conv.result_gain, conv.result_offset};
  }
};

inline std::vector<float> evaluate(const Curve& curve, std::vector<float> values) {
  values = evaluate(curve.function, std::move(values));
  for (float& value : values) value = value * curve.gain + curve.offset;
  return values;
}

}  // namespace knap::ir
