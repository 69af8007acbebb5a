// Each kernel variant against the scalar one. It needs no compiler, so it also runs on a board.
#include <gtest/gtest.h>

#include <cmath>

#include "runtime/core/buffer.h"
#include "runtime/core/half.h"
#include "runtime/kernels/dispatch.h"
#include "runtime/ops/op.h"
#include "tests/support/random.h"

namespace knap::test {
namespace {

using kernels::Kernels;

// `compute` gives a vector. The tolerance is relative, for values above one.
void expect_like_scalar(const auto& compute, double tolerance = 0) {
  const auto expected = compute(kernels::kScalar);
  for (const Kernels* variant : kernels::supported()) {
    if (variant == &kernels::kScalar) continue;
    const auto actual = compute(*variant);
    const auto [found, wanted] = std::ranges::mismatch(actual, expected, [&](double a, double b) {
      return a == b || std::abs(a - b) < tolerance * std::max(1.0, std::abs(b));
    });
    if (found == actual.end()) continue;
    ADD_FAILURE() << variant->name << " gives " << +*found << " instead of " << +*wanted << " at "
                  << found - actual.begin();
  }
}

struct Layer {
  fb::ConvT op;
  Shape x, w;
};

Layer random_layer(Random& random) {
  Layer layer;
  int64_t in = random.pick<int64_t>({1, 3, 4, 16, 17, 29, 35, 48});
  int64_t out = random.pick<int64_t>({1, 7, 16, 33});
  layer.op.groups = random.pick<int64_t>({1, 1, 3, 20});
  if (layer.op.groups == 3) {
    in *= 3;
    out *= 3;
  }
  if (layer.op.groups == 20) in = out = 20;
  layer.x = {1, in};
  layer.w = {out, in / layer.op.groups};
  for (int axis = 0; axis < 2; ++axis) {
    layer.w.push_back(random.integer(1, 3));
    layer.x.push_back(random.integer(5, 10));
  }
  layer.op.strides = random.integers<int64_t>(2, 1, 2);
  layer.op.dilations = random.integers<int64_t>(2, 1, 2);
  if (random.one_in(2)) {  // what has tiles of its own
    layer.w[2] = layer.w[3] = 3;
    layer.op.dilations = {1, 1};
    layer.x[3] = random.integer(3, 40);
  }
  layer.op.pads = random.integers<int64_t>(4, 0, 2);
  layer.op.residual = static_cast<fb::Residual>(random.integer(0, 2));
  return layer;
}

// `make` gives as many values as it is asked for.
template <class T, class Bias>
void check_layer(const Layer& layer, const auto& make, const std::vector<Bias>& bias) {
  constexpr bool kIsFloat = std::is_same_v<T, float>;
  constexpr Type kType = kIsFloat ? Type::F32 : Type::I8;
  Types types{
      {kType, layer.x, kLanes}, {kType, layer.w}, {kIsFloat ? Type::F32 : Type::I32, {layer.w[0]}}};
  fb::ConvT bare = layer.op;
  bare.residual = fb::Residual::None;
  fb::OpUnion op;
  op.Set(bare);
  const TensorType result = infer_types(op, types).at(0);
  op.Set(fb::ConvT(layer.op));
  if (layer.op.residual != fb::Residual::None) types.push_back(result);
  std::vector<Buffer> buffers;
  std::vector<View> in;
  for (const TensorType& type : types) {
    const Buffer& buffer = buffers.emplace_back(type.bytes());
    if (in.size() == 2) {
      std::ranges::copy(bias, buffer.as<Bias>());
    } else {
      std::ranges::copy(make(type.stored_shape().count()), buffer.as<T>());
    }
    in.push_back(View::dense(type, buffer.data()));
  }
  ThreadPool pool(1);
  const auto compute = [&](const Kernels& variant) {
    const Buffer output(result.bytes());
    const std::array out{View::dense(result, output.data())};
    const auto kernel = prepare_kernel(op, {in, out, variant});
    const Buffer scratch(kernel->scratch_bytes());
    kernel->run({in, out, variant, pool, scratch.data(), 0});
    // Lanes past the last channel hold anything.
    std::vector<T> values;
    const int64_t surface = result.shape.count(2, 4) * kLanes;
    for (int64_t i = 0, count = result.stored_shape().count(); i < count; ++i) {
      if (i / surface * kLanes + i % kLanes < layer.w[0]) values.push_back(output.as<T>()[i]);
    }
    return values;
  };
  expect_like_scalar(compute, kIsFloat ? 5e-5 : 0);
}

void check_int8(Layer& layer, Random& random) {
  layer.op.pad_value = random.bytes(1)[0];
  const bool extreme = random.one_in(8), symmetric = !random.one_in(3);
  const auto make = [&](int64_t count) {
    // Some tiles take only weights above -128.
    const int lowest = count == layer.w.count() && symmetric ? -127 : -128;
    return random.integers<int8_t>(count, lowest, extreme ? -127 : 127);
  };
  const int64_t reach = random.one_in(8) ? 2'000'000'000 : 5000;
  check_layer<int8_t>(layer, make, random.integers<int32_t>(layer.w[0], -reach, reach));
}

// Powers of two make many ties.
int16_t random_multiplier(Random& random) {
  return static_cast<int16_t>(random.one_in(2) ? random.pick<int>({0, 16384, 8192, -32768})
                                               : random.integer(-32768, 32767));
}

fb::NpuScale random_scale(Random& random, int shift) {
  return {random_multiplier(random), static_cast<uint8_t>(random.one_in(12) ? 200 : shift),
          random.bytes(1)[0]};
}

void for_seeds(int seeds, const auto& check) {
  for (int seed = 0; seed < seeds; ++seed) {
    SCOPED_TRACE(seed);
    Random random(seed);
    check(random);
  }
}

// Large enough for Winograd.
Layer patched_layer(Random& random) {
  const int64_t in = random.pick<int64_t>({16, 17, 36});
  Layer layer{.x = {1, in, random.integer(16, 19), random.pick<int64_t>({16, 19, 41, 101})},
              .w = {19, in, 3, 3}};
  layer.op.groups = 1;
  layer.op.strides = layer.op.dilations = {1, 1};
  layer.op.pads = random.integers<int64_t>(4, 1, 2);
  layer.op.residual = static_cast<fb::Residual>(random.integer(0, 2));
  return layer;
}

TEST(Variants, Int8ConvolutionIsExact) {
  for_seeds(300, [](Random& random) {
    Layer layer = random.one_in(20) ? patched_layer(random) : random_layer(random);
    fb::RequantT& requant = *(layer.op.requant = std::make_unique<fb::RequantT>());
    const float largest = random.one_in(4) ? 1e6F : 0x1p-9F;
    for (const float scale : random.reals(layer.w[0], 2e-4F, 3e-3F))
      requant.scales.push_back(random.pick<float>({scale, scale, -scale, 0x1p-8F, largest}));
    if (random.one_in(2)) requant.table = random.bytes(kernels::kTableSize);
    requant.low = (requant.table.empty() ? -128 : 0) + random.pick<int>({0, 50});
    requant.high = (requant.table.empty() ? 127 : 1023) - random.pick<int>({0, 30});
    requant.zero = static_cast<int32_t>(random.integer(requant.low, requant.high));
    requant.gain = random.pick<float>({0.5F, random.real(0.3F, 1.2F)});
    requant.residual_gain = random.pick<float>({0.5F, random.real(0.3F, 1.2F)});
    requant.residual_offset = random.pick<float>({3, random.real(-30, 30)});
    check_int8(layer, random);
  });
}

TEST(Variants, NpuTwinIsExact) {
  for_seeds(160, [](Random& random) {
    Layer layer = random.one_in(30) ? patched_layer(random) : random_layer(random);
    if (layer.op.residual == fb::Residual::AfterActivation) layer.op.residual = fb::Residual::None;
    fb::NpuRequantT& requant = *(layer.op.npu_requant = std::make_unique<fb::NpuRequantT>());
    for (int64_t c = 0; c < layer.w[0]; ++c)
      requant.multipliers.push_back(random_multiplier(random));
    requant.shift = random.pick<uint8_t>({0, 15, 16, 20, 22, 63});
    requant.low = random.pick<int32_t>({INT32_MIN, 0, -700});
    requant.high = random.pick<int32_t>({INT32_MAX, 900});
    if (layer.op.residual == fb::Residual::None && random.one_in(2)) {
      requant.low = -700;
      requant.high = 900;
      requant.table = random.bytes(1601);
    }
    requant.residual_zero = random.bytes(1)[0];
    requant.residual_gain = random.pick<int16_t>({1, -3, random_multiplier(random)});
    requant.output = random_scale(random, random.pick<int>({15, 18, 22, 39}));
    check_int8(layer, random);
  });
}

// 227 channels of -128 * -128 are the most that Winograd's wrapping sums hold.
TEST(Variants, LongestInt8SumsAreExact) {
  for (const int64_t in : {227, 228}) {
    Layer layer{.x = {1, in, 16, 16}, .w = {16, in, 3, 3}};
    layer.op.strides = layer.op.dilations = {1, 1};
    layer.op.pads = {1, 1, 1, 1};
    layer.op.requant = std::make_unique<fb::RequantT>(
        fb::RequantT{.scales = std::vector(16, 0x1p-19F), .low = -128, .high = 127});
    check_layer<int8_t>(
        layer, [](int64_t count) { return std::vector<int8_t>(count, -128); },
        std::vector<int32_t>(16));
  }
}

TEST(Variants, Fp32ConvolutionIsClose) {
  for_seeds(40, [](Random& random) {
    Layer layer = random_layer(random);
    layer.op.activation = random.pick<fb::Function>({{fb::UnaryKind::Identity, 0, 0},
                                                     {fb::UnaryKind::Silu, 0, 0},
                                                     {fb::UnaryKind::Clip, 0, 6}});
    check_layer<float>(
        layer, [&](int64_t count) { return random.reals(count); }, random.reals(layer.w[0]));
  });
}

TEST(Variants, WinogradIsClose) {
  for_seeds(3, [](Random& random) {
    const Layer layer = patched_layer(random);
    check_layer<float>(
        layer, [&](int64_t count) { return random.reals(count, -0.5F, 0.5F); }, random.reals(19));
  });
}

// The FP16 tile's arithmetic in plain code, so that its driver is tested on any CPU.
Kernels with_modelled_fp16() {
  Kernels modelled = kernels::kScalar;
  const auto stage = [](const void* in, void* staged, ptrdiff_t count) {
    const auto* floats = static_cast<const float*>(in);
    std::transform(floats, floats + count, static_cast<uint16_t*>(staged), float_to_half);
  };
  const auto run = [](const kernels::Tile& tile) {
    for (int i = 0; i < tile.pixel_count * kLanes; ++i) {
      uint16_t sum = 0;
      for (int step = 0; step < tile.step_count; ++step) {
        const std::byte* x = tile.input + tile.pixels[i / kLanes] + tile.steps[step];
        const uint16_t w = static_cast<const uint16_t*>(tile.weights)[step * kLanes + i % kLanes];
        sum =
            float_to_half(half_to_float(sum) +
                          half_to_float(*reinterpret_cast<const uint16_t*>(x)) * half_to_float(w));
      }
      reinterpret_cast<float*>(tile.output)[i] = half_to_float(sum) * tile.epilogue->gain +
                                                 static_cast<const float*>(tile.bias)[i % kLanes];
    }
  };
  modelled.conv_f16 = {1, 1, 2, 0, stage, run};
  return modelled;
}

TEST(Variants, Fp16ArithmeticTakesInputsOfAnySize) {
  constexpr int64_t kIn = 20, kPixels = 37;
  const Kernels modelled = with_modelled_fp16();
  std::vector<const Kernels*> variants{&modelled};
  std::ranges::copy(kernels::supported(), std::back_inserter(variants));
  fb::ConvT conv;
  conv.strides = conv.dilations = {1, 1};
  conv.pads = {0, 0, 0, 0};
  fb::OpUnion op;
  op.Set(conv);
  Random random(1);
  std::vector<uint16_t> weights;
  for (const float weight : random.reals(kLanes * kIn, 1, 9))
    weights.push_back(float_to_half(weight));
  const std::vector<float> bias(kLanes);
  ThreadPool pool(1);
  for (const float size : {1e-30F, 1e-7F, 1.F, 3e3F, 1e6F, 1e30F}) {
    std::vector<float> x = random.reals(2 * kPixels * kLanes, 0, size);
    const auto at = [&](int64_t c, int64_t pixel) -> float& {
      return x[(c / kLanes * kPixels + pixel) * kLanes + c % kLanes];
    };
    at(kIn, 0) = 3e38F;  // past the last channel
    const std::array in{View::dense({Type::F32, {1, kIn, 1, kPixels}, kLanes}, x.data()),
                        View::dense({Type::F16, {kLanes, kIn, 1, 1}}, weights.data()),
                        View::dense({Type::F32, {kLanes}}, bias.data())};
    for (const Kernels* variant : variants) {
      const Buffer y(kPixels * kLanes * sizeof(float));
      const std::array out{View::dense({Type::F32, {1, kLanes, 1, kPixels}, kLanes}, y.data())};
      const auto kernel = prepare_kernel(op, {in, out, *variant});
      const Buffer scratch(kernel->scratch_bytes());
      kernel->run({in, out, *variant, pool, scratch.data(), 0});
      for (int64_t i = 0; i < kPixels * kLanes; ++i) {
        double expected = 0;
        for (int64_t c = 0; c < kIn; ++c)
          expected += at(c, i / kLanes) * half_to_float(weights[i % kLanes * kIn + c]);
        ASSERT_NEAR(y.as<float>()[i] / expected, 1, 5e-3) << variant->name << " at " << size;
      }
    }
  }
}

TEST(Variants, ProductIsClose) {
  for_seeds(12, [](Random& random) {
    const auto rows = static_cast<ptrdiff_t>(random.integer(1, 14));
    const auto columns = static_cast<int>(random.integer(1, kernels::kProductColumns));
    constexpr int kDepth = 19;
    const std::vector<float> a = random.reals(rows * kDepth);
    const std::vector<float> b = random.reals(kDepth * kernels::kProductColumns);
    const auto compute = [&](const Kernels& variant) {
      std::vector<float> out(rows * columns);
      variant.multiply({a.data(), kDepth, 1, b.data(), out.data(), columns, rows, kDepth, columns});
      return out;
    };
    expect_like_scalar(compute, 1e-5);
  });
}

// Not a whole number of any vector.
constexpr int kCount = 1003;

// `fill` takes a variant and room for kCount results.
template <class T>
void check_results(const auto& fill, double tolerance = 0) {
  const auto compute = [&](const Kernels& variant) {
    std::vector<T> out(kCount);
    fill(variant, out.data());
    return out;
  };
  expect_like_scalar(compute, tolerance);
}

TEST(Variants, ActivationsAreClose) {
  const std::vector<float> in = Random(1).reals(kCount, -12, 12);
  for (int curve = 0; curve <= static_cast<int>(kernels::Curve::kSquare); ++curve) {
    SCOPED_TRACE(curve);
    const kernels::Activation activation{static_cast<kernels::Curve>(curve), 0.2F, 0.5F};
    check_results<float>(
        [&](const Kernels& k, float* out) { k.activate(activation, in.data(), out, kCount); },
        3e-6);
  }
}

TEST(Variants, RowKernelsAreClose) {
  for_seeds(40, [](Random& random) {
    const int64_t count = random.pick<int64_t>({random.integer(1, 40), kCount});
    const std::vector<float> in = random.reals(count, -50, 30), line = random.reals(count);
    const kernels::Normalization how{.epsilon = 1e-5F,
                                     .center = random.one_in(2),
                                     .gains = random.one_in(2) ? line.data() : nullptr,
                                     .offsets = line.data()};
    check_results<float>([&](const Kernels& k, float* out) { k.softmax(in.data(), out, count); },
                         2e-6);
    check_results<float>(
        [&](const Kernels& k, float* out) { k.normalize(how, in.data(), out, count); }, 1e-5);
  });
}

TEST(Variants, ByteKernelsAreExact) {
  for_seeds(30, [](Random& random) {
    const std::vector<int8_t> a = random.bytes(kCount), b = random.bytes(kCount);
    std::vector<float> reals = random.reals(kCount, -40, 40);
    std::ranges::copy(std::array{NAN, INFINITY, -INFINITY, 1e30F, 0.125F, 0.375F, -0.625F},
                      reals.begin());
    const kernels::Quant quant{random.pick<float>({0.25F, random.real(0.1F, 1), 1e-40F}), a[0]};
    const kernels::NpuPair sum{a[1], a[2], random_multiplier(random), random_multiplier(random),
                               npu_output(random_scale(random, 29))};
    using K = const Kernels&;
    check_results<int8_t>([&](K k, int8_t* out) { k.quantize(quant, reals.data(), out, kCount); });
    check_results<float>([&](K k, float* out) { k.dequantize(quant, a.data(), out, kCount); });
    check_results<int8_t>([&](K k, int8_t* out) { k.lookup_i8(b.data(), a.data(), out, kCount); });
    const kernels::Combination how{a[3], a[4], a[5], 0.5F, 0.37F, random.pick<float>({0, 0.01F})};
    check_results<int8_t>(
        [&](K k, int8_t* out) { k.combine(how, a.data(), b.data(), out, kCount); });
    check_results<int8_t>(
        [&](K k, int8_t* out) { k.npu_add(sum, a.data(), b.data(), out, kCount); });
    check_results<int8_t>(
        [&](K k, int8_t* out) { k.npu_multiply(sum, a.data(), b.data(), out, kCount); });
  });
}

TEST(Variants, QuantizingNoticesANanAnywhere) {
  for (int at = -1; at < kCount; at += at < 40 || at > kCount - 40 ? 1 : 13) {
    std::vector<float> reals = Random(1).reals(kCount, -40, 40);
    reals[1] = INFINITY;
    reals[2] = -INFINITY;
    if (at >= 0) reals[at] = NAN;
    check_results<int8_t>([&](const Kernels& k, int8_t* out) {
      EXPECT_EQ(k.quantize({0.25F, 3}, reals.data(), out, kCount), at >= 0) << k.name << at;
    });
  }
}

TEST(Variants, HalvesAreExact) {
  constexpr int kGroups = kCount / kernels::kBlock;
  for_seeds(10, [](Random& random) {
    std::vector<uint16_t> halves = random.integers<uint16_t>(kCount, 0, 0x7c00);
    std::vector<float> reals;
    for (uint16_t& half : halves) {
      if (random.one_in(2)) half |= 0x8000;
      reals.push_back(half_to_float(half) * random.pick<float>({1.5F, random.real(0.5F, 2)}));
    }
    check_results<float>([&](const Kernels& k, float* out) {
      k.widen_halves(halves.data(), out, kernels::kBlock, kGroups);
    });
    check_results<uint16_t>([&](const Kernels& k, uint16_t* out) {
      k.narrow_to_halves(reals.data(), kernels::kBlock, out, kGroups);
    });
  });
}

}  // namespace
}  // namespace knap::test
