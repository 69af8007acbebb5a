// Elementwise arithmetic: activations, quantisation, tables and half precision.
#include "runtime/core/half.h"
#include "runtime/ops/unary.h"
#include "tests/support/checks.h"
#include "tests/support/graphs.h"
#include "tests/support/reference.h"

namespace knap::test {
namespace {

using fb::UnaryKind;

// Around each vector width, so that every tail is taken.
constexpr std::array kCounts = {0, 1, 7, 8, 15, 16, 17, 63, 64, 65, 1000};
constexpr int8_t kUntouched = 99;

TEST(Activations, MatchTheMathLibrary) {
  std::vector<float> x = {-1e4F, -200, -88, -1e-20F, 1e-20F, 88, 200, 1e4F};
  for (int i = -3000; i <= 3000; ++i) x.push_back(static_cast<float>(i) / 150);
  for (const UnaryKind kind : fb::EnumValuesUnaryKind()) {
    const fb::Function function(kind, 0.25F, 0.625F);
    if (!as_activation(function)) continue;
    std::vector<float> expected;
    for (const float value : x)
      expected.push_back(static_cast<float>(reference_function(function, value)));
    for (const kernels::Kernels* variant : kernels::supported()) {
      std::vector<float> y = x;
      variant->activate(as_activation(function).value(), y.data(), y.data(), std::ssize(y));
      EXPECT_TRUE(all_close(y, expected, 2e-6))
          << variant->name << " " << fb::EnumNameUnaryKind(kind);
    }
  }
}

TEST(Activations, StopAtTheCount) {
  for (const kernels::Kernels* variant : kernels::supported()) {
    for (const int count : kCounts) {
      const std::vector<float> x(count, 3);
      std::vector<float> y(count + 64, kUntouched);
      std::vector<float> expected = y;
      std::fill_n(expected.begin(), count, 9);
      variant->activate({kernels::Curve::kSquare}, x.data(), y.data(), count);
      EXPECT_TRUE(all_close(y, expected)) << variant->name << " " << count;
    }
  }
}

TEST(Quantize, RoundsTiesToEvenAndSaturates) {
  const std::vector<float> x = {0.25F, 0.75F, -0.25F, -0.75F, 1e30F, -1e30F, INFINITY, -INFINITY};
  for (const kernels::Kernels* variant : kernels::supported()) {
    std::vector<int8_t> q(x.size());
    variant->quantize({0.5F, 3}, x.data(), q.data(), std::ssize(x));
    EXPECT_TRUE(all_close(q, {3, 5, 3, 1, 127, -128, 127, -128})) << variant->name;
  }
}

TEST(Quantize, BothWaysMatchTheFormula) {
  Random random(1);
  for (const int count : kCounts) {
    const kernels::Quant quant{random.real(0.01F, 0.1F), random.bytes(1)[0]};
    const auto zero = static_cast<float>(quant.zero);
    const std::vector<float> x = random.reals(count, -8, 8);
    std::vector<int8_t> bytes(count + 64, kUntouched);
    std::vector<float> reals(count + 64, kUntouched);
    for (int i = 0; i < count; ++i) {
      bytes[i] = reference_byte(std::nearbyint(x[i] / quant.scale) + zero);
      reals[i] = (static_cast<float>(bytes[i]) - zero) * quant.scale;
    }
    for (const kernels::Kernels* variant : kernels::supported()) {
      std::vector<int8_t> q(bytes.size(), kUntouched);
      std::vector<float> y(reals.size(), kUntouched);
      variant->quantize(quant, x.data(), q.data(), count);
      variant->dequantize(quant, bytes.data(), y.data(), count);
      EXPECT_TRUE(all_close(q, bytes)) << variant->name << " " << count;
      EXPECT_TRUE(all_close(y, reals)) << variant->name << " " << count;
    }
  }
}

template <class T>
void check_lookup(void (*lookup)(const T*, const int8_t*, T*, ptrdiff_t),
                  const std::vector<T>& table) {
  for (const int count : kCounts) {
    std::vector<int8_t> x(count);
    std::vector<T> y(count + 64, kUntouched);
    std::vector<T> expected = y;
    for (int i = 0; i < count; ++i) {
      x[i] = static_cast<int8_t>(i * 37);
      expected[i] = table[x[i] + 128];
    }
    lookup(table.data(), x.data(), y.data(), count);
    EXPECT_TRUE(all_close(y, expected)) << count;
  }
}

TEST(Lookup, ReadsEveryEntry) {
  Random random(2);
  for (const kernels::Kernels* variant : kernels::supported()) {
    SCOPED_TRACE(variant->name);
    check_lookup(variant->lookup_i8, random.bytes(256));
    std::vector<float> table = random.reals(512);
    auto* bytes = reinterpret_cast<uint8_t*>(table.data());
    for (int entry = 0; entry < 256; ++entry) {
      for (int plane = 0; plane < 4; ++plane)
        bytes[1024 + 256 * plane + entry] = bytes[4 * entry + plane];
    }
    check_lookup(variant->lookup_f32, table);
  }
}

constexpr int kHalfInfinity = 0x7c00;
constexpr int kHalfSign = 0x8000;

// For infinity this gives 65536, the value that overflow is rounded against.
float half_value(int bits) {
  const int exponent = bits >> 10;
  const int significand = (bits & 1023) + (exponent == 0 ? 0 : 1024);
  return std::ldexp(static_cast<float>(significand), std::max(exponent, 1) - 25);
}

TEST(Half, EveryFiniteValueConvertsBothWays) {
  for (int bits = 0; bits < kHalfInfinity; ++bits) {
    ASSERT_EQ(half_to_float(bits), half_value(bits));
    ASSERT_EQ(half_to_float(bits | kHalfSign), -half_value(bits));
    ASSERT_EQ(float_to_half(half_value(bits)), bits);
    ASSERT_EQ(float_to_half(-half_value(bits)), bits | kHalfSign);
  }
}

TEST(Half, RoundsToNearestWithTiesToEven) {
  for (int bits = 0; bits < kHalfInfinity; ++bits) {
    const float tie = (half_value(bits) + half_value(bits + 1)) / 2;
    ASSERT_EQ(float_to_half(tie), bits + bits % 2);
    ASSERT_EQ(float_to_half(std::nextafter(tie, 0.F)), bits);
    ASSERT_EQ(float_to_half(std::nextafter(tie, INFINITY)), bits + 1);
  }
}

TEST(Half, KeepsInfinityAndNan) {
  EXPECT_EQ(half_to_float(kHalfInfinity), INFINITY);
  EXPECT_EQ(float_to_half(-INFINITY), kHalfInfinity | kHalfSign);
  EXPECT_TRUE(std::isnan(half_to_float(kHalfInfinity + 1)));
  EXPECT_GT(float_to_half(NAN) & ~kHalfSign, kHalfInfinity);
}

}  // namespace
}  // namespace knap::test
