#include <cmath>

#include "compiler/passes/match.h"

namespace knap::passes {
namespace {

using fb::BinaryKind;
using fb::UnaryKind;

// value = gain * source + offset
struct Line {
  ValueId source;
  float gain = 1;
  float offset = 0;
};

bool near(float a, float b) { return std::abs(a - b) <= 1e-6F * std::abs(b); }

// One step back through arithmetic with a single number.
std::optional<Line> line_before(const Graph& graph, ValueId value) {
  const Node* node = graph.producer(value);
  if (node == nullptr || node->as<fb::BinaryT>() == nullptr) return std::nullopt;
  for (const int side : {1, 0}) {
    const auto number = ir::scalar_of(graph, node->inputs[side]);
    const ValueId source = node->inputs[1 - side];
    if (!number || graph[source].shape != graph[value].shape) continue;
    if (is_binary(node, BinaryKind::Add)) return Line{source, 1, *number};
    if (is_binary(node, BinaryKind::Mul)) return Line{source, *number, 0};
    if (is_binary(node, BinaryKind::Div) && side == 1) return Line{source, 1 / *number, 0};
  }
  return std::nullopt;
}

// Whether value = relu6(x + 3).
bool is_shifted_relu6(const Graph& graph, ValueId value, ValueId x) {
  const Node* clip = graph.producer(value);
  if (!is_unary(clip, UnaryKind::Clip)) return false;
  const fb::Function& range = clip->as<fb::UnaryT>()->function;
  const auto shift = line_before(graph, clip->inputs[0]);
  return range.alpha() == 0 && range.beta() == 6 && shift && shift->source == x &&
         shift->offset == 3;
}

// Whether value = 1 + erf(x / sqrt(2)).
bool is_gaussian_gate(const Graph& graph, ValueId value, ValueId x) {
  const auto sum = line_before(graph, value);
  if (!sum || sum->offset != 1 || !is_unary(graph.producer(sum->source), UnaryKind::Erf))
    return false;
  const auto scaled = line_before(graph, graph.producer(sum->source)->inputs[0]);
  return scaled && scaled->source == x && near(scaled->gain, std::sqrt(0.5F));
}

// The function that gain * x * gate is, if it has a name.
std::optional<UnaryKind> gated(const Graph& graph, ValueId x, ValueId gate, float gain) {
  const Node* node = graph.producer(gate);
  if (near(gain, 1) && node != nullptr && node->inputs[0] == x) {
    if (is_unary(node, UnaryKind::Sigmoid)) return UnaryKind::Silu;
    if (is_unary(node, UnaryKind::HardSigmoid)) {
      const fb::Function& line = node->as<fb::UnaryT>()->function;
      if (near(line.alpha(), 1.F / 6) && line.beta() == 0.5F) return UnaryKind::HardSwish;
    }
  }
  if (near(gain, 1.F / 6) && is_shifted_relu6(graph, gate, x)) return UnaryKind::HardSwish;
  if (near(gain, 0.5F) && is_gaussian_gate(graph, gate, x)) return UnaryKind::Gelu;
  return std::nullopt;
}

Line without_factor(const Graph& graph, ValueId value) {
  const auto line = line_before(graph, value);
  return line && line->offset == 0 ? *line : Line{value};
}

// Exporters put the constant factor on x, on the gate or on their product.
Replacement find(Graph& graph, const Node& node) {
  const Line outer = without_factor(graph, node.outputs[0]);
  const Node* product = graph.producer(outer.source);
  if (!is_binary(product, BinaryKind::Mul)) return std::nullopt;
  for (const int side : {0, 1}) {
    const Line gate = without_factor(graph, product->inputs[1 - side]);
    for (const Line& x :
         {Line{product->inputs[side]}, without_factor(graph, product->inputs[side])}) {
      if (const auto kind = gated(graph, x.source, gate.source, outer.gain * x.gain * gate.gain)) {
        return ir::unary(graph, x.source, *kind);
      }
    }
  }
  return std::nullopt;
}

}  // namespace

void find_activations(Graph& graph) { ir::rewrite(graph, &find); }

}  // namespace knap::passes
