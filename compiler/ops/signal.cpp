// Fourier transforms as products with a constant matrix, and the constants of audio front ends.
#include <cmath>
#include <numbers>

#include "compiler/import/element_type.h"
#include "compiler/ops/window.h"
#include "runtime/ops/window.h"

namespace knap::ops {
namespace {

constexpr int64_t kMaxTransform = 8192;

int64_t size_input(const SourceNode& node, size_t index, const char* what) {
  const Integers values = node.integers_input(index);
  require_window(values, 1, 1, what);
  return values[0];
}

// cos(2 pi * step / steps), with its zeros exact.
double cosine(int64_t step, int64_t steps) {
  const double value = std::cos(2 * std::numbers::pi * static_cast<double>(step % steps) /
                                static_cast<double>(steps));
  return std::abs(value) < 1e-12 ? 0 : value;
}

// `x` ends in the axis to transform and one of 1 (real) or 2 (complex) parts.
ValueId transform(ir::Graph& graph, ValueId x, int64_t length, bool inverse, bool one_sided) {
  Shape shape = graph[x].shape;
  const int axis = shape.rank() - 2;
  const int64_t parts = shape.back();
  require(parts == 1 || parts == 2, "its input ", shape,
          " ends in neither 1 (real) nor 2 (complex)");
  require(length >= 1 && length <= kMaxTransform, "its length of ", length,
          " is not from 1 to the limit of ", kMaxTransform,
          "; cut the graph before it with --output");
  const bool to_real = inverse && one_sided;
  const int64_t used = std::min(shape[axis], to_real ? length / 2 + 1 : length);
  shape[axis] = one_sided && !inverse ? length / 2 + 1 : length;
  shape[axis + 1] = to_real ? 1 : 2;
  const int64_t entries = used * parts * shape[axis] * shape.back();
  graph.budget.spend_on_table(8 * length);
  graph.budget.spend_bytes(entries, sizeof(float));
  graph.budget.spend_steps(entries, 6);
  std::vector<double> quarter_steps(4 * length);
  for (int64_t i = 0; i < 4 * length; ++i) quarter_steps[i] = cosine(i, 4 * length);
  std::vector<float> matrix;
  matrix.reserve(entries);
  for (int64_t row = 0; row < used * parts; ++row) {
    const int64_t from = row / parts;
    // A bin of a one-sided spectrum also stands for its mirror image.
    const double copies = to_real && from > 0 && 2 * from != length ? 2 : 1;
    const double gain = inverse ? copies / static_cast<double>(length) : 1;
    for (int64_t to = 0; to < shape[axis]; ++to) {
      const int64_t turn = 4 * (from * to % length) * (inverse ? 1 : -1);
      for (int64_t part = 0; part < shape.back(); ++part) {
        // An imaginary input is a quarter turn ahead, and an imaginary output one behind.
        const int64_t angle = turn + (row % parts - part + 8) * length;
        matrix.push_back(static_cast<float>(gain * quarter_steps[angle % (4 * length)]));
      }
    }
  }
  x = ir::reshape(graph, ir::slice_axis(graph, x, axis, 0, used),
                  {shape.count(0, axis), used * parts});
  const ValueId factors = ir::constant(graph, {used * parts, shape.count(axis, axis + 2)}, matrix);
  return ir::reshape(graph, ir::mat_mul(graph, x, factors), shape);
}

Values dft(const SourceNode& node) {
  ir::Graph& graph = node.graph;
  const int rank = node.shape(0).rank();
  const Integers given = node.has_input(2)
                             ? node.integers_input(2)
                             : Integers{node.opset < 20 ? node.integer("axis", 1) : -2};
  require(given.size() == 1, "its axis is not one number");
  const int axis = normalize_axis(given[0], rank);
  require(axis < rank - 1,
          "its last axis holds real and imaginary parts, and cannot be transformed");
  const bool inverse = node.integer("inverse", 0) != 0;
  const bool one_sided = node.integer("onesided", 0) != 0;
  const int64_t size = node.shape(0)[axis];
  const int64_t whole = inverse && one_sided ? 2 * (size - 1) : size;
  const int64_t length = node.has_input(1) ? size_input(node, 1, "lengths") : whole;
  Shape order;
  for (int i = 0; i < rank; ++i) order.push_back(i);
  std::swap(order[axis], order[rank - 2]);
  const ValueId x = ir::transpose(graph, node.input(0), order);
  return {ir::transpose(graph, transform(graph, x, length, inverse, one_sided), order)};
}

Values stft(const SourceNode& node) {
  ir::Graph& graph = node.graph;
  Shape x = node.shape(0);
  if (x.rank() == 2) x.push_back(1);
  require(x.rank() == 3, "its signal has shape ", x, " instead of batch, length and 1 or 2");
  const int64_t step = size_input(node, 1, "frame steps");
  int64_t length = node.has_input(2) ? node.shape(2).count() : x[1];
  if (node.has_input(3)) length = size_input(node, 3, "frame lengths");
  require(length > 0 && length <= x[1], "frames of ", length, " do not fit signal ", x);
  const int64_t count = (x[1] - length) / step + 1;
  check_shape({count, length});
  graph.budget.spend_on_table(count * length);
  std::vector<int32_t> sources(count * length);
  for (int64_t i = 0; i < count * length; ++i)
    sources[i] = static_cast<int32_t>(i / length * step + i % length);
  ValueId frames = ir::remap(graph, ir::reshape(graph, node.input(0), x), {{}, sources, {}});
  frames = ir::reshape(graph, frames, {x[0], count, length, x[2]});
  if (node.has_input(2))
    frames = ir::binary(graph, fb::BinaryKind::Mul, frames,
                        ir::reshape(graph, node.input(2), {length, 1}));
  return {transform(graph, frames, length, false, node.integer("onesided", 1) != 0)};
}

Values in_output_type(const SourceNode& node, const Shape& shape,
                      const std::vector<float>& values) {
  const Type type = import::element_type(static_cast<int>(node.integer("output_datatype", 1)));
  return {ir::cast(node.graph, ir::constant(node.graph, shape, values),
                   is_float(type) ? Type::F32 : type)};
}

Values cosine_window(const SourceNode& node, double constant, double first, double second) {
  const int64_t size = size_input(node, 0, "sizes");
  const int64_t period = std::max<int64_t>(node.integer("periodic", 1) != 0 ? size : size - 1, 1);
  node.graph.budget.spend_on_table(4 * size);
  std::vector<float> values(size);
  for (int64_t i = 0; i < size; ++i)
    values[i] =
        static_cast<float>(constant - first * cosine(i, period) + second * cosine(2 * i, period));
  return in_output_type(node, {size}, values);
}

Values blackman(const SourceNode& node) { return cosine_window(node, 0.42, 0.5, 0.08); }
Values hamming(const SourceNode& node) { return cosine_window(node, 25.0 / 46, 21.0 / 46, 0); }
Values hann(const SourceNode& node) { return cosine_window(node, 0.5, 0.5, 0); }

Values mel_weights(const SourceNode& node) {
  const int64_t bands = size_input(node, 0, "band counts");
  const int64_t length = size_input(node, 1, "lengths");
  const auto rate = static_cast<double>(size_input(node, 2, "sample rates"));
  const Shape shape{length / 2 + 1, bands};
  check_shape(shape);
  const auto mel_of = [&](size_t input) {
    const std::vector<float> hertz = node.floats_input(input);
    require(hertz.size() == 1 && hertz[0] >= 0 && hertz[0] <= rate / 2,
            "its edges are not frequencies up to half the sample rate");
    return std::log1p(hertz[0] / 700.0);
  };
  const double low = mel_of(3);
  const double step = (mel_of(4) - low) / static_cast<double>(bands + 2);
  require(step >= 0, "its lower edge is above its upper edge");
  const auto bin_of = [&](int64_t edge) {
    const double hertz = 700 * std::expm1(low + step * static_cast<double>(edge));
    return std::min(static_cast<int64_t>(static_cast<double>(length + 1) * hertz / rate),
                    shape[0] - 1);
  };
  node.graph.budget.spend_on_table(shape.count() + 4 * bands);
  std::vector<float> weights(shape.count());
  for (int64_t band = 0; band < bands; ++band) {
    const int64_t peak = bin_of(band + 1);
    weights[peak * bands + band] = 1;
    for (const int64_t foot : {bin_of(band), bin_of(band + 2)}) {
      for (int64_t bin = std::min(foot, peak) + 1; bin < std::max(foot, peak); ++bin)
        weights[bin * bands + band] =
            static_cast<float>(bin - foot) / static_cast<float>(peak - foot);
    }
  }
  return in_output_type(node, shape, weights);
}

}  // namespace

Operators signal_operators() {
  return {
      {"BlackmanWindow", blackman},     {"DFT", dft, "lengths up to 8192"},
      {"HammingWindow", hamming},       {"HannWindow", hann},
      {"MelWeightMatrix", mel_weights}, {"STFT", stft, "frames up to 8192"},
  };
}

}  // namespace knap::ops
