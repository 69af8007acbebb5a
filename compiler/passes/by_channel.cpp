#include "compiler/passes/by_channel.h"

#include <cmath>

#include "compiler/passes/match.h"

namespace knap::passes {
namespace {

bool all_finite(const std::vector<float>& values) {
  return std::ranges::all_of(values, [](float value) { return std::isfinite(value); });
}

std::optional<std::vector<float>> channel_values(const Graph& graph, const Node& node, int side) {
  const ir::Value& operand = graph[node.inputs[side]];
  const Shape& shape = graph[node.inputs[1 - side]].shape;
  if (!operand.is_constant() || operand.type != Type::F32 || shape.rank() != 4 ||
      shape.count() == 0)
    return std::nullopt;
  const Shape channels{1, shape[1], 1, 1};
  if (broadcast(operand.shape, channels) != channels) return std::nullopt;
  const std::span<const float> given = operand.elements<float>();
  std::vector<float> values(given.begin(), given.end());
  values.resize(shape[1], given[0]);
  return all_finite(values) ? std::optional(values) : std::nullopt;
}

}  // namespace

std::optional<ChannelLine> as_channel_line(const Graph& graph, const Node& node) {
  using enum fb::BinaryKind;
  const auto* binary = node.as<fb::BinaryT>();
  if (binary == nullptr || binary->kind > Div) return std::nullopt;
  for (const int side : {1, 0}) {
    const auto values = channel_values(graph, node, side);
    if (!values || (binary->kind == Div && side == 0)) continue;
    ChannelLine line{node.inputs[1 - side]};
    const bool subtracts = binary->kind == Sub;
    for (const float value : *values) {
      if (binary->kind == Add || subtracts) {
        line.gains.push_back(subtracts && side == 0 ? -1 : 1);
        line.offsets.push_back(subtracts && side == 1 ? -value : value);
      } else {
        line.gains.push_back(binary->kind == Mul ? value : 1 / value);
        line.offsets.push_back(0);
      }
    }
    if (all_finite(line.gains)) return line;
  }
  return std::nullopt;
}

std::optional<std::vector<float>> channel_slopes(const Graph& graph, const Node& node) {
  return is_binary(&node, fb::BinaryKind::Prelu) ? channel_values(graph, node, 1) : std::nullopt;
}

}  // namespace knap::passes
