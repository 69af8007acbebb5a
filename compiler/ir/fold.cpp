#include "compiler/ir/fold.h"

#include "runtime/core/buffer.h"
#include "runtime/ops/unary.h"

namespace knap::ir {
namespace {

// A result that outgrows its inputs by more than this is computed on the device instead.
constexpr int64_t kMaxGrowthBytes = int64_t{16} << 20;

}  // namespace

std::pair<Data, std::byte*> allocate(int64_t bytes) {
  const auto buffer = std::make_shared<const Buffer>(bytes);
  return {Data(buffer, buffer->data()), buffer->data()};
}

std::optional<std::vector<Data>> fold(const Graph& graph, const fb::OpUnion& op,
                                      const std::vector<ValueId>& inputs, const Types& outputs) {
  const OpDef& def = op_def(op);
  std::vector<View> in;
  int64_t growth = 0;
  for (const ValueId id : inputs) {
    if (!graph[id].is_constant()) return std::nullopt;
    in.push_back(View::dense(graph[id], graph[id].data.get()));
    growth -= 4 * graph[id].bytes();  // room for weights to widen
  }
  for (const TensorType& type : outputs) growth += type.bytes();
  if (growth > kMaxGrowthBytes || def.allows(kBlockedOnly)) return std::nullopt;
  if (op.type == fb::Op::Reshape) return {{graph[inputs[0]].data}};

  std::vector<Data> results;
  std::vector<View> out;
  for (const TensorType& type : outputs) {
    results.push_back(allocate(type.bytes()).first);
    out.push_back(View::dense(type, results.back().get()));
  }
  if (std::ranges::all_of(out, [](const View& view) { return view.shape.count() == 0; }))
    return results;
  // The scalar kernels, so that the result does not depend on the compiling machine.
  const auto kernel = prepare_kernel(op, {in, out, kernels::kScalar});
  const Buffer scratch(kernel->scratch_bytes());
  ThreadPool pool(1);
  kernel->run({in, out, kernels::kScalar, pool, scratch.data(), 0});
  return results;
}

std::vector<float> evaluate(const fb::Function& function, std::vector<float> values) {
  apply_function(function, kernels::kScalar, values.data(), values.data(), std::ssize(values));
  return values;
}

}  // namespace knap::ir
