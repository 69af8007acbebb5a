// Every convolution tile against the naive definition.
#include "tests/support/checks.h"
#include "tests/support/graphs.h"
#include "tests/support/reference.h"

namespace knap::test {
namespace {

enum class Kind : uint8_t {
  kPointwise,
  kDense,
  kGrouped,
  kDepthwise,
  kDepthwiseRows,
  kLarge,
  kThreeByThree
};

struct Problem {
  fb::ConvT op = plain_conv();
  Shape x, w, out;
};

Problem random_problem(Random& random, Kind kind, int seed) {
  Problem problem;
  fb::ConvT& op = problem.op;
  op.residual = static_cast<fb::Residual>(seed % 3);
  int64_t in = random.pick<int64_t>({1, 3, 4, 15, 16, 17, 35});
  int64_t out = random.pick<int64_t>({1, 7, 16, 32, 33, 49, 64, 83});
  if (kind == Kind::kGrouped) {
    op.groups = random.integer(2, 5);
    in = op.groups * random.pick<int64_t>({1, 3, 8, 16, 19});
    out = op.groups * random.pick<int64_t>({2, 5, 16, 21});
  }
  if (kind == Kind::kDepthwise) op.groups = in = out = random.pick<int64_t>({2, 15, 16, 17, 50});
  if (kind == Kind::kDepthwiseRows) {  // what has loops of its own
    if (seed % 7 != 0) op.residual = fb::Residual::None;
    op.groups = random.pick<int64_t>({2, 16, 35});
    op.strides = {random.integer(1, 3), random.integer(1, 2)};
    op.pads = random.integers<int64_t>(4, 0, 3);
    problem.x = {random.integer(1, 2), op.groups, random.integer(3, 20), random.integer(3, 40)};
    problem.w = {op.groups, 1, 3, 3};
    problem.out = reference_conv_shape(op, problem.x, problem.w);
    return problem;
  }
  if (kind == Kind::kThreeByThree) {  // in FP32, what Winograd's method takes
    problem.x = {random.integer(1, 2), random.pick<int64_t>({16, 19, 33}), random.integer(16, 29),
                 random.integer(16, 29)};
    problem.w = {random.pick<int64_t>({16, 20, 49}), problem.x[1], 3, 3};
    op.pads = random.integers<int64_t>(4, 0, 2);
    problem.out = reference_conv_shape(op, problem.x, problem.w);
    return problem;
  }
  problem.x = {random.integer(1, 2), in};
  problem.w = {out, in / op.groups};
  for (int axis = 0; axis < 2; ++axis) {
    int64_t kernel = 1;
    if (kind != Kind::kPointwise) {
      kernel = random.integer(1, kind == Kind::kDepthwise ? 7 : 3);
      op.strides[axis] = random.pick<int64_t>({1, 1, 2, 3});
      op.dilations[axis] = random.pick<int64_t>({1, 1, 2, 3});
      op.pads[axis] = random.integer(0, 3);
      op.pads[axis + 2] = random.integer(0, 3);
    }
    const int64_t least = (kernel - 1) * op.dilations[axis] + 1 - op.pads[axis] - op.pads[axis + 2];
    // A large input is cut into several bands.
    const int64_t more = kind == Kind::kLarge ? random.integer(25, 45) : random.integer(0, 10);
    problem.x.push_back(std::max<int64_t>(least, 1) + more);
    problem.w.push_back(kernel);
  }
  problem.out = reference_conv_shape(op, problem.x, problem.w);
  return problem;
}

template <class T, class Bias>
ir::Graph graph_of(const Problem& problem, const std::vector<T>& w, const std::vector<Bias>& bias) {
  ir::Graph graph;
  std::vector inputs = {graph.add_input({"x"}, {ir::kTypeOf<T>, problem.x}),
                        ir::constant(graph, problem.w, w), ir::constant(graph, bias)};
  const ir::ValueId residual = graph.add_input({"residual"}, {ir::kTypeOf<T>, problem.out});
  if (problem.op.residual != fb::Residual::None) inputs.push_back(residual);
  graph.add_output({"y", graph.add(problem.op, inputs)});
  return graph;
}

// Scales that spread the sums over the range and a little past it. Powers of two make many ties.
fb::RequantT random_requant(Random& random, const Shape& w, bool table) {
  fb::RequantT requant;
  const float typical = (table ? 0.06F : 0.015F) / std::sqrt(static_cast<float>(w.count(1, 4)));
  for (const float factor : random.reals(w[0], 0.3F, 1.5F)) {
    const float scale = typical * factor;
    requant.scales.push_back(random.one_in(3) ? std::exp2(std::round(std::log2(scale))) : scale);
  }
  if (table) requant.table = random.bytes(random.pick<int64_t>({256, 700, kernels::kTableSize}));
  const int64_t low = table ? 0 : -128;
  const int64_t high = table ? std::ssize(requant.table) - 1 : 127;
  requant.low = static_cast<int32_t>(low + random.pick<int64_t>({0, 0, 50}));
  requant.high = static_cast<int32_t>(high - random.pick<int64_t>({0, 0, 30}));
  requant.zero = static_cast<int32_t>(random.integer(low, high));
  requant.gain = random.one_in(3) ? 0.5F : random.real(0.3F, 1.2F);
  requant.residual_gain = random.one_in(3) ? 0.5F : random.real(0.3F, 1.2F);
  requant.residual_offset = random.one_in(2) ? 3 : random.real(-30, 30);
  return requant;
}

// Requant in model.fbs, line by line.
int8_t requantized(const fb::ConvT& op, double sum, int64_t channel, int8_t residual) {
  const fb::RequantT& requant = *op.requant;
  const float r = static_cast<float>(residual) * requant.residual_gain + requant.residual_offset;
  float y = static_cast<float>(sum) * requant.scales[channel];
  if (op.residual == fb::Residual::BeforeActivation) y += r;
  int64_t q = std::clamp<int64_t>(std::llrint(y) + requant.zero, requant.low, requant.high);
  if (!requant.table.empty()) q = requant.table[q];
  if (op.residual != fb::Residual::AfterActivation) return static_cast<int8_t>(q);
  return reference_byte(static_cast<float>(q) * requant.gain + r);
}

void check_int8(const Problem& problem, const std::vector<int8_t>& x, const std::vector<int8_t>& w,
                Random& random) {
  const auto bias = random.integers<int32_t>(problem.w[0], -5000, 5000);
  const std::vector<int8_t> residual = random.bytes(problem.out.count());
  const auto sums = reference_conv_sums(problem.op, problem.x, x.data(), problem.w, w.data());
  std::vector<int8_t> expected(sums.size());
  for (int64_t i = 0; i < std::ssize(sums); ++i) {
    const int64_t channel = i / problem.out.count(2, 4) % problem.out[1];
    expected[i] = requantized(problem.op, sums[i] + bias[channel], channel, residual[i]);
  }
  const ir::Graph graph = graph_of(problem, w, bias);
  for (const RunOptions& options : every_variant()) {
    EXPECT_TRUE(all_close(run_on<int8_t, int8_t>(graph, {x, residual}, options), expected))
        << to_text(options) << ", input " << to_text(problem.x) << ", weights "
        << to_text(problem.w);
  }
}

class Convolution : public testing::TestWithParam<Kind> {
 protected:
  static int seeds() { return GetParam() >= Kind::kLarge ? 6 : 48; }
};

TEST_P(Convolution, Int8MatchesBitForBit) {
  for (int seed = 0; seed < seeds(); ++seed) {
    SCOPED_TRACE(join_text("seed ", seed));
    Random random(seed);
    Problem problem = random_problem(random, GetParam(), seed);
    problem.op.pad_value = random.bytes(1)[0];
    problem.op.requant =
        std::make_unique<fb::RequantT>(random_requant(random, problem.w, seed % 2 == 0));
    const std::vector<int8_t> x = random.bytes(problem.x.count());
    check_int8(problem, x, random.bytes(problem.w.count()), random);
  }
}

// Pairs of such products overflow 16 bits, which some multiply-add instructions saturate.
TEST_P(Convolution, Int8IsExactAtTheExtremes) {
  for (int seed = 0; seed < std::min(seeds(), 24); ++seed) {
    SCOPED_TRACE(join_text("seed ", seed));
    Random random(seed);
    Problem problem = random_problem(random, GetParam(), seed);
    const int8_t x = seed % 2 == 0 ? -128 : 127;
    const int8_t w = seed / 2 % 2 == 0 ? -128 : 127;
    problem.op.pad_value = static_cast<int8_t>(~x);
    fb::RequantT requant = random_requant(random, problem.w, random.one_in(2));
    // Some channels stay in range, and the others overshoot any integer type.
    for (float& scale : requant.scales) {
      const float fitting = random.real(1e-3F, 7e-3F) / static_cast<float>(problem.w.count(1, 4));
      scale = random.one_in(4) ? 1e6F : fitting;
    }
    problem.op.requant = std::make_unique<fb::RequantT>(requant);
    check_int8(problem, std::vector(problem.x.count(), x), std::vector(problem.w.count(), w),
               random);
  }
}

TEST_P(Convolution, Fp32MatchesToTolerance) {
  const std::vector<fb::Function> activations = {{fb::UnaryKind::Identity, 0, 0},
                                                 {fb::UnaryKind::Silu, 0, 0},
                                                 {fb::UnaryKind::Clip, 0, 6},
                                                 {fb::UnaryKind::LeakyRelu, 0.1F, 0},
                                                 {fb::UnaryKind::HardSwish, 0, 0}};
  for (int seed = 0; seed < seeds(); ++seed) {
    Random random(seed);
    Problem problem = random_problem(random, GetParam(), seed);
    fb::ConvT& op = problem.op;
    op.activation = activations[seed % activations.size()];
    const std::vector<float> x = random.reals(problem.x.count());
    const std::vector<float> w = random.reals(problem.w.count());
    const std::vector<float> bias = random.reals(problem.w[0]);
    const std::vector<float> residual = random.reals(problem.out.count());
    const auto sums = reference_conv_sums(op, problem.x, x.data(), problem.w, w.data());
    std::vector<float> expected(sums.size());
    for (int64_t i = 0; i < std::ssize(sums); ++i) {
      const double before = op.residual == fb::Residual::BeforeActivation ? residual[i] : 0;
      const double after = op.residual == fb::Residual::AfterActivation ? residual[i] : 0;
      const double sum = sums[i] + bias[i / problem.out.count(2, 4) % problem.out[1]];
      expected[i] = static_cast<float>(reference_function(op.activation, sum + before) + after);
    }
    const ir::Graph graph = graph_of(problem, w, bias);
    const double tolerance = GetParam() == Kind::kThreeByThree ? 1e-4 : 3e-5;
    for (const RunOptions& options : every_variant()) {
      EXPECT_TRUE(
          all_close(run_on<float, float>(graph, {x, residual}, options), expected, tolerance))
          << "seed " << seed << ", " << to_text(options);
    }
  }
}

std::string kind_name(const testing::TestParamInfo<Kind>& kind) {
  return std::array{"Pointwise",     "Dense", "Grouped",     "Depthwise",
                    "DepthwiseRows", "Large", "ThreeByThree"}[kind.index];
}

INSTANTIATE_TEST_SUITE_P(Kinds, Convolution,
                         testing::Values(Kind::kPointwise, Kind::kDense, Kind::kGrouped,
                                         Kind::kDepthwise, Kind::kLarge, Kind::kThreeByThree,
                                         Kind::kDepthwiseRows),
                         kind_name);

}  // namespace
}  // namespace knap::test
