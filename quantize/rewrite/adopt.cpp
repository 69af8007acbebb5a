#include "quantize/rewrite/adopt.h"

#include <cmath>
#include <map>

#include "compiler/ir/tables.h"
#include "compiler/passes/match.h"
#include "quantize/rewrite/region.h"

namespace knap::quantize {
namespace {

using ir::Node;
using ir::Quant;
using ir::ValueId;

// Follows bytes from where they are made to where they turn real again, through the operators that
// move them, and repeats those moves on the real values.
class Pinner {
 public:
  explicit Pinner(ir::Graph& graph) : graph_(graph) {}

  passes::Replacement visit(const Node& node) {
    const auto found = codes_.find(node.inputs[0]);
    std::optional<Code> code = found == codes_.end() ? std::nullopt : std::optional(found->second);
    if (const auto* dequantize = node.as<fb::DequantizeT>()) {
      if (code && code->shift == 0 && same_grid(code->real, dequantize->quant)) return code->real;
      if (!code || dequantize->quant.scale() != 1) {
        // Bytes from elsewhere, such as the model's input.
        graph_.set_pin(node.outputs[0], dequantize->quant);
        return std::nullopt;
      }
      code->shift -= dequantize->quant.zero();
    } else if (const auto* quantize = node.as<fb::QuantizeT>()) {
      const bool undoes_shift =
          code && quantize->quant.scale() == 1 && code->shift + quantize->quant.zero() == 0;
      code = Code{undoes_shift ? code->real : pinned(node.inputs[0], quantize->quant), 0};
    } else if (code) {
      code = carried(node, *code);
    }
    if (code) codes_[node.outputs[0]] = *code;
    return std::nullopt;
  }

 private:
  // A value that holds the signed bytes of `real`, plus `shift`.
  struct Code {
    ValueId real;
    int shift;
  };

  bool same_grid(ValueId real, fb::Quant quant) const {
    const std::optional<fb::Quant>& pin = graph_[real].pin;
    return pin && Quant::from(*pin) == Quant::from(quant);
  }

  ValueId pinned(ValueId x, fb::Quant quant) {
    const std::vector<float> levels = ir::real_values(quant);
    const ValueId clipped =
        ir::unary(graph_, x, fb::UnaryKind::Clip, levels.front(), levels.back());
    graph_.set_pin(clipped, quant);
    return clipped;
  }

  // Of a clip by whole numbers, as training with fewer levels than a byte has exports it.
  std::optional<std::pair<float, float>> bounds_of(const Node& node) {
    std::pair bounds(-ir::kInfinity, ir::kInfinity);
    const bool raises = passes::is_binary(&node, fb::BinaryKind::Max);
    if (passes::is_unary(&node, fb::UnaryKind::Clip)) {
      bounds = {node.as<fb::UnaryT>()->function.alpha(), node.as<fb::UnaryT>()->function.beta()};
    } else if ((raises || passes::is_binary(&node, fb::BinaryKind::Min)) &&
               graph_[node.inputs[1]].is_constant() && graph_[node.inputs[1]].shape.count() == 1 &&
               graph_[node.inputs[0]].shape == graph_[node.outputs[0]].shape) {
      (raises ? bounds.first : bounds.second) = ir::floats_of(graph_, node.inputs[1])[0];
    } else {
      return std::nullopt;
    }
    const bool are_whole =
        bounds.first == std::floor(bounds.first) && bounds.second == std::floor(bounds.second);
    return are_whole ? std::optional(bounds) : std::nullopt;
  }

  std::optional<Code> clipped(const Code& code, fb::Quant quant, std::pair<float, float> bounds) {
    const float low = bounds.first - static_cast<float>(code.shift),
                high = bounds.second - static_cast<float>(code.shift);
    if (low > 127 || high < -128 || low > high) return std::nullopt;
    const std::vector<float> levels = ir::real_values(quant);
    float least = levels[static_cast<size_t>(std::max(low, -128.F) + 128)];
    float most = levels[static_cast<size_t>(std::min(high, 127.F) + 128)];
    ValueId x = code.real;
    // In one step with the clip that rounds.
    if (const Node* before = graph_.producer(x); passes::is_unary(before, fb::UnaryKind::Clip)) {
      const fb::Function& first = before->as<fb::UnaryT>()->function;
      std::tie(least, most) =
          std::pair(std::clamp(first.alpha(), least, most), std::clamp(first.beta(), least, most));
      x = before->inputs[0];
    }
    const ValueId result = ir::unary(graph_, x, fb::UnaryKind::Clip, least, most);
    graph_.set_pin(result, quant);
    return Code{result, code.shift};
  }

  std::optional<Code> carried(const Node& node, const Code& code) {
    if (const auto* cast = node.as<fb::CastT>()) {
      const bool fits = cast->to == Type::F32 || cast->to == Type::I32 || cast->to == Type::I64 ||
                        (cast->to == Type::U8 && code.shift == 128) ||
                        (cast->to == Type::I8 && code.shift == 0);
      return fits ? std::optional(code) : std::nullopt;
    }
    const fb::Quant quant = graph_[code.real].pin.value_or(fb::Quant());
    if (const auto bounds = bounds_of(node)) return clipped(code, quant, *bounds);
    if (const auto* remap = node.as<fb::RemapT>(); remap != nullptr && pads(*remap))
      return std::nullopt;
    if (!only_moves(node) && node.as<fb::ConcatT>() == nullptr) return std::nullopt;
    std::vector<ValueId> reals;
    for (const ValueId input : node.inputs) {
      if (!codes_.contains(input) || codes_[input].shift != code.shift ||
          !same_grid(codes_[input].real, quant))
        return std::nullopt;
      reals.push_back(codes_[input].real);
    }
    const ValueId moved = graph_.add_node(node.op, reals)[0];
    graph_.set_pin(moved, quant);
    return Code{moved, code.shift};
  }

  ir::Graph& graph_;
  std::map<ValueId, Code> codes_;
};

}  // namespace

bool is_quantized(const ir::Graph& graph) {
  return std::ranges::any_of(
      graph.order(), [&](ir::NodeId id) { return graph[id].as<fb::DequantizeT>() != nullptr; });
}

void pin_scales(ir::Graph& graph) {
  Pinner pinner(graph);
  // Nothing is replaced until the end, as that would drop the real values not yet in use.
  std::vector<std::pair<ValueId, ValueId>> replacements;
  for (const ir::NodeId id : graph.order()) {
    graph.set_origin(graph[id].origin);
    if (const auto real = pinner.visit(graph[id]))
      replacements.emplace_back(graph[id].outputs[0], *real);
  }
  for (const auto& [from, to] : replacements) graph.replace(from, to);
  graph.prune();
}

}  // namespace knap::quantize
