// Runs whose values do not fit the model's types, and the runs after them.
#include <gmock/gmock.h>

#include <cmath>

#include "compiler/plan/assemble.h"
#include "targets/rockchip/rockchip_target.h"
#include "tests/support/graphs.h"
#include "tools/pipeline.h"

namespace knap::test {
namespace {

TEST(BadValues, ANanIsAnInputErrorAndTheInstanceGoesOn) {
  ir::Graph graph;
  const ir::ValueId x = graph.add_input({"sound"}, {Type::F32, {2}});
  graph.add_output({"y", graph.add(fb::QuantizeT{.quant = {0.5F, 0}}, {x})});
  const Buffer blob = blob_of(graph);
  knap_model* model = nullptr;
  knap_instance* instance = nullptr;
  ASSERT_EQ(knap_model_load_memory(blob.data(), blob.size(), &model), KNAP_OK);
  ASSERT_EQ(knap_instance_create(model, nullptr, &instance), KNAP_OK);
  std::array<float, 2> in{1, NAN};
  std::array<int8_t, 2> out{};
  const knap_input input{in.data(), sizeof in};
  const knap_output output{out.data(), sizeof out};
  EXPECT_EQ(knap_run(instance, &input, 1, &output, 1), KNAP_ERROR_INPUT);
  EXPECT_THAT(knap_last_error(), testing::HasSubstr("input 'sound' holds a NaN at element 1"));
  in[1] = -2;
  EXPECT_EQ(knap_run(instance, &input, 1, &output, 1), KNAP_OK);
  EXPECT_THAT(out, testing::ElementsAre(2, -4));
  knap_instance_free(instance);
  knap_model_free(model);
}

TEST(BadValues, TheRunAfterAnOverflowIsInFp16Again) {
  ir::Graph graph;
  const ir::ValueId x = graph.add_input({"x"}, {Type::F32, {1, 1, 1, 1}});
  const ir::ValueId weights = ir::constant<float>(graph, {1, 1, 1, 1}, {2});
  graph.add_output({"y", graph.add(plain_conv(), {x, weights, ir::zero_bias(graph, 1)})});
  const rockchip::RockchipTarget target(targets::default_chip());
  tools::lower(graph, target, {""});
  Executor executor(plan::program_of(plan::assemble(graph)), 1);
  const auto doubled = [&](float value) {
    float result = 0;
    executor.run(std::array{knap_input{&value, sizeof value}},
                 std::array{knap_output{&result, sizeof result}});
    return result;
  };
  for (int round = 0; round < 2; ++round) {
    EXPECT_EQ(doubled(2049), 4096);  // rounded to FP16
    EXPECT_EQ(doubled(40001), 80002);
    EXPECT_EQ(doubled(1e-20F), 2e-20F);
  }
  EXPECT_EQ(executor.warnings().size(), 1);
}

}  // namespace
}  // namespace knap::test
