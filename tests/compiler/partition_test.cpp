// What the partition decides, against a made-up NPU, and the conversions that follow from it.
#include "compiler/partition/partition.h"

#include <gmock/gmock.h>

#include "compiler/ir/verify.h"
#include "compiler/partition/conversions.h"
#include "tests/support/graphs.h"

namespace knap::test {
namespace {

using ir::Device;
using ir::ValueId;
using testing::ElementsAre;
using testing::HasSubstr;

// It runs 1x1 convolutions and products of two tensors in FP16.
class ToyNpu : public Target {
 public:
  explicit ToyNpu(float product_microseconds = 1)
      : Target({.has_npu = true, .has_fp16 = true, .costs = {.job = 5}}),
        product_microseconds_(product_microseconds) {}

  partition::Offer offer(const ir::Graph& graph, const ir::Node& node,
                         Type precision) const override {
    if (precision != Type::F16) return partition::refusal("only FP16");
    if (node.as<fb::BinaryT>() != nullptr) return partition::npu_offer(product_microseconds_, 1);
    if (node.as<fb::ConvT>() == nullptr) return partition::refusal("no such layer");
    return graph[node.inputs[1]].shape[2] == 1 ? partition::npu_offer(0.5F, 1)
                                               : partition::refusal("only 1x1");
  }

 private:
  float product_microseconds_;
};

auto is_placed(Device device, Type precision, int lanes, const std::string& reason = "") {
  using testing::Field;
  return testing::AllOf(
      Field(&ir::Assignment::device, device), Field(&ir::Assignment::precision, precision),
      Field(&ir::Assignment::lanes, lanes), Field(&ir::Assignment::cpu_reason, HasSubstr(reason)));
}

class Partition : public testing::Test {
 protected:
  ValueId conv(ValueId input, int64_t channels = 32, int64_t kernel = 1) {
    return add_conv(graph, random, input, channels, kernel);
  }
  ValueId squared(ValueId value) { return ir::binary(graph, fb::BinaryKind::Mul, value, value); }
  void decide(ValueId result, const Target& target = ToyNpu()) {
    graph.add_output({"y", result});
    halves = partition::partition(graph, target, {{""}});
  }
  const ir::Assignment& of(ValueId value) const { return graph.producer(value)->assignment; }
  std::vector<fb::Op> converted() {
    partition::insert_conversions(graph, halves);
    ir::verify(graph);
    std::vector<fb::Op> ops;
    for (const ir::NodeId id : graph.order()) ops.push_back(graph[id].op.type);
    return ops;
  }

  ir::Graph graph;
  Random random{1};
  ValueId x = graph.add_input({"x"}, {Type::F32, {1, 32, 8, 8}});
  partition::HalfScalings halves;
};

TEST_F(Partition, ConvertsOnlyWhereNeighboursDiffer) {
  const ValueId square = squared(conv(x));
  decide(conv(square));
  EXPECT_THAT(of(square), is_placed(Device::kNpu, Type::F16, 8));
  using enum fb::Op;
  EXPECT_THAT(converted(), ElementsAre(Relayout, Cast, Conv, Binary, Conv, Cast, Relayout));
}

TEST_F(Partition, LeavesToTheCpuWhatIsDearerThanTheCrossing) {
  const ValueId square = squared(conv(x));
  decide(square, ToyNpu(1000));
  EXPECT_THAT(of(square), is_placed(Device::kCpu, Type::F32, 8, "after the last layer"));
  using enum fb::Op;
  EXPECT_THAT(converted(), ElementsAre(Relayout, Cast, Conv, Cast, Binary, Relayout));
}

TEST_F(Partition, GivesTheReasonThatKeptALayerOutOfFp16) {
  const ValueId wide = conv(x, 32, 3);
  decide(wide);
  EXPECT_THAT(of(wide), is_placed(Device::kCpu, Type::F32, 16, "only 1x1"));
}

TEST_F(Partition, AShortTripStaysOnTheCpu) {
  const ValueId large = conv(conv(conv(x, 256), 256), 8);
  const ValueId small = conv(ir::unary(graph, large, fb::UnaryKind::Sin), 1);
  decide(small);
  EXPECT_EQ(of(large).device, Device::kNpu);
  EXPECT_THAT(of(small), is_placed(Device::kCpu, Type::F32, 16, "quicker on the CPU"));
}

TEST_F(Partition, Fp16NodesGiveTheFloatResultsAndSurviveAnOverflow) {
  graph.add_output({"y", conv(squared(conv(x)))});
  const ir::Graph original = graph;
  halves = partition::partition(graph, ToyNpu(), {{""}});
  converted();
  Executor executor(plan::program_of(plan::assemble(graph)), 1);
  for (const float size : {1.F, 1e3F}) {
    std::vector<io::Array> inputs;
    inputs.push_back(array_of({1, 32, 8, 8}, random.reals(2048, size / 2, size)));
    const std::vector<io::Array> outputs = io::arrays_for(executor.program().plan().outputs);
    io::run(executor, inputs, outputs);
    EXPECT_THAT(values_of<float>(outputs[0]),
                testing::Pointwise(testing::FloatNear(0.1F * size * size),
                                   values_of<float>(run(original, inputs)[0])));
    EXPECT_EQ(executor.warnings().size(), size == 1 ? 0U : 1U);
  }
}

}  // namespace
}  // namespace knap::test
