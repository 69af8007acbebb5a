#include "compiler/partition/conversions.h"

#include <cmath>
#include <map>

#include "compiler/ir/builder.h"
#include "compiler/ir/rewrite.h"
#include "compiler/partition/layouts.h"

namespace knap::partition {
namespace {

using ir::Graph;
using ir::Node;
using ir::ValueId;

Exponents or_none(const Exponents& exponents) {
  return is_unscaled(exponents) ? Exponents{} : exponents;
}

std::vector<float> powers_of_two(const Exponents& exponents, int sign) {
  std::vector<float> factors;
  for (const int exponent : exponents) factors.push_back(std::ldexp(1.F, sign * exponent));
  return factors;
}

class Converter {
 public:
  Converter(const Graph& source, const HalfScalings& halves)
      : source_(source), halves_(halves), to_(source), graph_(to_.graph) {}

  Graph run() {
    for (const ir::NodeId id : source_.order())
      in_context([&] { return describe(source_[id]); }, [&] { add(source_[id]); });
    graph_.set_origin(graph_.origin());
    return to_.finish([&](ValueId value) { return in_form(value, {}); });
  }

  const ir::Counterparts& counterparts() const { return to_.counterparts(); }

 private:
  void add(const Node& node) {
    graph_.set_origin(node.origin);  // conversions run on the CPU
    std::vector<ValueId> inputs;
    for (size_t i = 0; i < node.inputs.size(); ++i)
      inputs.push_back(in_form(node.inputs[i], form_read(source_, node, i, halves_)));
    fb::OpUnion op = node.op;
    if (auto* image = op.AsImage()) image->lanes = node.assignment.lanes;
    if (op.AsConv() != nullptr && node.assignment.has_half_tensors())
      return add_half_convolution(node, inputs);
    if (op.AsConv() != nullptr && node.assignment.precision == Type::F16)
      inputs[1] = ir::cast(graph_, inputs[1], Type::F16);
    to_.copy(node, op, inputs);
  }

  void add_half_convolution(const Node& node, const std::vector<ValueId>& inputs) {
    const HalfScaling& scaling = halves_.at(node.outputs[0]);
    fb::ConvT op = *node.as<fb::ConvT>();
    const fb::Function activation = op.activation;
    if (!scaling.keeps_activation) op.activation = {};
    const auto [weights, bias] = scaled_parameters(graph_, {node.op, inputs}, scaling);
    graph_.continue_from(node);
    ValueId result = with_scales(graph_.add(op, {inputs[0], weights, bias}), scaling.output);
    const auto reference = source_[node.outputs[0]].reference;
    if (reference && scaling.keeps_bias && !scaling.keeps_activation)
      graph_.set_reference(result, {reference->value, true});

    graph_.set_origin(node.origin);
    if (!scaling.ends_in_halves()) result = widened(result, scaling.output);
    if (!scaling.keeps_bias) result = by_channel(fb::BinaryKind::Add, result, inputs[2]);
    if (!scaling.keeps_activation)
      result = graph_.add(fb::UnaryT{.function = activation}, {result});
    to_.bind(node.outputs[0], result);
  }

  ValueId in_form(ValueId source, const Form& form) {
    if (form == form_written(source_, source, halves_)) return to_(source);
    if (!made_.contains({source, form})) {
      const ValueId value = convert(source, form);
      made_[{source, form}] = value;
    }
    return made_[{source, form}];
  }

  ValueId convert(ValueId source, const Form& form) {
    const Form given = form_written(source_, source, halves_);
    if (form.halves && form.halves->empty())
      return ir::cast(graph_, in_form(source, {form.lanes}), Type::F16);
    if (form.halves) {
      const ValueId scaled = rescaled(in_form(source, {given.lanes}), *form.halves, 1);
      return with_scales(ir::cast(graph_, relaid(scaled, form.lanes), Type::F16), *form.halves);
    }
    if (given.halves && form.lanes == given.lanes)
      return widened_as_its_layer(source, *given.halves);
    const int from = form.lanes == 0 ? given.lanes : 0;
    return relaid(in_form(source, {from}), form.lanes);
  }

  // A run that leaves FP16's range names the step that finds it.
  ValueId widened_as_its_layer(ValueId source, const Exponents& exponents) {
    const ir::Origin reader = graph_.origin();
    ir::Origin layer = source_.producer(source)->origin;
    layer.position = reader.position;
    graph_.set_origin(layer);
    const ValueId result = widened(to_(source), exponents);
    graph_.set_origin(reader);
    return result;
  }

  ValueId widened(ValueId x, const Exponents& exponents) {
    return rescaled(ir::cast(graph_, x, Type::F32), exponents, -1);
  }

  ValueId with_scales(ValueId x, const Exponents& exponents) {
    if (!is_unscaled(exponents)) graph_.set_quant(x, {powers_of_two(exponents, -1), {0}});
    return x;
  }

  ValueId rescaled(ValueId x, const Exponents& exponents, int sign) {
    if (is_unscaled(exponents)) return x;
    const std::vector<float> factors = powers_of_two(exponents, sign);
    if (std::ranges::count(factors, factors[0]) == std::ssize(factors))
      return ir::unary(graph_, x, fb::UnaryKind::Affine, factors[0], 0);
    return by_channel(fb::BinaryKind::Mul, x, ir::constant(graph_, factors));
  }

  ValueId by_channel(fb::BinaryKind kind, ValueId x, ValueId list) {
    const ValueId column = ir::reshape(graph_, list, {1, graph_[x].shape[1], 1, 1});
    return ir::binary(graph_, kind, x, relaid(column, graph_[x].lanes));
  }

  ValueId relaid(ValueId x, int lanes) {
    if (graph_[x].lanes == lanes) return x;
    const ir::Quant quant = graph_[x].quant;
    if (lanes != 0) x = ir::reshape(graph_, relaid(x, 0), with_four_axes(graph_[x].shape));
    x = graph_.add(fb::RelayoutT{.lanes = static_cast<uint8_t>(lanes)}, {x});
    graph_.set_quant(x, quant);
    return x;
  }

  const Graph& source_;
  const HalfScalings& halves_;
  ir::Rebuilder to_;
  Graph& graph_;
  std::map<std::pair<ValueId, Form>, ValueId> made_;
};

}  // namespace

Form form_written(const Graph& graph, ValueId value, const HalfScalings& halves) {
  Form form{lanes_written(graph, value)};
  const Node* producer = graph.producer(value);
  if (producer != nullptr && producer->assignment.has_half_tensors() &&
      halves.at(value).ends_in_halves())
    form.halves = or_none(halves.at(value).output);
  return form;
}

Form form_read(const Graph& graph, const Node& node, size_t input, const HalfScalings& halves) {
  Form form{lanes_read(graph, node, input)};
  if (form.lanes != 0 && node.assignment.has_half_tensors())
    form.halves = or_none(halves.at(node.outputs[0]).input);
  return form;
}

ir::Counterparts insert_conversions(Graph& graph, const HalfScalings& halves) {
  Converter converter(graph, halves);
  graph = converter.run();
  return converter.counterparts();
}

ir::Counterparts lay_out(Graph& graph) {
  choose_layouts(graph);
  return insert_conversions(graph);
}

}  // namespace knap::partition
