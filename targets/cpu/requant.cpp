#include "targets/cpu/requant.h"

#include <cmath>

#include "compiler/ir/active_range.h"
#include "compiler/ir/tables.h"
#include "compiler/passes/match.h"

namespace knap::cpu {
namespace {

using fb::UnaryKind;
using ir::Graph;
using ir::Node;
using passes::Replacement;

// From sums to bytes of `quant`. A clip is only a clamp. Any other activation is a table over ten
// bits of its input, so that it is applied before the rounding to eight.
std::unique_ptr<fb::RequantT> requant_for(const std::vector<float>& units, const fb::ConvT& conv,
                                          fb::Quant quant) {
  const ir::Curve activation = ir::Curve::of(conv);
  const UnaryKind kind = conv.activation.kind();
  auto requant = std::make_unique<fb::RequantT>();
  float step = quant.scale();
  if (kind == UnaryKind::Identity || kind == UnaryKind::Clip) {
    const auto ends =
        ir::quantized(ir::evaluate(activation, {-ir::kInfinity, ir::kInfinity}), quant);
    requant->zero = quant.zero();
    requant->low = int32_t{ends[0]};
    requant->high = int32_t{ends[1]};
  } else {
    const auto [low, high] = ir::active_range(activation, quant);
    requant->high = kernels::kTableSize - 1;
    step = (high - low) / static_cast<float>(requant->high - 1);
    requant->zero = static_cast<int32_t>(std::ceil(-low / step));
    std::vector<float> inputs(kernels::kTableSize);
    for (int i = 0; i < kernels::kTableSize; ++i)
      inputs[i] = static_cast<float>(i - requant->zero) * step;
    requant->table = ir::quantized(ir::evaluate(activation, inputs), quant);
  }
  for (const float unit : units) requant->scales.push_back(unit / step);
  return requant;
}

bool is_pending(const Graph& graph, const Node* node) {
  const auto* conv = node == nullptr ? nullptr : node->as<fb::ConvT>();
  return conv != nullptr && graph[node->outputs[0]].type == Type::I8 && conv->requant == nullptr &&
         conv->npu_requant == nullptr;
}

Replacement fuse_add(Graph& graph, const Node& node) {
  const auto* add = node.as<fb::QuantizedBinaryT>();
  if (add == nullptr || add->kind != fb::BinaryKind::Add ||
      graph[node.inputs[0]].shape != graph[node.inputs[1]].shape)
    return std::nullopt;
  for (const int side : {1, 0}) {
    const Node* conv = passes::private_conv(graph, node.inputs[side]);
    if (!is_pending(graph, conv)) continue;
    const fb::Quant own = side == 0 ? add->a : add->b;
    const fb::Quant other = side == 0 ? add->b : add->a;
    fb::ConvT op = *conv->as<fb::ConvT>();
    const bool after = passes::has_activation(op);
    op.residual = after ? fb::Residual::AfterActivation : fb::Residual::BeforeActivation;
    op.requant = requant_for(graph[conv->inputs[1]].sum_units, op, after ? own : add->to);
    fb::RequantT& requant = *op.requant;
    requant.residual_gain = other.scale() / add->to.scale();
    requant.residual_offset = static_cast<float>(-other.zero()) * requant.residual_gain;
    if (after) {
      requant.gain = own.scale() / add->to.scale();
      requant.residual_offset +=
          static_cast<float>(add->to.zero()) - static_cast<float>(own.zero()) * requant.gain;
    }
    std::vector<ir::ValueId> inputs = conv->inputs;
    inputs.push_back(node.inputs[1 - side]);
    return passes::add_conv(graph, *conv, op, inputs);
  }
  return std::nullopt;
}

Replacement finish(Graph& graph, const Node& node) {
  if (!is_pending(graph, &node)) return std::nullopt;
  fb::ConvT op = *node.as<fb::ConvT>();
  op.requant =
      requant_for(graph[node.inputs[1]].sum_units, op, graph[node.outputs[0]].quant.single());
  return graph.add(std::move(op), node.inputs);
}

}  // namespace

void lower_int8_convolutions(Graph& graph) {
  ir::rewrite(graph, &fuse_add);
  ir::rewrite(graph, &finish);
}

}  // namespace knap::cpu
