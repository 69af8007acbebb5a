#include "runtime/io/array.h"

namespace knap::io {
namespace {

Array cast(const Array& array, Type type) {
  Array result({type, array.type.shape});
  fb::OpUnion op;
  op.Set(fb::CastT{.to = type});
  const std::array in{array.view()};
  const std::array out{result.view()};
  ThreadPool pool(1);
  prepare_kernel(op, {in, out, kernels::kScalar})
      ->run({in, out, kernels::kScalar, pool, nullptr, 0});
  return result;
}

}  // namespace

std::vector<Array> arrays_for(const std::vector<std::unique_ptr<fb::PortT>>& ports) {
  std::vector<Array> arrays;
  arrays.reserve(ports.size());
  for (const auto& port : ports) arrays.emplace_back(port_type(*port));
  return arrays;
}

Array converted(Array array, Type type) {
  if (array.type.type == type) return array;
  Array result = cast(array, type);
  if (is_float(type) && is_float(array.type.type)) return result;
  const Array before = cast(array, Type::F64);
  const Array after = cast(result, Type::F64);
  require(std::equal(before.data.as<double>(), before.data.as<double>() + array.type.shape.count(),
                     after.data.as<double>()),
          "its ", array.type.type, " values do not all fit ", type, "; save it as ", type);
  return result;
}

void run(Executor& executor, const std::vector<Array>& inputs, const std::vector<Array>& outputs,
         Executor::Observer observer) {
  std::vector<knap_input> in(inputs.size());
  std::vector<knap_output> out(outputs.size());
  std::ranges::transform(inputs, in.begin(), [](const Array& a) {
    return knap_input{a.data.data(), a.data.bytes().size()};
  });
  std::ranges::transform(outputs, out.begin(), [](const Array& a) {
    return knap_output{a.data.data(), a.data.bytes().size()};
  });
  executor.run(in, out, observer);
}

}  // namespace knap::io
