// Builds, lowers, assembles and runs small graphs.
#pragma once

#include <vector>

#include "compiler/ir/builder.h"
#include "runtime/io/array.h"
#include "runtime/kernels/dispatch.h"
#include "tests/support/random.h"

namespace knap::test {

struct RunOptions {
  const kernels::Kernels* kernels = &kernels::chosen();
  int threads = 1;
  bool alias = true;
};

// Each kernel variant that this CPU runs, on one thread and on three.
std::vector<RunOptions> every_variant();
std::string to_text(const RunOptions& options);

// A convolution of stride 1 without padding.
fb::ConvT plain_conv();
// In FP32, with random weights. An odd kernel keeps the height and width.
ir::ValueId add_conv(ir::Graph& graph, Random& random, ir::ValueId x, int64_t channels,
                     int64_t kernel = 1);

// These lower a copy for the cpu target, and verify it.
Buffer blob_of(ir::Graph graph, bool alias = true);
std::vector<fb::Op> steps_of(const ir::Graph& graph, bool alias = true);
std::vector<io::Array> run(const ir::Graph& graph, const std::vector<io::Array>& inputs,
                           const RunOptions& options = {});

template <class T>
io::Array array_of(const Shape& shape, const std::vector<T>& values) {
  require(shape.count() == std::ssize(values), values.size(), " values do not fill ", shape);
  io::Array array({ir::kTypeOf<T>, shape});
  std::copy(values.begin(), values.end(), array.data.as<T>());
  return array;
}

template <class T>
std::vector<T> values_of(const io::Array& array) {
  require(array.type.type == ir::kTypeOf<T>, "the array is ", array.type);
  return {array.data.as<T>(), array.data.as<T>() + array.type.shape.count()};
}

// The first output, for inputs that have one element type.
template <class Out, class In>
std::vector<Out> run_on(const ir::Graph& graph, const std::vector<std::vector<In>>& inputs,
                        const RunOptions& options = {}) {
  std::vector<io::Array> arrays;
  for (const std::vector<In>& values : inputs)
    arrays.push_back(array_of(graph[graph.inputs().at(arrays.size()).value].shape, values));
  return values_of<Out>(run(graph, arrays, options).at(0));
}

// The position in `shape` of the element that comes `index`th in row-major order.
Shape position_of(int64_t index, const Shape& shape);

}  // namespace knap::test
