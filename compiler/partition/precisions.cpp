#include "compiler/partition/precisions.h"

#include <cmath>

#include "compiler/ir/linear.h"
#include "compiler/partition/node_costs.h"
#include "compiler/passes/match.h"
#include "runtime/core/half.h"

namespace knap::partition {
namespace {

class HalfChooser {
 public:
  HalfChooser(ir::Graph& graph, const Target& target, const Fp16Wishes& wishes)
      : graph_(graph), target_(target), wishes_(wishes), needed_(values_before_layers(graph)) {}

  HalfScalings run() {
    sizes_ = estimate_sizes(graph_, wishes_.measured);
    for (const ir::NodeId id : graph_.order()) {
      const ir::Node& node = graph_[id];
      if (graph_[node.outputs[0]].type != Type::F32) continue;
      graph_.set_origin(node.origin);
      if (auto scaling = Fp16Wishes::is_layer(node) ? layer(node) : between_layers(node))
        halves_[node.outputs[0]] = std::move(*scaling);
    }
    graph_.prune();
    return std::move(halves_);
  }

 private:
  using Choice = std::optional<HalfScaling>;

  const HalfForm* form_of(ir::ValueId value) const {
    const auto found = halves_.find(value);
    return found != halves_.end() && found->second.ends_in_halves() ? &found->second.output
                                                                    : nullptr;
  }

  // The input has no exponents.
  void take_out_zeros(const ir::Node& node, size_t input) {
    const ir::ValueId given = node.inputs[input];
    if (form_of(given)->zeros.empty()) return;
    if (!without_zeros_.contains(given)) {
      without_zeros_[given] = ir::identity_layer(graph_, given);
      halves_[without_zeros_[given]] = {{*form_of(given), {}, {}}};
    }
    graph_.set_input(node, input, without_zeros_[given]);
  }

  Choice layer(const ir::Node& node) {
    if (!wishes_.include(node) || !target_.offer(graph_, node, Type::F16).arithmetic) return {};
    if (node.as<fb::ConvT>() == nullptr) return HalfScaling{{{}, {}}};
    if (passes::sums_integers(graph_, node)) return {};
    const LayerSizes& sizes = sizes_.at(node.outputs[0]);
    Choice scaling = scale_layer(graph_, node, sizes, form_of(node.inputs[0]));
    // The CPU's tile fits its input to FP16 in each run. A layer that needs more stays FP32.
    if (!scaling || !target_.traits().has_npu)
      return scaling && scaling->is_unscaled() ? scaling : Choice();
    take_input_zeros(node, *scaling);
    choose_table(*node.as<fb::ConvT>(), sizes, *scaling);
    if (scaling->ends_in_halves()) set_result_zeros(node, *scaling);
    return scaling;
  }

  // They go into the bias, but padding has one value for all channels.
  void take_input_zeros(const ir::Node& conv, HalfScaling& scaling) {
    const HalfForm* given = form_of(conv.inputs[0]);
    if (given == nullptr || given->exponents != scaling.inputs[0].exponents) return;
    if (std::ranges::max(conv.as<fb::ConvT>()->pads) == 0 ||
        (given->has_one_zero() && std::abs(given->zero(0)) <= kLargestHalf)) {
      scaling.inputs[0] = *given;
    } else if (given->exponents.empty()) {
      take_out_zeros(conv, 0);
    }
  }

  // A table's error is the same for all values, so tiny ones would drown in it.
  void choose_table(const fb::ConvT& op, const LayerSizes& sizes, HalfScaling& scaling) const {
    const std::optional<float> offset = target_.table_offset(ir::Curve::of(op));
    if (!offset) return;
    scaling.table_offset = *offset;
    if (ir::evaluate(op.activation, {0})[0] != 0) return;
    for (size_t k = 0; k < sizes.sums.size(); ++k)
      scaling.keeps_activation &=
          std::max(sizes.sums[k], sizes.sums_count_from[k]) >= kLeastTableInput;
  }

  void set_result_zeros(const ir::Node& conv, HalfScaling& scaling) const {
    const fb::ConvT& op = *conv.as<fb::ConvT>();
    if (op.residual != fb::Residual::None) {
      const HalfForm* given = form_of(conv.inputs[3]);
      const bool fits = given != nullptr && given->exponents == scaling.output.exponents;
      scaling.inputs[3] = fits ? *given : scaling.output;
    }
    std::vector<float> zeros;
    for (int64_t k = 0; k < graph_[conv.outputs[0]].shape[1]; ++k) {
      zeros.push_back(
          scaling.table_offset - std::ldexp(op.result_offset, scaling.output.exponent(k)) +
          (op.residual == fb::Residual::AfterActivation ? scaling.inputs[3].zero(k) : 0));
    }
    scaling.output = HalfForm::of(scaling.output.exponents, zeros);
  }

  Choice between_layers(const ir::Node& node) {
    const auto is_half = [&](ir::ValueId input) { return form_of(input) != nullptr; };
    if (!target_.traits().has_npu || !std::ranges::all_of(node.inputs, is_half)) return {};
    if (const auto* softmax = node.as<fb::SoftmaxT>()) {
      // Between attention's two products, the CPU spares itself two conversions.
      const bool stays = softmax->axis == 1 && !softmax->logarithm &&
                         graph_.produced_by<fb::PackedProductT>(node.inputs[0]) != nullptr;
      return stays ? Choice(HalfScaling{{{}}}) : Choice();
    }
    const Offer offer = target_.offer(graph_, node, Type::F16);
    if (!offer.is_for_npu() || (!needed_.contains(node.outputs[0]) && !is_quicker(node, offer)))
      return {};
    return node.as<fb::BinaryT>() != nullptr ? arithmetic(node) : moved(node);
  }

  // After the last layer, the CPU would convert the node's inputs in place of its result.
  bool is_quicker(const ir::Node& node, const Offer& offer) const {
    const FrameCosts& costs = target_.traits().costs;
    float on_cpu =
        time_on_cpu(graph_, node, costs) - costs.conversion(graph_[node.outputs[0]].shape);
    for (const ir::ValueId input : node.inputs) on_cpu += costs.conversion(graph_[input].shape);
    return offer.needs_step && offer.microseconds < on_cpu;
  }

  HalfScaling with_given_inputs(const ir::Node& node) const {
    HalfScaling scaling;
    for (const ir::ValueId input : node.inputs) scaling.inputs.push_back(*form_of(input));
    return scaling;
  }

  Choice arithmetic(const ir::Node& node) {
    using enum fb::BinaryKind;
    const fb::BinaryKind kind = node.as<fb::BinaryT>()->kind;
    const HalfForm a = *form_of(node.inputs[0]), b = *form_of(node.inputs[1]);
    const bool adds = kind == Add || kind == Sub;
    const bool keeps_form = adds || (kind != Mul && a == b);
    if (a.exponents != b.exponents || (!keeps_form && !a.exponents.empty())) return {};
    if (!keeps_form) {
      // The first operand can lose one zero on its way in.
      if (!a.has_one_zero()) take_out_zeros(node, 0);
      take_out_zeros(node, 1);
      return with_given_inputs(node);
    }
    std::vector<float> zeros;
    for (int64_t c = 0; c < graph_[node.outputs[0]].shape[1]; ++c)
      zeros.push_back(!adds ? a.zero(c) : a.zero(c) + (kind == Add ? b.zero(c) : -b.zero(c)));
    return HalfScaling{{a, b}, HalfForm::of(a.exponents, zeros)};
  }

  // Each channel takes its form along.
  Choice moved(const ir::Node& node) const {
    HalfScaling scaling = with_given_inputs(node);
    std::vector<std::pair<int, float>> forms;
    for (size_t i = 0; i < node.inputs.size(); ++i) {
      for (int64_t c = 0; c < graph_[node.inputs[i]].shape[1]; ++c)
        forms.emplace_back(scaling.inputs[i].exponent(c), scaling.inputs[i].zero(c));
    }
    const int64_t channels = graph_[node.outputs[0]].shape[1];
    if (const auto* spread = node.as<fb::DepthToSpaceT>()) {
      const int64_t group = std::ssize(forms) / (spread->rows * spread->columns);
      for (int64_t c = 0; c < std::ssize(forms); ++c) {
        if (c % group < channels && forms[c] != forms[c % group]) return {};
      }
    }
    if (node.as<fb::ReshapeT>() != nullptr && channels != std::ssize(forms)) {
      if (std::ranges::count(forms, forms[0]) != std::ssize(forms)) return {};
      forms.assign(channels, std::pair(forms[0]));
    }
    const int64_t first = node.as<fb::SliceT>() != nullptr ? node.as<fb::SliceT>()->starts[1] : 0;
    HalfForm form;
    for (const auto& [exponent, zero] : std::span(forms).subspan(first, channels)) {
      form.exponents.push_back(exponent);
      form.zeros.push_back(zero);
    }
    scaling.output = HalfForm::of(form.exponents, form.zeros);
    return scaling;
  }

  ir::Graph& graph_;
  const Target& target_;
  const Fp16Wishes& wishes_;
  std::set<ir::ValueId> needed_;
  std::map<ir::ValueId, LayerSizes> sizes_;
  std::map<ir::ValueId, ir::ValueId> without_zeros_;
  HalfScalings halves_;
};

}  // namespace

std::set<ir::ValueId> values_before_layers(const ir::Graph& graph) {
  const std::vector<ir::NodeId> order = graph.order();
  std::set<ir::ValueId> values;
  for (auto id = order.rbegin(); id != order.rend(); ++id) {
    const ir::Node& node = graph[*id];
    const auto is_needed = [&](ir::ValueId output) { return values.contains(output); };
    if (Fp16Wishes::is_layer(node) || std::ranges::any_of(node.outputs, is_needed))
      values.insert(node.inputs.begin(), node.inputs.end());
  }
  return values;
}

HalfScalings choose_halves(ir::Graph& graph, const Target& target, const Fp16Wishes& wishes) {
  return wishes.layers.empty() ? HalfScalings() : HalfChooser(graph, target, wishes).run();
}

}  // namespace knap::partition
