#include "compiler/partition/conversions.h"

#include <cmath>
#include <map>

#include "compiler/ir/builder.h"
#include "compiler/ir/rewrite.h"
#include "compiler/partition/layouts.h"
#include "runtime/core/half.h"
#include "runtime/ops/conv_driver.h"
#include "runtime/ops/unary.h"

namespace knap::partition {
namespace {

using ir::Graph;
using ir::Node;
using ir::ValueId;

std::vector<float> powers_of_two(const std::vector<int>& exponents, int sign) {
  std::vector<float> factors;
  for (const int exponent : exponents) factors.push_back(std::ldexp(1.F, sign * exponent));
  return factors;
}

ir::Assignment conversion() {
  return {.cpu_reason = "it converts between the NPU's form and the CPU's"};
}

// With its sums and bias only.
fb::ConvT without_stages(fb::ConvT op) {
  op.activation = {};
  op.residual = fb::Residual::None;
  op.slopes.clear();
  op.result_gain = 1;
  op.result_offset = 0;
  return op;
}

class Converter {
 public:
  Converter(const Graph& source, const HalfScalings& halves)
      : source_(source), halves_(halves), to_(source), graph_(to_.graph) {}

  Graph run() {
    for (const ir::NodeId id : source_.order())
      in_context([&] { return describe(source_[id]); }, [&] { add(source_[id]); });
    graph_.set_origin(graph_.origin(), conversion());
    return to_.finish([&](ValueId value) { return in_form(value, {}); });
  }

  const ir::Counterparts& counterparts() const { return to_.counterparts(); }

 private:
  void add(const Node& node) {
    graph_.set_origin(node.origin, conversion());
    std::vector<ValueId> inputs;
    for (size_t i = 0; i < node.inputs.size(); ++i)
      inputs.push_back(in_form(node.inputs[i], form_read(source_, node, i, halves_)));
    fb::OpUnion op = node.op;
    if (auto* image = op.AsImage()) image->lanes = node.assignment.lanes;
    if (auto* binary = op.AsBinary(); binary != nullptr && node.assignment.has_half_tensors()) {
      const HalfScaling& scaling = halves_.at(node.outputs[0]);
      if (binary->kind > fb::BinaryKind::Sub && scaling.output.zeros.empty())
        binary->offset = 0 - scaling.inputs[0].zero(0);
    }
    if (op.AsConv() != nullptr && graph_[inputs[0]].type != Type::I8)
      return add_float_convolution(node, inputs);
    to_.copy(node, op, inputs);
    if (node.assignment.has_half_tensors())
      with_scales(to_(node.outputs[0]), halves_.at(node.outputs[0]).output);
  }

  void add_float_convolution(const Node& node, std::vector<ValueId> inputs) {
    if (node.assignment.has_half_tensors()) return add_half_convolution(node, inputs);
    const fb::ConvT& op = *node.as<fb::ConvT>();
    if (node.assignment.precision == Type::F16) inputs[1] = ir::cast(graph_, inputs[1], Type::F16);
    if (as_activation(op.activation) && !has_half_stages(op))
      return to_.copy(node, node.op, inputs);
    graph_.continue_from(node);
    const ValueId sums = graph_.add(without_stages(op), {inputs[0], inputs[1], inputs[2]});
    to_.bind(node.outputs[0], stages_in_fp32(sums, op, inputs.back()));
  }

  void add_half_convolution(const Node& node, std::vector<ValueId> inputs) {
    const HalfScaling& scaling = halves_.at(node.outputs[0]);
    const fb::ConvT& whole = *node.as<fb::ConvT>();
    fb::ConvT op = scaling.ends_in_halves() ? whole : without_stages(whole);
    if (scaling.ends_in_halves()) op.result_offset = scaling.table_offset;
    if (std::ranges::max(op.pads) > 0)
      op.pad_half = half_to_float(float_to_half(scaling.inputs[0].zero(0)));
    const ValueId bias = inputs[2], residual = inputs.back();
    std::tie(inputs[1], inputs[2]) = scaled_parameters(graph_, {node.op, inputs}, scaling);
    if (op.residual == fb::Residual::None) inputs.resize(3);
    graph_.continue_from(node);
    ValueId result = with_scales(graph_.add(op, inputs), scaling.output);
    if (scaling.ends_in_halves()) return to_.bind(node.outputs[0], result);

    const auto reference = source_[node.outputs[0]].reference;
    if (reference && scaling.keeps_bias && whole.residual == fb::Residual::None)
      graph_.set_reference(result, {reference->value, true});
    graph_.set_origin(node.origin,
                      {.cpu_reason = "FP16 cannot hold the layer's values at this point"});
    result = widened(result, scaling.output);
    if (!scaling.keeps_bias) result = by_channel(fb::BinaryKind::Add, result, bias);
    to_.bind(node.outputs[0], stages_in_fp32(result, whole, residual));
  }

  ValueId stages_in_fp32(ValueId x, const fb::ConvT& op, ValueId residual) {
    const auto add_if = [&](fb::Residual place) {
      if (op.residual == place) x = ir::binary(graph_, fb::BinaryKind::Add, x, residual);
    };
    add_if(fb::Residual::BeforeActivation);
    if (op.activation.kind() != fb::UnaryKind::Identity)
      x = graph_.add(fb::UnaryT{.function = op.activation}, {x});
    if (!op.slopes.empty())
      x = by_channel(fb::BinaryKind::Prelu, x, ir::constant(graph_, op.slopes));
    if (op.result_gain != 1 || op.result_offset != 0)
      x = ir::unary(graph_, x, fb::UnaryKind::Affine, op.result_gain, op.result_offset);
    add_if(fb::Residual::AfterActivation);
    return x;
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
    if (form.halves && form.halves->is_plain())
      return ir::cast(graph_, in_form(source, {form.lanes}), Type::F16);
    if (form.halves) {
      const ValueId scaled =
          shifted(rescaled(in_form(source, {given.lanes}), *form.halves, 1), *form.halves, 1);
      return with_scales(ir::cast(graph_, relaid(scaled, form.lanes), Type::F16), *form.halves);
    }
    if (given.halves && form.lanes == given.lanes)
      return widened_as_its_layer(source, *given.halves);
    const int from = form.lanes == 0 ? given.lanes : 0;
    return relaid(in_form(source, {from}), form.lanes);
  }

  // A run that leaves FP16's range names the step that finds it.
  ValueId widened_as_its_layer(ValueId source, const HalfForm& form) {
    const ir::Origin reader = graph_.origin();
    ir::Origin layer = source_.producer(source)->origin;
    layer.position = reader.position;
    graph_.set_origin(layer, conversion());
    const ValueId result = widened(to_(source), form);
    graph_.set_origin(reader, conversion());
    return result;
  }

  ValueId widened(ValueId x, const HalfForm& form) {
    return rescaled(shifted(ir::cast(graph_, x, Type::F32), form, -1), form, -1);
  }

  ValueId with_scales(ValueId x, const HalfForm& form) {
    ir::Quant quant{powers_of_two(form.exponents, -1), form.zeros};
    if (quant.scales.empty()) quant.scales = {1};
    if (quant.zeros.empty()) quant.zeros = {0};
    if (!form.is_plain()) graph_.set_quant(x, quant);
    return x;
  }

  ValueId rescaled(ValueId x, const HalfForm& form, int sign) {
    if (form.exponents.empty()) return x;
    const std::vector<float> factors = powers_of_two(form.exponents, sign);
    if (std::ranges::count(factors, factors[0]) == std::ssize(factors))
      return ir::unary(graph_, x, fb::UnaryKind::Affine, factors[0], 0);
    return by_channel(fb::BinaryKind::Mul, x, ir::constant(graph_, factors));
  }

  ValueId shifted(ValueId x, const HalfForm& form, float sign) {
    if (form.zeros.empty()) return x;
    if (form.has_one_zero())
      return ir::unary(graph_, x, fb::UnaryKind::Affine, 1, sign * form.zero(0));
    return by_channel(sign > 0 ? fb::BinaryKind::Add : fb::BinaryKind::Sub, x,
                      ir::constant(graph_, form.zeros));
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
    form.halves = halves.at(value).output;
  return form;
}

Form form_read(const Graph& graph, const Node& node, size_t input, const HalfScalings& halves) {
  Form form{lanes_read(graph, node, input)};
  if (form.lanes == 0 || !node.assignment.has_half_tensors()) return form;
  const HalfScaling& scaling = halves.at(node.outputs[0]);
  // Otherwise FP32 adds the residual.
  if (input == 0 || scaling.ends_in_halves()) form.halves = scaling.inputs[input];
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
