#include "runtime/io/array.h"

#include <cmath>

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

bool keeps_values(const Array& source, const Array& result) {
  const Type from = source.type.type;
  const bool rounds = is_float(from) && is_float(result.type.type);
  if (rounds && element_bytes(result.type.type) > element_bytes(from)) return true;
  // A double does not tell all of these apart.
  if ((from == Type::I64 || from == Type::U64) &&
      !std::ranges::equal(cast(result, from).data.bytes(), source.data.bytes()))
    return false;
  const Array before = cast(source, Type::F64);
  const Array after = cast(result, Type::F64);
  return std::equal(before.data.as<double>(), before.data.as<double>() + source.type.shape.count(),
                    after.data.as<double>(), [&](double a, double b) {
                      return rounds ? std::isinf(a) == std::isinf(b) : a == b;
                    });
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
  require(keeps_values(array, result), "its ", array.type.type, " values do not all fit ", type,
          "; save it as ", type);
  return result;
}

void run(Executor& executor, const std::vector<Array>& inputs, const std::vector<Array>& outputs,
         std::optional<Executor::Observer> observer) {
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
