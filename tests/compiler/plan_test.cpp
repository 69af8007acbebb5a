// The arena planner, and the views that make copies unnecessary.
#include "compiler/ir/dump.h"
#include "compiler/plan/arena.h"
#include "tests/support/checks.h"
#include "tests/support/graphs.h"

namespace knap::test {
namespace {

using fb::Op;
using ir::ValueId;
using testing::ElementsAre;

constexpr size_t kSteps = 30;

// Goes through the steps and lets each live buffer claim its cache lines. Gives the most in use.
int64_t check_no_overlap(const std::vector<plan::Lifetime>& buffers, const plan::Arena& arena) {
  int64_t peak = 0;
  for (size_t step = 0; step < kSteps; ++step) {
    std::set<int64_t> claimed;
    for (size_t i = 0; i < buffers.size(); ++i) {
      if (step < buffers[i].first || step > buffers[i].last) continue;
      const int64_t start = arena.offsets.at(i);
      const int64_t end = start + buffers[i].bytes;
      EXPECT_TRUE(start >= 0 && start % kAlignment == 0 && end <= arena.bytes) << "buffer " << i;
      for (int64_t line = start; line < end; line += kAlignment)
        EXPECT_TRUE(claimed.insert(line).second) << "buffer " << i << " in step " << step;
    }
    peak = std::max(peak, std::ssize(claimed) * kAlignment);
  }
  return peak;
}

TEST(Arena, LiveBuffersNeverOverlapAndLittleIsWasted) {
  for (int seed = 0; seed < 100; ++seed) {
    SCOPED_TRACE(join_text("seed ", seed));
    Random random(seed);
    std::vector<plan::Lifetime> buffers(seed % 50);
    for (plan::Lifetime& buffer : buffers) {
      buffer.bytes = random.one_in(10) ? 0 : random.integer(1, 2000);
      buffer.first = random.integer(0, kSteps - 1);
      buffer.last = std::min<size_t>(buffer.first + random.integer(0, 8), kSteps - 1);
    }
    const plan::Arena arena = plan::plan_arena(buffers);
    const int64_t peak = check_no_overlap(buffers, arena);
    EXPECT_EQ(arena.peak_live_bytes, peak);
    EXPECT_LE(arena.bytes, peak * 3 / 2);
  }
}

TEST(Arena, AChainNeedsTwoBuffers) {
  std::vector<plan::Lifetime> buffers;
  for (size_t step = 0; step < 10; ++step) buffers.push_back({640, step, step + 1});
  EXPECT_EQ(plan::plan_arena(buffers).bytes, 1280);
}

void expect_same_without_aliasing(const ir::Graph& graph, Random& random) {
  const Shape& shape = graph[graph.inputs()[0].value].shape;
  const std::vector<float> x = random.reals(shape.count());
  std::vector<io::Array> inputs;
  inputs.push_back(array_of(shape, x));
  const auto copied = run(graph, inputs, {.alias = false});
  const auto aliased = run(graph, inputs, {.threads = 2, .alias = true});
  EXPECT_TRUE(all_close(values_of<float>(inputs[0]), x)) << "the input was written to";
  for (size_t i = 0; i < copied.size(); ++i) {
    EXPECT_TRUE(all_close(values_of<float>(aliased[i]), values_of<float>(copied[i])))
        << "output " << i << " of\n"
        << ir::dump(graph);
  }
}

ir::Graph joined_convolutions(Random& random, int64_t first_channels) {
  ir::Graph graph;
  const ValueId x = graph.add_input({"x"}, {Type::F32, {1, 3, 5, 7}});
  const ValueId joined = ir::concat(
      graph, {add_conv(graph, random, x, first_channels), add_conv(graph, random, x, 21)}, 1);
  graph.add_output({"y", ir::reshape(graph, add_conv(graph, random, joined, 4), {4, 35})});
  return graph;
}

TEST(Aliasing, BlockedConcatAndReshapeLeaveNoStep) {
  Random random(1);
  const ir::Graph graph = joined_convolutions(random, 32);
  EXPECT_THAT(steps_of(graph),
              ElementsAre(Op::Relayout, Op::Conv, Op::Conv, Op::Conv, Op::Relayout));
  EXPECT_THAT(steps_of(graph, false), testing::IsSupersetOf({Op::Concat, Op::Reshape}));
  expect_same_without_aliasing(graph, random);
}

TEST(Aliasing, AConcatInsideABlockCopies) {
  Random random(2);
  const ir::Graph graph = joined_convolutions(random, 20);
  EXPECT_THAT(steps_of(graph), testing::Contains(Op::Concat));
  expect_same_without_aliasing(graph, random);
}

ValueId random_slice(ir::Graph& graph, Random& random, ValueId x) {
  Shape shape = graph[x].shape;
  Shape starts = Shape::filled(shape.rank(), 0);
  Shape steps = Shape::filled(shape.rank(), 1);
  const int64_t axis = random.integer(0, shape.rank() - 1);
  starts[axis] = random.integer(0, shape[axis] - 1);
  if (random.one_in(2)) starts[axis] = starts[axis] / kLanes * kLanes;
  steps[axis] = random.pick<int64_t>({1, 1, 1, 2, -1});
  const int64_t room = steps[axis] < 0 ? starts[axis] : shape[axis] - 1 - starts[axis];
  shape[axis] = random.integer(0, room / std::abs(steps[axis])) + 1;
  return ir::slice(graph, x, starts, steps, shape);
}

ValueId random_node(ir::Graph& graph, Random& random, const std::vector<ValueId>& values) {
  const ValueId x = random.one_in(2) ? values.back() : random.pick(values);
  const Shape shape = graph[x].shape;
  std::vector<ValueId> alike = values;
  std::erase_if(alike, [&](ValueId value) { return graph[value].shape != shape; });
  const ValueId other = random.pick(alike);
  const auto axis = static_cast<int>(random.integer(0, 3));
  switch (random.integer(0, shape.count() > 2000 ? 4 : 8)) {
    case 0:
      return ir::reshape(graph, x, random.factors(shape.count(), 4));
    case 1:
      return ir::transpose(graph, x, random.axis_order(4));
    case 2:
      return random_slice(graph, random, x);
    case 3:
      return ir::unary(graph, x, fb::UnaryKind::Affine, 0.5F, random.real(-1, 1));
    case 4:
      return ir::binary(graph, fb::BinaryKind::Sub, x, other);
    case 5:
      return add_conv(graph, random, x, random.pick<int64_t>({5, 16, 32}));
    case 6: {
      Shape grown = shape;
      if (grown[axis] == 1) grown[axis] = 3;
      return ir::expand(graph, x, grown);
    }
    default:
      return ir::concat(graph, {x, other}, random.one_in(2) ? 1 : axis);
  }
}

TEST(Aliasing, RandomGraphsKeepTheirOutputs) {
  int64_t steps_saved = 0;
  for (int seed = 0; seed < 1500 && !HasFailure(); ++seed) {
    SCOPED_TRACE(join_text("seed ", seed));
    Random random(seed);
    ir::Graph graph;
    std::vector values = {graph.add_input({"x"}, {Type::F32, {1 + seed % 2, 4, 3, 2}})};
    for (int i = 0; i < 2 + seed % 13; ++i) values.push_back(random_node(graph, random, values));
    graph.add_output({"last", values.back()});
    for (int i = 0; i < seed % 3; ++i) graph.add_output({join_text("y", i), random.pick(values)});
    expect_same_without_aliasing(graph, random);
    steps_saved += std::ssize(steps_of(graph, false)) - std::ssize(steps_of(graph));
  }
  EXPECT_GT(steps_saved, 1000);
}

}  // namespace
}  // namespace knap::test
