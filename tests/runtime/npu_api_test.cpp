// Choosing a device through the C API.
#include <gtest/gtest.h>

#include "knapper/knapper.hpp"
#include "tests/support/graphs.h"

namespace knap::test {
namespace {

TEST(NpuApi, ACpuModelRunsOnTheCpuAndRefusesTheNpu) {
  ir::Graph graph;
  const auto x = graph.add_input({"x"}, {Type::F32, {2}});
  graph.add_output({"y", ir::binary(graph, fb::BinaryKind::Mul, x, x)});
  const Buffer blob = blob_of(graph);
  const auto model = knapper::Model::from_memory(blob.data(), blob.size());
  const knapper::Instance automatic(model);
  EXPECT_EQ(automatic.device(), "cpu");
  EXPECT_TRUE(automatic.warnings().empty());

  knap_options options = KNAP_OPTIONS_INIT;
  knap_instance* instance = nullptr;
  options.device = KNAP_DEVICE_NPU;
  EXPECT_EQ(knap_instance_create(model.get(), &options, &instance), KNAP_ERROR_DEVICE);
  options.device = 3;
  EXPECT_EQ(knap_instance_create(model.get(), &options, &instance), KNAP_ERROR_ARGUMENT);
  // A caller from before these fields has no say in them.
  options.struct_size = offsetof(knap_options, device);
  EXPECT_EQ(knapper::Instance(model, options).device(), "cpu");
}

}  // namespace
}  // namespace knap::test
