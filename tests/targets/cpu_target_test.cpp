// The integer arithmetic that the cpu target gives a convolution, against real numbers.
#include "tests/support/checks.h"
#include "tests/support/graphs.h"
#include "tests/support/reference.h"

namespace knap::test {
namespace {

using fb::UnaryKind;

constexpr float kUnit = 1.5e-4F;  // the real value of one count of a sum

void check_layer(const fb::Function& activation, bool residual) {
  Random random(1);
  const Shape shape{1, 20, 9, 9};
  const Shape w_shape{20, 20, 1, 1};
  const fb::Quant own(0.04F, -60);
  const fb::Quant other(0.02F, 9);
  const fb::Quant to = residual ? fb::Quant(0.06F, -30) : own;
  const std::vector<int8_t> x = random.bytes(shape.count());
  const std::vector<int8_t> w = random.bytes(w_shape.count());
  fb::ConvT op = plain_conv();
  op.activation = activation;

  ir::Graph graph;
  const auto input = graph.add_input({"x"}, {Type::I8, shape});
  const auto weights = ir::constant(graph, w_shape, w);
  graph.set_sum_units(weights, std::vector<float>(20, kUnit));
  auto y = graph.add(op, {input, weights, ir::constant(graph, std::vector<int32_t>(20))});
  graph.set_quant(y, ir::Quant::from(own));
  if (residual) y = graph.add(fb::QuantizedBinaryT{.a = own, .b = other, .to = to}, {y, input});
  graph.add_output({"y", y});
  EXPECT_THAT(steps_of(graph),
              testing::ElementsAre(fb::Op::Relayout, fb::Op::Conv, fb::Op::Relayout));

  const std::vector<int8_t> actual = run_on<int8_t, int8_t>(graph, {x});
  const auto sums = reference_conv_sums(op, shape, x.data(), w_shape, w.data());
  // Half a step for each rounding to bytes, and a little for the table's input.
  const double tolerance = residual ? 1 : 0.7;
  for (size_t i = 0; i < sums.size(); ++i) {
    double real = reference_function(activation, sums[i] * kUnit);
    if (activation.kind() != UnaryKind::Identity)
      real = std::min<double>(real, own.scale() * static_cast<float>(127 - own.zero()));
    if (residual) real += other.scale() * static_cast<float>(x[i] - other.zero());
    const double expected = std::clamp(real / to.scale() + to.zero(), -128., 127.);
    ASSERT_NEAR(actual[i], expected, tolerance) << "value " << i;
  }
}

TEST(CpuTarget, FusedInt8LayersAreWithinRoundingOfTheRealResult) {
  for (const fb::Function& activation : {fb::Function(UnaryKind::Identity, 0, 0),
                                         {UnaryKind::Clip, 0, 6},
                                         {UnaryKind::Silu, 0, 0},
                                         {UnaryKind::HardSwish, 0, 0},
                                         {UnaryKind::Sigmoid, 0, 0}}) {
    for (const bool residual : {false, true}) {
      SCOPED_TRACE(join_text(fb::EnumNameUnaryKind(activation.kind()), residual ? " + x" : ""));
      check_layer(activation, residual);
    }
  }
}

}  // namespace
}  // namespace knap::test
