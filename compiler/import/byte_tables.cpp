#include "compiler/import/byte_tables.h"

#include "compiler/ir/rewrite.h"
#include "compiler/ops/term.h"

namespace knap::import {
namespace {

// The looked-up bytes that a Dequantize reads, if that is what it does.
std::optional<ValueId> table_rows(const ir::Graph& graph, const ir::Node& dequantize) {
  ValueId rows = dequantize.inputs[0];
  // Unsigned bytes arrive through a cast, and a quantisation that only moves them by 128.
  if (const auto* shift = graph.produced_by<fb::QuantizeT>(rows)) {
    const ir::Node* cast = graph.producer(graph.producer(rows)->inputs[0]);
    if (shift->quant.scale() != 1 || shift->quant.zero() != -128 || cast == nullptr ||
        cast->as<fb::CastT>() == nullptr || graph[cast->inputs[0]].type != Type::U8)
      return std::nullopt;
    rows = cast->inputs[0];
  }
  const bool is_look_up = graph.produced_by<fb::GatherT>(rows) != nullptr &&
                          graph[graph.producer(rows)->inputs[0]].is_constant();
  return is_look_up ? std::optional(rows) : std::nullopt;
}

std::optional<ValueId> rows_as_floats(ir::Graph& graph, const ir::Node& node) {
  const auto* op = node.as<fb::DequantizeT>();
  if (op == nullptr) return std::nullopt;
  const ops::Term rows(graph, table_rows(graph, node).value());
  const int zero = op->quant.zero() + (rows.type() == Type::U8 ? 128 : 0);
  return (rows.cast(Type::F32) + -zero) * op->quant.scale();
}

}  // namespace

void read_byte_tables_as_floats(ir::Graph& graph) {
  bool has_tables = false;
  for (const ir::NodeId id : graph.order()) {
    if (graph[id].as<fb::DequantizeT>() == nullptr) continue;
    if (!table_rows(graph, graph[id])) return;
    has_tables = true;
  }
  if (has_tables) ir::rewrite(graph, &rows_as_floats);
}

}  // namespace knap::import
