// The NPU computes functions of FP16 values only behind a convolution.
#include <cmath>

#include "compiler/forms/zone.h"
#include "compiler/passes/by_channel.h"
#include "runtime/ops/conv_driver.h"

namespace knap::forms {
namespace {

using fb::UnaryKind;

// A convolution, as further work is added to it. Each addition says whether it could be made.
class Draft {
 public:
  Draft(Graph& graph, const Node& conv)
      : graph_(graph), op_(*conv.as<fb::ConvT>()), inputs_(conv.inputs) {}

  bool add_line(const std::vector<float>& gains, const std::vector<float>& offsets) {
    if (op_.residual != fb::Residual::None) return false;
    if (ends_with_sums()) {
      scale_sums(gains);
      inputs_[2] =
          ir::binary(graph_, fb::BinaryKind::Add, inputs_[2], ir::constant(graph_, offsets));
      return true;
    }
    const float gain = gains[0];
    if (!is_uniform(gains) || !is_uniform(offsets) || gain <= 0) return false;
    op_.result_offset = op_.result_offset * gain + offsets[0];
    const fb::Function old = op_.activation;
    const bool is_relu = old.kind() == UnaryKind::Clip && old.alpha() == 0;
    if (is_relu) op_.activation = {UnaryKind::Clip, 0, old.beta() * gain};
    if (is_relu || old.kind() == UnaryKind::LeakyRelu || old.kind() == UnaryKind::Identity) {
      scale_sums(gains);
    } else {
      op_.result_gain *= gain;
    }
    return true;
  }

  bool add_function(const fb::Function& function) {
    if (function.kind() == UnaryKind::Affine)
      return add_line({function.alpha()}, {function.beta()});
    if (function.kind() == UnaryKind::Neg) return add_line({-1}, {0});
    if (function.kind() == UnaryKind::Abs) return add_function({UnaryKind::LeakyRelu, -1, 0});
    if (!ends_with_sums() || op_.residual == fb::Residual::AfterActivation) return false;
    if (function.kind() == UnaryKind::HardSigmoid)
      return add_line({function.alpha()}, {function.beta()}) &&
             add_function({UnaryKind::Clip, 0, 1});
    op_.activation = function;
    return true;
  }

  bool add_slopes(const std::vector<float>& slopes) {
    if (is_uniform(slopes)) return add_function({UnaryKind::LeakyRelu, slopes[0], 0});
    if (!ends_with_sums()) return false;
    op_.slopes = slopes;
    return true;
  }

  bool add_residual(ValueId residual) {
    if (op_.residual != fb::Residual::None || op_.groups > 1 || has_half_stages(op_)) return false;
    op_.residual =
        has_activation(op_) ? fb::Residual::AfterActivation : fb::Residual::BeforeActivation;
    inputs_.push_back(residual);
    return true;
  }

  Replacement finish() {
    const bool has_constants = graph_[inputs_[1]].is_constant() && graph_[inputs_[2]].is_constant();
    return has_constants && std::isfinite(op_.result_offset) ? Replacement(graph_.add(op_, inputs_))
                                                             : std::nullopt;
  }

 private:
  static bool is_uniform(const std::vector<float>& values) {
    return std::ranges::count(values, values[0]) == std::ssize(values);
  }

  bool ends_with_sums() const { return !has_activation(op_) && !has_half_stages(op_); }

  void scale_sums(const std::vector<float>& gains) {
    const ValueId list = ir::constant(graph_, gains);
    inputs_[1] = ir::binary(graph_, fb::BinaryKind::Mul, inputs_[1],
                            ir::reshape(graph_, list, {std::ssize(gains), 1, 1, 1}));
    inputs_[2] = ir::binary(graph_, fb::BinaryKind::Mul, inputs_[2], list);
  }

  Graph& graph_;
  fb::ConvT op_;
  std::vector<ValueId> inputs_;
};

class StageFuser {
 public:
  explicit StageFuser(Zone& zone) : zone_(zone), graph_(zone.graph) {}

  Replacement fuse(const Node& node) {
    const ValueId result = node.outputs[0];
    if (graph_[result].type != Type::F32) return std::nullopt;
    const bool is_needed = zone_.feeds_layer(result);
    if (const auto* unary = node.as<fb::UnaryT>()) {
      // After the last layer, FP32 is more exact and costs no further trip.
      if (!is_needed && unary->function.kind() != UnaryKind::Clip) return std::nullopt;
      if (unary->function.kind() == UnaryKind::Square && zone_.holds(node.inputs[0]))
        return ir::binary(graph_, fb::BinaryKind::Mul, node.inputs[0], node.inputs[0]);
      return behind(node.inputs[0], is_needed,
                    [&](Draft& draft) { return draft.add_function(unary->function); });
    }
    if (const auto slopes = channel_slopes(graph_, node))
      return behind(node.inputs[0], is_needed,
                    [&](Draft& draft) { return draft.add_slopes(*slopes); });
    if (const auto line = as_channel_line(graph_, node); line && is_needed)
      return behind(line->input, true,
                    [&](Draft& draft) { return draft.add_line(line->gains, line->offsets); });
    return is_binary(&node, fb::BinaryKind::Add) ? as_residual(node) : std::nullopt;
  }

 private:
  using Addition = FunctionRef<bool(Draft&)>;

  Replacement extended(const Node& conv, Addition add) {
    Draft draft(graph_, conv);
    const ir::Origin origin = graph_.origin();
    graph_.continue_from(conv);
    const Replacement result =
        zone_.attempt([&] { return add(draft) ? draft.finish() : std::nullopt; });
    graph_.set_origin(origin);
    // The peaks were measured on other sums.
    if (result && graph_.producer(*result)->inputs[1] != conv.inputs[1])
      zone_.wishes.measured.erase(partition::layer_key(graph_, conv));
    return result;
  }

  // In the layer that gives `x`, or else in a new one.
  Replacement behind(ValueId x, bool may_add_layer, Addition add) {
    if (!zone_.holds_halves(x)) return std::nullopt;
    const Node* conv = private_conv(graph_, x);
    const Replacement fused = conv != nullptr ? extended(*conv, add) : std::nullopt;
    return fused || !may_add_layer ? fused
                                   : extended(*graph_.producer(ir::identity_layer(graph_, x)), add);
  }

  // The later of the two layers takes the sum, so that neither has to wait.
  Replacement as_residual(const Node& sum) {
    std::vector<ValueId> sides = sum.inputs;
    if (graph_[sides[0]].shape != graph_[sides[1]].shape) return std::nullopt;
    const auto position = [&](ValueId side) {
      return graph_.producer(side) == nullptr ? 0 : graph_.producer(side)->origin.position;
    };
    if (position(sides[0]) <= position(sides[1])) std::swap(sides[0], sides[1]);
    for (const int side : {0, 1}) {
      const Node* conv = private_conv(graph_, sides[side]);
      const ValueId residual = sides[1 - side];
      if (conv == nullptr || !zone_.wishes.include(*conv) || !is_in_halves_anyway(residual))
        continue;
      if (const Replacement fused =
              extended(*conv, [&](Draft& draft) { return draft.add_residual(residual); }))
        return fused;
    }
    return std::nullopt;
  }

  bool is_in_halves_anyway(ValueId value) {
    return zone_.holds(value) || std::ranges::any_of(graph_[value].readers, [&](ir::NodeId id) {
             return zone_.wishes.include(graph_[id]) && graph_[id].inputs[0] == value;
           });
  }

  Zone& zone_;
  Graph& graph_;
};

}  // namespace

void fuse_half_stages(const Request& request) {
  Zone zone(request);
  StageFuser fuser(zone);
  zone.rewrite([&](const Node& node) { return fuser.fuse(node); });
}

}  // namespace knap::forms
