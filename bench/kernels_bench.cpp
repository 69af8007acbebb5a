// Typical convolutions on one thread, for each kernel variant that this CPU runs.
#include <benchmark/benchmark.h>

#include <random>

#include "runtime/io/array.h"
#include "runtime/kernels/dispatch.h"

namespace knap {
namespace {

struct Layer {
  const char* name;
  int64_t in, out, size, kernel, stride, groups;
};

constexpr std::array<Layer, 8> kLayers = {{
    {"stem_12to16_320", 12, 16, 320, 3, 1, 1},
    {"1x1_32to32_160", 32, 32, 160, 1, 1, 1},
    {"1x1_256to256_20", 256, 256, 20, 1, 1, 1},
    {"3x3_64to64_40", 64, 64, 40, 3, 1, 1},
    {"3x3s2_32to64_160", 32, 64, 160, 3, 2, 1},
    {"3x3s2_128to256_40", 128, 256, 40, 3, 2, 1},
    {"depthwise3x3_144_56", 144, 144, 56, 3, 1, 144},
    {"depthwise5x5s2_240_28", 240, 240, 28, 5, 2, 240},
}};

io::Array random_array(const TensorType& type) {
  io::Array array(type);
  std::minstd_rand random(1);
  for (int64_t i = 0; i < type.stored_shape().count(); ++i) {
    const int value = static_cast<int>(random() % 255) - 127;
    if (type.type == Type::I8) array.data.as<int8_t>()[i] = static_cast<int8_t>(value);
    if (type.type == Type::F32) array.data.as<float>()[i] = static_cast<float>(value) / 512;
  }
  return array;
}

// With SiLU, which in INT8 is a table.
fb::OpUnion convolution(const Layer& layer) {
  fb::ConvT conv;
  conv.strides.assign(2, layer.stride);
  conv.dilations.assign(2, 1);
  conv.pads.assign(4, layer.kernel / 2);
  conv.groups = layer.groups;
  conv.activation = {fb::UnaryKind::Silu, 0, 0};
  conv.requant = std::make_unique<fb::RequantT>();
  conv.requant->scales.assign(layer.out, 1e-3F);
  conv.requant->zero = kernels::kTableSize / 2;
  conv.requant->high = kernels::kTableSize - 1;
  conv.requant->table.resize(kernels::kTableSize);
  fb::OpUnion op;
  op.Set(std::move(conv));
  return op;
}

void measure(benchmark::State& state, const kernels::Kernels* variant, Type type, Layer layer) {
  const fb::OpUnion op = convolution(layer);
  const io::Array x = random_array({type, {1, layer.in, layer.size, layer.size}, kLanes});
  const io::Array weights =
      random_array({type, {layer.out, layer.in / layer.groups, layer.kernel, layer.kernel}});
  const io::Array bias({type == Type::I8 ? Type::I32 : Type::F32, {layer.out}});
  const io::Array y(infer_types(op, {x.type, weights.type, bias.type})[0]);
  const std::array in = {x.view(), weights.view(), bias.view()};
  const std::array out = {y.view()};
  const auto kernel = prepare_kernel(op, {in, out, *variant});
  const Buffer scratch(kernel->scratch_bytes());
  ThreadPool pool(1);
  for ([[maybe_unused]] const auto iteration : state) {
    kernel->run({in, out, *variant, pool, scratch.data(), 0});
    benchmark::ClobberMemory();
  }
  const int64_t macs = weights.type.shape.count() * y.type.shape.count(2, 4);
  state.counters["GMAC"] = {static_cast<double>(macs) / 1e9,
                            benchmark::Counter::kIsIterationInvariantRate};
}

void register_all() {
  for (const kernels::Kernels* variant : kernels::supported()) {
    for (const Type type : {Type::I8, Type::F32}) {
      for (const Layer& layer : kLayers) {
        const std::string name = join_text(variant->name, "/", type, "/", layer.name);
        benchmark::RegisterBenchmark(name.c_str(), measure, variant, type, layer)
            ->Unit(benchmark::kMicrosecond);
      }
    }
  }
}

}  // namespace
}  // namespace knap

int main(int argc, char** argv) {
  benchmark::Initialize(&argc, argv);
  if (benchmark::ReportUnrecognizedArguments(argc, argv)) return 2;
  knap::register_all();
  benchmark::RunSpecifiedBenchmarks();
  benchmark::Shutdown();
}
