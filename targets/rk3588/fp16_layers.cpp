#include "targets/rk3588/fp16_layers.h"

#include <cmath>
#include <map>

#include "compiler/passes/fp16_scaling.h"
#include "compiler/passes/match.h"
#include "targets/rk3588/conv_shape.h"

namespace knap::rk3588 {
namespace {

std::vector<float> powers_of_two(const passes::Exponents& exponents, int sign) {
  std::vector<float> factors;
  for (const int exponent : exponents) factors.push_back(std::ldexp(1.F, sign * exponent));
  return factors;
}

ir::ValueId rescaled(ir::Graph& graph, ir::ValueId x, const passes::Exponents& exponents,
                     int sign) {
  if (passes::is_unscaled(exponents)) return x;
  const std::vector<float> factors = powers_of_two(exponents, sign);
  if (std::ranges::count(factors, factors[0]) == std::ssize(factors))
    return ir::unary(graph, x, fb::UnaryKind::Affine, factors[0], 0);
  return ir::binary(graph, fb::BinaryKind::Mul, x,
                    ir::constant(graph, {1, std::ssize(factors), 1, 1}, factors));
}

}  // namespace

void convolutions_to_fp16(ir::Graph& whole, bool proven_only, const LayerNames& layers,
                          const passes::MeasuredPeaks& measured) {
  const auto scalings = passes::choose_fp16_scaling(whole, measured, [&](const ir::Node& conv) {
    ConvShape shape = shape_of(whole, conv, proven_only);
    shape.in.type = Type::F16;
    return layers.contains(conv.origin.name) && !broken_limit(shape);
  });
  std::map<std::pair<ir::ValueId, passes::Exponents>, ir::ValueId> halves;
  ir::rewrite(whole, [&](ir::Graph& graph, const ir::Node& node) -> passes::Replacement {
    if (!scalings.contains(node.outputs[0])) return std::nullopt;
    const passes::HalfScaling& scaling = scalings.at(node.outputs[0]);
    const auto [input, is_new] = halves.try_emplace({node.inputs[0], scaling.input});
    if (is_new)
      input->second = ir::cast(graph, rescaled(graph, node.inputs[0], scaling.input, 1), Type::F16);
    fb::ConvT op = *node.as<fb::ConvT>();
    const fb::Function activation = op.activation;
    if (!scaling.keeps_activation) op.activation = {};
    const auto [weights, bias] = passes::scaled_parameters(graph, node, scaling);
    const ir::ValueId half = graph.add(op, {input->second, weights, bias});
    if (!passes::is_unscaled(scaling.output))
      graph.set_quant(half, {powers_of_two(scaling.output, -1), {0}});

    ir::ValueId result = rescaled(graph, ir::cast(graph, half, Type::F32), scaling.output, -1);
    if (!scaling.keeps_bias) {
      result = ir::binary(graph, fb::BinaryKind::Add, result,
                          ir::reshape(graph, node.inputs[2], {1, graph[half].shape[1], 1, 1}));
    }
    if (!scaling.keeps_activation) result = graph.add(fb::UnaryT{.function = activation}, {result});
    if (scaling.keeps_bias && scaling.keeps_activation) halves[{result, scaling.output}] = half;
    return result;
  });
}

}  // namespace knap::rk3588
