#include "compiler/ir/fold.h"

#include "compiler/ir/costs.h"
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

std::optional<std::vector<Data>> fold(Graph& graph, const fb::OpUnion& op,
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
  // RoiAlign's time depends on its boxes, so it has no price.
  if (growth > kMaxGrowthBytes || def.allows(kBlockedOnly) || def.allows(kNeverFolded) ||
      op.type == fb::Op::RoiAlign)
    return std::nullopt;
  if (op.type == fb::Op::Reshape) return {{graph[inputs[0]].data}};

  std::vector<Data> results;
  std::vector<View> out;
  for (const TensorType& type : outputs) {
    graph.budget.spend_bytes(type.bytes());
    results.push_back(allocate(type.bytes()).first);
    out.push_back(View::dense(type, results.back().get()));
  }
  if (std::ranges::all_of(out, [](const View& view) { return view.shape.count() == 0; }))
    return results;
  graph.budget.spend_steps(steps_to_run(op, types_of(graph, inputs), outputs));
  // The scalar kernels, so that the result does not depend on the compiling machine.
  const auto kernel = prepare_kernel(op, {in, out, kernels::kScalar});
  graph.budget.spend_steps(kernel->scratch_bytes() / 2);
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
