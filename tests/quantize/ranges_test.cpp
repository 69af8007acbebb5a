// From values to a histogram, and from that to a scale and a zero point.
#include "quantize/statistics/ranges.h"

#include "tests/support/checks.h"
#include "tests/support/graphs.h"
#include "tests/support/reference.h"

namespace knap::test {
namespace {

using quantize::Histogram;
using quantize::Range;

Histogram histogram_of(std::span<const float> values) {
  Histogram histogram;
  histogram.add(values);
  return histogram;
}

// Each value as its bin stands for it, in rising order.
std::vector<float> binned(const Histogram& histogram) {
  std::vector<float> values;
  for (const auto& [value, count] : histogram.bins())
    values.insert(values.end(), static_cast<size_t>(count), value);
  return values;
}

double squared_error(const std::vector<float>& values, Range range) {
  const fb::Quant quant = quantize::quant_for(range);
  const auto zero = static_cast<float>(quant.zero());
  double sum = 0;
  for (const float value : values) {
    const float steps = static_cast<float>(reference_byte(value / quant.scale() + zero)) - zero;
    sum += std::pow(steps * quant.scale() - value, 2);
  }
  return sum;
}

TEST(Histogram, KeepsEachValueToHalfAPercent) {
  Random random(1);
  std::vector<float> values(3, 0);
  for (const float power : random.reals(2000, -20, 20))
    values.push_back(random.one_in(2) ? std::exp2(power) : -std::exp2(power));
  const Histogram histogram = histogram_of(values);
  std::sort(values.begin(), values.end());
  EXPECT_EQ(histogram.lowest(), values.front());
  EXPECT_EQ(histogram.highest(), values.back());
  EXPECT_TRUE(histogram.all_finite());
  const std::vector<float> kept = binned(histogram);
  ASSERT_EQ(kept.size(), values.size());
  for (size_t i = 0; i < kept.size(); ++i)
    ASSERT_NEAR(kept[i], values[i], 0.005 * std::abs(values[i]));
}

TEST(Histogram, NoticesWhatIsNotFinite) {
  for (const float bad : {NAN, INFINITY, -INFINITY})
    EXPECT_FALSE(histogram_of(std::array{1.F, bad}).all_finite()) << bad;
  EXPECT_TRUE(histogram_of(std::array{3e38F, -3e38F, 1e-45F}).all_finite());
}

TEST(Ranges, BytesCoverTheRangeAndZero) {
  for (const Range range : {Range{-1, 3}, {2, 5}, {-7, -6}, {-3e38F, 3e38F}}) {
    const fb::Quant quant = quantize::quant_for(range);
    const double scale = quant.scale();
    EXPECT_NEAR((-128 - quant.zero()) * scale, std::min(range.low, 0.F), scale * 0.501);
    EXPECT_NEAR((127 - quant.zero()) * scale, std::max(range.high, 0.F), scale * 0.501);
  }
  EXPECT_GT(quantize::quant_for({0, 0}).scale(), 0);
}

TEST(Ranges, EvenlySpreadValuesKeepTheirRange) {
  const Range range = quantize::choose_range(histogram_of(Random(3).reals(20000, -2, 6)), {});
  EXPECT_NEAR(range.low, -2, 0.07);
  EXPECT_NEAR(range.high, 6, 0.07);
}

TEST(Ranges, ARareOutlierIsClippedWhereThatLowersTheError) {
  std::vector<float> values = Random(4).reals(1000000);
  values.push_back(20);
  const Range range =
      quantize::choose_range(histogram_of(values), {}, quantize::RangeMethod::kMse, 1);
  EXPECT_LT(squared_error(values, range), 0.6 * squared_error(values, {-1, 20}));
}

TEST(Ranges, NoStepsAreSpentOutsideTheUsefulRange) {
  const Range range = quantize::choose_range(histogram_of(Random(5).reals(5000, -50, 50)), {-3, 4});
  EXPECT_FLOAT_EQ(range.low, -3);
  EXPECT_FLOAT_EQ(range.high, 4);
}

TEST(Ranges, TheUsefulRangeServesEveryReader) {
  ir::Graph graph;
  const ir::ValueId x = graph.add_input({"x"}, {Type::F32, {4}});
  graph.add_output({"a", ir::unary(graph, x, fb::UnaryKind::Clip, 0, 6)});
  graph.add_output({"b", ir::unary(graph, x, fb::UnaryKind::Clip, -1, 1)});
  EXPECT_THAT(quantize::useful_range(graph, x), testing::FieldsAre(-1, 6));
  graph.add_output({"c", ir::unary(graph, x, fb::UnaryKind::Neg)});
  EXPECT_THAT(quantize::useful_range(graph, x), testing::FieldsAre(-INFINITY, INFINITY));
}

}  // namespace
}  // namespace knap::test
