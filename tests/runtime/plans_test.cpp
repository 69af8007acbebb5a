// Several plans in one file.
#include <gmock/gmock.h>

#include "compiler/partition/conversions.h"
#include "compiler/plan/assemble.h"
#include "tests/support/checks.h"
#include "tests/support/graphs.h"

namespace knap::test {
namespace {

// The same first layer for each side, and a second one of its own.
ir::Graph graph_for_side(int64_t side) {
  ir::Graph graph;
  Random shared(1), own(side);
  const ir::ValueId x = graph.add_input({"x"}, {Type::F32, {1, 16, side, side}});
  graph.add_output({"y", add_conv(graph, own, add_conv(graph, shared, x, 32, 3), 16)});
  return graph;
}

plan::Assembly plan_for_side(int64_t side) {
  ir::Graph graph = graph_for_side(side);
  partition::lay_out(graph);
  return plan::assemble(graph);
}

TEST(Plans, ShareTheirWeightsAndRunAsEachWouldAlone) {
  const auto model = Model::from_memory(
      plan::write_blob({plan_for_side(4), plan_for_side(7)}, kCpuTarget).bytes());
  constexpr size_t kFirstLayer = 4UL * (32 * 16 * 9 + 32), kSecondLayer = 4UL * (16 * 32 + 16);
  EXPECT_EQ(model->constants().size(), kFirstLayer + 2 * kSecondLayer);
  ASSERT_EQ(model->programs().size(), 2U);
  for (const auto& [index, side] : {std::pair<size_t, int64_t>{0, 4}, {1, 7}}) {
    std::vector<io::Array> inputs;
    inputs.push_back(array_of({1, 16, side, side}, Random(2).reals(16 * side * side)));
    Executor executor(program_of(model, index), 1);
    const std::vector<io::Array> outputs = io::arrays_for(executor.program().plan().outputs);
    io::run(executor, inputs, outputs);
    EXPECT_EQ(values_of<float>(outputs[0]), values_of<float>(run(graph_for_side(side), inputs)[0]));
  }
}

TEST(Plans, EachIsCheckedAtLoadAndOneIsNeeded) {
  plan::Assembly damaged = plan_for_side(7);
  damaged.plan.arena_bytes = 64;
  const Buffer blob = plan::write_blob({plan_for_side(4), damaged}, kCpuTarget);
  EXPECT_THAT([&] { Model::from_memory(blob.bytes()); }, fails_with("outside its memory"));
  EXPECT_THAT([] { const Model model(Container{}, nullptr); }, fails_with("no plan"));
}

}  // namespace
}  // namespace knap::test
