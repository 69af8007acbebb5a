#include <gmock/gmock.h>

#include "compiler/plan/assemble.h"
#include "tests/support/graphs.h"

namespace knap::test {
namespace {

// Each branch looks up the same index, which fails a run if it is past the branch's table.
TEST(Branches, OnlyTheOneTakenRuns) {
  ir::Graph graph;
  const ir::ValueId outer = graph.add_input({"outer"}, {Type::Bool, {}});
  const ir::ValueId inner = graph.add_input({"inner"}, {Type::Bool, {}});
  const ir::ValueId index = graph.add_input({"index"}, {Type::I64, {1}});
  const auto pick = [&](const std::vector<float>& table) {
    return graph.add(fb::GatherT{},
                     {ir::constant<float>(graph, {std::ssize(table)}, table), index});
  };
  const ir::ValueId nested = ir::select(graph, inner, pick({10}), pick({20, 21}));
  graph.add_output({"y", ir::select(graph, outer, nested, pick({30, 31, 32}))});
  Executor executor(plan::program_of(plan::assemble(graph)), 1);
  const auto run = [&](bool a, bool b, int64_t at) {
    float result = 0;
    executor.run(std::array{knap_input{&a, 1}, knap_input{&b, 1}, knap_input{&at, sizeof at}},
                 std::array{knap_output{&result, sizeof result}});
    return result;
  };
  EXPECT_EQ(run(true, true, 0), 10);
  EXPECT_EQ(run(true, false, 1), 21);
  EXPECT_EQ(run(false, true, 2), 32);
  EXPECT_EQ(run(false, false, 2), 32);
  EXPECT_THROW(run(true, true, 1), Error);
  EXPECT_THROW(run(true, false, 2), Error);
}

}  // namespace
}  // namespace knap::test
