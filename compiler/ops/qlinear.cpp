// Operators on quantised tensors: each is its float form between a dequantisation and a
// quantisation, which the quantizer later turns into INT8 with the same scales.
#include <bit>

#include "compiler/ops/convolution.h"
#include "compiler/ops/matmul.h"
#include "compiler/ops/quantization.h"
#include "compiler/ops/window.h"

namespace knap::ops {
namespace {

using fb::BinaryKind;
using fb::UnaryKind;

// The tensor at `index`, whose scale and zero point follow it.
ValueId real_input(const SourceNode& node, size_t index, int64_t axis = 0) {
  return dequantize(node.graph, node.input(index),
                    read_linear(node, index + 1, node.shape(index), axis));
}

// With the scale at `index`, and its zero point's type or else that of the tensor at `like`.
Values quantized(const SourceNode& node, ValueId real, size_t index, size_t like = 0) {
  const Type type = node.type(node.has_input(index + 1) ? index + 1 : like);
  return {quantize(node.graph, real, read_linear(node, index, node.graph[real].shape, 1), type)};
}

// An integer bias counts in the product of the scales at inputs 1 and 4.
ValueId real_bias(const SourceNode& node, size_t index) {
  ir::Graph& graph = node.graph;
  const auto scales = [&](size_t at) {
    return ir::reshape(graph, node.input(at), {node.shape(at).count()});
  };
  return dequantize(graph, node.input(index),
                    {ir::binary(graph, BinaryKind::Mul, scales(1), scales(4))});
}

Values qlinear_conv(const SourceNode& node) {
  const auto bias = node.has_input(8) ? std::optional(real_bias(node, 8)) : std::nullopt;
  const ValueId x = real_input(node, 0);
  return quantized(node, convolve(node, x, real_input(node, 3), bias), 6);
}

Values qlinear_mat_mul(const SourceNode& node) {
  const ValueId a = real_input(node, 0, -2);
  return quantized(node, multiply_matrices(node.graph, a, real_input(node, 3, -1)), 6);
}

Values qlinear_gemm(const SourceNode& node) {
  ir::Graph& graph = node.graph;
  const ValueId a = real_input(node, 0);
  ValueId result =
      gemm_product(node, a, real_input(node, 3, node.integer("transB", 0) != 0 ? 0 : 1));
  if (node.has_input(6)) {
    result = ir::binary(graph, BinaryKind::Add, result,
                        ir::binary(graph, BinaryKind::Mul, real_bias(node, 6),
                                   ir::scalar(graph, node.real("alpha", 1))));
  }
  return node.has_input(7) ? quantized(node, result, 7) : Values{result};
}

template <BinaryKind Kind>
Values qlinear_pair(const SourceNode& node) {
  const ValueId a = real_input(node, 0);
  return quantized(node, ir::binary(node.graph, Kind, a, real_input(node, 3)), 6);
}

template <UnaryKind Kind>
Values qlinear_function(const SourceNode& node) {
  return quantized(node,
                   ir::unary(node.graph, real_input(node, 0), Kind, node.real("alpha", 0.01F)), 3);
}

Values qlinear_concat(const SourceNode& node) {
  Values parts;
  for (size_t index = 2; index < node.input_count(); index += 3)
    parts.push_back(real_input(node, index));
  return quantized(
      node,
      ir::concat(node.graph, parts, normalize_axis(node.integer("axis"), node.shape(2).rank())), 0,
      2);
}

Values qlinear_where(const SourceNode& node) {
  const ValueId chosen = real_input(node, 1);
  return quantized(node, ir::select(node.graph, node.input(0), chosen, real_input(node, 4)), 7, 1);
}

Values qlinear_reduce_mean(const SourceNode& node) {
  return quantized(node, build_as("ReduceMean", node.with_input(0, real_input(node, 0)))[0], 3);
}

Values qlinear_average_pool(const SourceNode& node) {
  require(node.integer("channels_last", 0) == 0, "channels_last is not supported; ", kSaveExtended);
  const Shape& shape = node.shape(0);
  const Window window = read_window(
      node, shape,
      node.integers("kernel_shape", shape.part(std::min(shape.rank(), 2), shape.rank()).vector()));
  const auto kind = node.integer("count_include_pad", 0) != 0 ? fb::PoolKind::AverageWithPadding
                                                              : fb::PoolKind::Average;
  const fb::PoolT op{.kind = kind,
                     .kernel = window.kernel,
                     .strides = window.strides,
                     .dilations = window.dilations,
                     .pads = window.pads,
                     .output = window.output};
  return quantized(node, node.graph.add(op, {real_input(node, 0)}), 3);
}

Values qlinear_softmax(const SourceNode& node) {
  const Shape& shape = node.shape(0);
  const int axis = normalize_axis(node.integer("axis", -1), shape.rank());
  const int end = node.integer("opset") < 13 ? shape.rank() : axis + 1;
  const ValueId lines =
      ir::reshape(node.graph, real_input(node, 0),
                  {shape.count(0, axis), shape.count(axis, end), shape.count(end, shape.rank())});
  return quantized(
      node, ir::reshape(node.graph, node.graph.add(fb::SoftmaxT{.axis = 1}, {lines}), shape), 3);
}

// The tensor at `index` minus the zero point at `index + 2`, as floats.
ValueId centered(const SourceNode& node, size_t index, int64_t axis) {
  const ValueId values = ir::cast(node.graph, node.input(index), Type::F32);
  if (!node.has_input(index + 2)) return values;
  return ir::binary(node.graph, BinaryKind::Sub, values,
                    read_parameter(node, index + 2, node.shape(index), axis));
}

// An integer product on the float kernels. A float holds sums up to 2^24 exactly, so for long sums
// `x` goes through in digits small enough for that.
ValueId exact_product(ir::Graph& graph, ValueId x, int64_t depth,
                      FunctionRef<ValueId(ValueId)> multiply) {
  const int64_t largest = (int64_t{1} << 24) / (255 * std::max<int64_t>(depth, 1));
  if (largest >= 255) return ir::cast(graph, multiply(x), Type::I32);
  require(largest >= 2, "its sums of ", depth, " products are too long to compute exactly");
  const auto base = static_cast<double>(std::bit_floor(static_cast<uint64_t>(largest)));
  ValueId total = ir::scalar(graph, 0, Type::I32);
  for (double place = 1; place < 256; place *= base) {
    const ValueId digit =
        place * base >= 256 ? x : ir::binary(graph, BinaryKind::Mod, x, ir::scalar(graph, base));
    const ValueId part =
        ir::binary(graph, BinaryKind::Mul, ir::cast(graph, multiply(digit), Type::I32),
                   ir::scalar(graph, place, Type::I32));
    total = ir::binary(graph, BinaryKind::Add, total, part);
    x = ir::unary(graph, ir::binary(graph, BinaryKind::Div, x, ir::scalar(graph, base)),
                  UnaryKind::Floor);
  }
  return total;
}

// A dynamic quantiser casts the sums to floats at once. Those need not be exact, so the NPU can
// have them.
Values integer_product(const SourceNode& node, ValueId x, int64_t depth,
                       FunctionRef<ValueId(ValueId)> multiply) {
  const ValueId exact = exact_product(node.graph, x, depth, multiply);
  node.float_forms()[exact] = multiply(x);
  return {exact};
}

Values mat_mul_integer(const SourceNode& node) {
  const ValueId b = centered(node, 1, -1);
  const int64_t depth = node.shape(0)[normalize_axis(-1, node.shape(0).rank())];
  return integer_product(node, centered(node, 0, -2), depth,
                         [&](ValueId a) { return multiply_matrices(node.graph, a, b); });
}

Values conv_integer(const SourceNode& node) {
  const ValueId weights = centered(node, 1, 0);
  const int64_t depth = node.shape(1).count(1, node.shape(1).rank());
  return integer_product(node, centered(node, 0, 1), depth,
                         [&](ValueId x) { return convolve(node, x, weights, std::nullopt); });
}

}  // namespace

Operators qlinear_operators() {
  return {
      {"ConvInteger", conv_integer},
      {"MatMulInteger", mat_mul_integer},
      {"QLinearConv", qlinear_conv},
      {"QLinearMatMul", qlinear_mat_mul},
      {"com.microsoft.QGemm", qlinear_gemm},
      {"com.microsoft.QLinearAdd", qlinear_pair<BinaryKind::Add>},
      {"com.microsoft.QLinearAveragePool", qlinear_average_pool, "channels first"},
      {"com.microsoft.QLinearConcat", qlinear_concat},
      {"com.microsoft.QLinearGlobalAveragePool", qlinear_average_pool, "channels first"},
      {"com.microsoft.QLinearLeakyRelu", qlinear_function<UnaryKind::LeakyRelu>},
      {"com.microsoft.QLinearMul", qlinear_pair<BinaryKind::Mul>},
      {"com.microsoft.QLinearReduceMean", qlinear_reduce_mean},
      {"com.microsoft.QLinearSigmoid", qlinear_function<UnaryKind::Sigmoid>},
      {"com.microsoft.QLinearSoftmax", qlinear_softmax},
      {"com.microsoft.QLinearWhere", qlinear_where},
  };
}

}  // namespace knap::ops
