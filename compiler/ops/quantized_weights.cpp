// What ONNX Runtime's dynamic and weight-only quantisers write. The weights become floats at
// compile time, so the layers are the same as a float model's.
#include "compiler/import/packed_integers.h"
#include "compiler/ops/matmul.h"
#include "compiler/ops/quantization.h"

namespace knap::ops {
namespace {

constexpr const char* kQuantizeAgain = "; quantise the model again, or compile its float original";

Values plus_bias(const SourceNode& node, ValueId product, size_t index) {
  const Term sums(node.graph, product);
  return {node.has_input(index) ? sums + input_stretching_to(node, index, sums.shape()) : sums};
}

Values dynamic_quantize_mat_mul(const SourceNode& node) {
  ir::Graph& graph = node.graph;
  const Values bytes = build_as("DynamicQuantizeLinear", node);
  const ValueId a = dequantize(graph, bytes[0], {bytes[1], bytes[2]});
  return plus_bias(node, multiply_matrices(graph, a, real_values(node, node.input(1), 2, 3, -1)),
                   4);
}

Values mat_mul_integer_to_float(const SourceNode& node) {
  const auto operand = [&](size_t index, int64_t axis) {
    return real_values(node, node.input(index), index + 2, index + 4, axis);
  };
  // The optimiser may hand over the two scales in either order.
  if (node.shape(2).rank() == 1 && node.shape(2)[0] > 1 && node.shape(3).count() == 1) {
    return mat_mul_integer_to_float(node.with_input(2, node.input(3)).with_input(3, node.input(2)));
  }
  const Term a = operand(0, -2);
  return plus_bias(node, multiply_matrices(node.graph, a, operand(1, -1)), 6);
}

Values dynamic_quantize_lstm(const SourceNode& node) {
  // Directions x inputs x gates, with a scale for each direction or for each of its gates.
  const auto real_weights = [&](size_t index, size_t scale) {
    const Term bytes = input_of_rank(node, index, 3, 3);
    const Shape& shape = bytes.shape();
    const auto parameter = [&](size_t at) {
      const Shape& given = node.shape(at);
      require(given.count() == 1 || given == Shape{shape[0]} || given == Shape{shape[0], shape[2]},
              "its input ", at, " of shape ", given, " does not fit weights ", shape,
              kQuantizeAgain);
      const int64_t rows = given.count() == 1 ? 1 : shape[0];
      return Term(node, at).cast(Type::F32).reshape({rows, 1, given.rank() == 2 ? given[1] : 1});
    };
    return ((bytes.cast(Type::F32) - parameter(scale + 1)) * parameter(scale)).transpose({0, 2, 1});
  };
  SourceNode real = node.with_input(1, real_weights(1, 8));
  real.replace_input(2, real_weights(2, 10));
  return build_as("LSTM", real);
}

// Constant bytes as `rows` equal rows of narrow numbers, of which the first `length` count.
Term unpacked_rows(const SourceNode& node, size_t index, int64_t bits, int64_t rows,
                   int64_t length) {
  const ir::Value& stored = node.graph[node.constant_input(index)];
  const int64_t count = stored.shape.count() * (8 / bits);
  require(stored.type == Type::U8 && count % rows == 0 && count / rows >= length, "its input ",
          index, " is ", TensorType(stored), ", which does not hold ", rows, " rows of ", length,
          " numbers of ", bits, " bits", kQuantizeAgain);
  node.graph.budget.spend_bytes(count);
  const ValueId values = node.graph.add_constant(
      {Type::U8, {rows, count / rows}},
      import::unpacked(stored.data.get(), count, {static_cast<int>(bits), false}));
  return Term(node.graph, values).slice(1, 0, length);
}

int64_t read_bits(const SourceNode& node) {
  const int64_t bits = node.integer("bits", 4);
  require(bits == 2 || bits == 4 || bits == 8, "its weights have ", bits,
          " bits; quantise the model to 2, 4 or 8");
  return bits;
}

int64_t read_size(const SourceNode& node, const char* name, std::optional<int64_t> fallback = {}) {
  const int64_t size = node.integer(name, fallback);
  require(size > 0 && size < kMaxElements, "its ", name, " is ", size, kQuantizeAgain);
  return size;
}

Term input_as(const SourceNode& node, size_t index, const Shape& shape) {
  require(node.shape(index).count() == shape.count(), "its input ", index, " has shape ",
          node.shape(index), ", but needs ", shape.count(), " values", kQuantizeAgain);
  return Term(node, index).reshape(shape);
}

// `weights` is outputs x inputs.
ValueId times_rows(const SourceNode& node, Term weights) {
  const Term a = input_of_rank(node, 0, 1);
  require(a.shape().back() == weights.shape()[1], "its input ", a.shape(),
          " does not end in K = ", weights.shape()[1],
          "; check the shapes given with --input-shape");
  return multiply_by_rows(node.graph, a, weights);
}

Values mat_mul_n_bits(const SourceNode& node) {
  const int64_t bits = read_bits(node);
  const int64_t depth = read_size(node, "K");
  const int64_t outputs = read_size(node, "N");
  const int64_t block = read_size(node, "block_size");
  const int64_t blocks = ceil_div(depth, block);
  const Term steps = unpacked_rows(node, 1, bits, outputs, depth);
  const Term scales = input_as(node, 2, {outputs, blocks});
  Term zeros = scales.number(1 << (bits - 1)).expand(scales.shape());
  if (node.has_input(3)) {
    zeros = node.type(3) == Type::F32 ? input_as(node, 3, scales.shape())
                                      : unpacked_rows(node, 3, bits, outputs, blocks);
  }
  if (!node.has_input(4))
    return plus_bias(node, times_rows(node, dequantize_blocks(steps, scales, zeros, 1, block)), 5);
  // GPTQ names each input's block.
  const Term groups = input_of_rank(node, 4, 1, 1);
  require(groups.shape()[0] >= depth, "its g_idx is shorter than K", kQuantizeAgain);
  const auto spread = [&](Term x) { return x.gather(groups.slice(0, 0, depth), 1); };
  return plus_bias(
      node, times_rows(node, dequantize_blocks(steps, spread(scales), spread(zeros), 1, 1)), 5);
}

// bitsandbytes' weights: places in a table of 16 values, the first in a byte's upper half.
Values mat_mul_bnb4(const SourceNode& node) {
  static const std::array<std::vector<float>, 2> kTables{
      {{0, 1 / 192.F, 2 / 3.F, 1, 1 / 3.F, 0.5F, 1 / 6.F, 0.25F, 0, -1 / 192.F, -2 / 3.F, -1,
        -1 / 3.F, -0.5F, -1 / 6.F, -0.25F},
       {-1, -0.6961928F, -0.52507305F, -0.39491749F, -0.28444138F, -0.18477343F, -0.09105004F, 0,
        0.0795803F, 0.1609302F, 0.2461123F, 0.33791524F, 0.44070983F, 0.562617F, 0.72295684F, 1}}};
  const int64_t kind = node.integer("quant_type");
  require(kind == 0 || kind == 1, "its quant_type is ", kind, "; quantise the model to FP4 or NF4");
  const Shape shape{read_size(node, "N"), read_size(node, "K")};
  check_shape(shape);
  const int64_t count = shape.count();
  const int64_t block = read_size(node, "block_size");
  const ir::Value& stored = node.graph[node.constant_input(1)];
  require(stored.type == Type::U8 && stored.shape.count() == ceil_div(count, 2), "its weights ",
          TensorType(stored), " do not hold ", shape, " numbers of 4 bits", kQuantizeAgain);
  input_as(node, 2, {ceil_div(count, block)});
  const std::vector<float> scales = node.floats_input(2);
  node.graph.budget.spend_bytes(count, 8);
  std::vector<float> values(count);
  for (int64_t i = 0; i < count; ++i) {
    const int place = (stored.elements<uint8_t>()[i / 2] >> (i % 2 == 0 ? 4 : 0)) & 15;
    values[i] = kTables[kind][place] * scales[i / block];
  }
  const Term weights(node.graph, ir::constant(node.graph, shape, values));
  return {times_rows(node, node.integer("transB", 1) != 0 ? weights : weights.transpose({1, 0}))};
}

// Plain bytes hold unsigned numbers along their last axis.
Term unpacked_table(const SourceNode& node, size_t index, std::optional<int64_t> length = {}) {
  const Term stored = input_of_rank(node, index, 1);
  if (node.packing(0) || stored.shape().count() == 0) return stored;
  const int64_t bits = read_bits(node);
  Shape shape = stored.shape().part(0, stored.rank() - 1);
  const int64_t rows = shape.count();
  shape.push_back(length.value_or(stored.shape().back() * (8 / bits)));
  return unpacked_rows(node, index, bits, rows, shape.back()).reshape(shape);
}

Values gather_block_quantized(const SourceNode& node) {
  const Term steps = unpacked_table(node, 0);
  const int rank = steps.rank();
  const int gathered = normalize_axis(node.integer("gather_axis", 0), rank);
  const int axis = normalize_axis(node.integer("quantize_axis", 1), rank);
  const int64_t block = read_size(node, "block_size", 128);
  const Term scales = input_of_rank(node, 2, rank, rank);
  const Term zeros = node.has_input(3)
                         ? unpacked_table(node, 3, scales.shape().back())
                         : scales.number(node.packing(0) ? 0 : 1 << (read_bits(node) - 1));
  const Term indices(node, 1);
  if (axis == gathered)
    return {dequantize_blocks(steps, scales, zeros, axis, block).gather(indices, gathered)};
  // Rows are picked first, so that the table stays in bytes.
  const auto picked = [&](Term x) { return x.rank() == 0 ? x : x.gather(indices, gathered); };
  const Term rows = picked(steps);
  const Term row_scales = picked(scales);
  return {dequantize_blocks(rows, row_scales, picked(zeros),
                            axis > gathered ? axis + indices.rank() - 1 : axis, block)};
}

}  // namespace

Operators quantized_weight_operators() {
  return {
      {"com.microsoft.DynamicQuantizeLSTM", dynamic_quantize_lstm,
       "as LSTM; only the weights are rounded"},
      {"com.microsoft.DynamicQuantizeMatMul", dynamic_quantize_mat_mul},
      {"com.microsoft.GatherBlockQuantized", gather_block_quantized},
      {"com.microsoft.MatMulBnb4", mat_mul_bnb4},
      {"com.microsoft.MatMulIntegerToFloat", mat_mul_integer_to_float},
      {"com.microsoft.MatMulNBits", mat_mul_n_bits, "2, 4 and 8 bits; accuracy_level is ignored"},
  };
}

}  // namespace knap::ops
