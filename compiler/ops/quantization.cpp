#include "compiler/ops/quantization.h"

#include <cmath>

#include "compiler/import/element_type.h"

namespace knap::ops {
namespace {

using fb::BinaryKind;
using fb::UnaryKind;

// Between signed and unsigned bytes.
const fb::Quant kUnsigned(1, -128);

// The form of the runtime's own operators, which the quantizer later adopts as INT8.
std::optional<fb::Quant> as_byte_quant(ir::Graph& graph, ValueId value, const Linear& linear,
                                       Type type) {
  const auto scale = ir::scalar_of(graph, linear.scale);
  const auto zero =
      linear.zero ? ir::scalar_of(graph, ir::cast(graph, *linear.zero, Type::F32)) : 0.F;
  if (graph[value].is_constant() || (type != Type::I8 && type != Type::U8) || !scale || !zero ||
      !std::isnormal(*scale) || *scale < 0 || !(std::abs(*zero) <= 255))
    return std::nullopt;
  return fb::Quant(*scale, static_cast<int32_t>(*zero) - (type == Type::U8 ? 128 : 0));
}

ValueId along_axis(const SourceNode& node, ValueId values, const Shape& shape,
                   int64_t written_axis) {
  ir::Graph& graph = node.graph;
  const Shape& given = graph[values].shape;
  if (given.count() == 1) return ir::reshape(graph, values, {});
  const int axis = normalize_axis(written_axis, shape.rank());
  if (const int64_t block = node.integer("block_size", 0); block > 0) {
    require(given.rank() == shape.rank(), "its scales do not fit shape ", shape);
    graph.budget.spend_on_table(shape[axis]);
    std::vector<std::vector<int32_t>> sources(shape.rank());
    for (int64_t i = 0; i < shape[axis]; ++i)
      sources[axis].push_back(static_cast<int32_t>(i / block));
    return ir::remap(graph, values, sources);
  }
  if (given.rank() > 1) return values;
  require(given[0] == shape[axis], "it has ", given[0], " scales for axis ", axis, " of shape ",
          shape);
  Shape column = Shape::filled(shape.rank() - axis, 1);
  column[0] = given[0];
  return ir::reshape(graph, values, column);
}

Values quantize_linear(const SourceNode& node) {
  const int64_t asked = node.integer("output_dtype", 0);
  const auto packing = node.has_input(2) ? node.packing(2) : import::packing_of(asked);
  Type type = packing ? packing->byte_type() : Type::U8;
  if (node.has_input(2))
    type = node.type(2);
  else if (asked != 0 && !packing)
    type = import::element_type(asked);
  const Term bytes(node.graph,
                   quantize(node.graph, node.input(0),
                            read_linear(node, 1, node.shape(0), node.integer("axis", 1)), type));
  if (!packing) return {bytes};
  return {bytes.combine(BinaryKind::Max, bytes.number(packing->lowest()))
              .combine(BinaryKind::Min, bytes.number(packing->highest()))};
}

Values dequantize_linear(const SourceNode& node) {
  const Term q(node, 0);
  const Term scales(node, 1);
  const int64_t axis = node.integer("axis", 1);
  const int64_t block = node.integer("block_size", 0);
  if (block <= 0 || scales.shape().count() == 1) return {real_values(node, q, 1, 2, axis)};
  return {dequantize_blocks(q, scales, node.has_input(2) ? Term(node, 2) : scales.number(0),
                            normalize_axis(axis, q.rank()), block)};
}

Values dynamic_quantize_linear(const SourceNode& node) {
  ir::Graph& graph = node.graph;
  const ValueId flat = ir::reshape(graph, node.input(0), {node.shape(0).count()});
  const auto extreme = [&](fb::ReduceKind kind, float low, float high) {
    return ir::unary(graph, ir::reshape(graph, ir::reduce(graph, kind, flat, {0}), {}),
                     UnaryKind::Clip, low, high);
  };
  const ValueId low = extreme(fb::ReduceKind::Min, -ir::kInfinity, 0);
  const ValueId width =
      ir::binary(graph, BinaryKind::Sub, extreme(fb::ReduceKind::Max, 0, ir::kInfinity), low);
  const ValueId all_zero = ir::binary(graph, BinaryKind::Equal, width, ir::scalar(graph, 0));
  const ValueId scale =
      ir::select(graph, all_zero, ir::scalar(graph, 1),
                 ir::binary(graph, BinaryKind::Div, width, ir::scalar(graph, 255)));
  const ValueId zero = quantize(graph, ir::unary(graph, low, UnaryKind::Neg), {scale}, Type::U8);
  return {quantize(graph, node.input(0), {scale, zero}, Type::U8), scale, zero};
}

}  // namespace

ValueId read_parameter(const SourceNode& node, size_t index, const Shape& shape, int64_t axis) {
  return along_axis(node, ir::cast(node.graph, node.input(index), Type::F32), shape, axis);
}

Linear read_linear(const SourceNode& node, size_t index, const Shape& shape, int64_t axis) {
  Linear linear{read_parameter(node, index, shape, axis)};
  if (node.has_input(index + 1)) linear.zero = along_axis(node, node.input(index + 1), shape, axis);
  return linear;
}

ValueId quantize(ir::Graph& graph, ValueId x, const Linear& linear, Type type) {
  x = ir::cast(graph, x, Type::F32);
  if (const auto quant = as_byte_quant(graph, x, linear, type)) {
    const ValueId bytes = graph.add(fb::QuantizeT{.quant = *quant}, {x});
    return type == Type::I8
               ? bytes
               : ir::cast(graph, graph.add(fb::DequantizeT{.quant = kUnsigned}, {bytes}), type);
  }
  require(!is_float(type) && type != Type::Bool && element_bytes(type) <= 2,
          "it cannot quantise to ", type);
  const float levels = std::ldexp(1.F, 8 * element_bytes(type));
  const float lowest = type == Type::I8 || type == Type::I16 ? -levels / 2 : 0;
  ValueId steps =
      ir::unary(graph, ir::binary(graph, BinaryKind::Div, x, linear.scale), UnaryKind::Round);
  if (linear.zero)
    steps = ir::binary(graph, BinaryKind::Add, steps, ir::cast(graph, *linear.zero, Type::F32));
  return ir::cast(graph, ir::unary(graph, steps, UnaryKind::Clip, lowest, lowest + levels - 1),
                  type);
}

ValueId dequantize(ir::Graph& graph, ValueId q, const Linear& linear) {
  const Type type = graph[q].type;
  if (const auto quant = as_byte_quant(graph, q, linear, type)) {
    if (type == Type::U8)
      q = graph.add(fb::QuantizeT{.quant = kUnsigned}, {ir::cast(graph, q, Type::F32)});
    return graph.add(fb::DequantizeT{.quant = *quant}, {q});
  }
  ValueId steps = ir::cast(graph, q, Type::F32);
  if (linear.zero)
    steps = ir::binary(graph, BinaryKind::Sub, steps, ir::cast(graph, *linear.zero, Type::F32));
  return ir::binary(graph, BinaryKind::Mul, steps, linear.scale);
}

Term real_values(const SourceNode& node, ValueId q, size_t scale, size_t zero, int64_t axis) {
  const Shape& shape = node.graph[q].shape;
  Linear linear{read_parameter(node, scale, shape, axis)};
  if (node.has_input(zero)) linear.zero = along_axis(node, node.input(zero), shape, axis);
  return {node.graph, dequantize(node.graph, q, linear)};
}

// The blocks get an axis of their own. Scales that were spread out first would grow too much to be
// folded.
Term dequantize_blocks(Term q, Term scales, Term zeros, int axis, int64_t block) {
  const Shape shape = q.shape();
  const int64_t length = shape[axis];
  block = std::min(block, std::max<int64_t>(length, 1));
  const int64_t blocks = ceil_div(length, block);
  Shape wanted = shape;
  wanted[axis] = blocks;
  require(scales.shape() == wanted && (zeros.rank() == 0 || zeros.shape() == wanted), "its scales ",
          scales.shape(), " or zero points do not fit shape ", shape, " in blocks of ", block,
          "; quantise the model again");
  const auto grouped = [&](Term x, int64_t size) {
    const Shape groups{shape.count(0, axis), blocks, size, shape.count(axis + 1, shape.rank())};
    return (x.rank() == 0 ? x : x.reshape(groups)).cast(Type::F32);
  };
  // What fills the last block is cut off again.
  const int64_t missing = blocks * block - length;
  if (missing > 0) q = join(q.graph(), {q, q.slice(axis, 0, missing)}, axis);
  const Term steps = grouped(q, block) - grouped(zeros, 1);
  return (steps * grouped(scales, 1)).reshape(q.shape()).slice(axis, 0, length);
}

Operators quantization_operators() {
  constexpr const char* kWidths = "2, 4, 8 and 16 bits";
  return {
      {"DequantizeLinear", dequantize_linear, "2, 4, 8, 16 and 32 bits"},
      {"DynamicQuantizeLinear", dynamic_quantize_linear},
      {"QuantizeLinear", quantize_linear, kWidths},
      {"com.microsoft.DequantizeLinear", dequantize_linear},
      {"com.microsoft.QuantizeLinear", quantize_linear, kWidths},
  };
}

}  // namespace knap::ops
