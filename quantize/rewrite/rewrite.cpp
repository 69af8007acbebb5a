#include "quantize/rewrite/rewrite.h"

#include <cmath>

#include "compiler/ir/linear.h"
#include "compiler/ir/tables.h"
#include "compiler/passes/by_channel.h"
#include "compiler/passes/match.h"
#include "quantize/rewrite/adopt.h"
#include "quantize/rewrite/forms.h"
#include "quantize/rewrite/parts.h"
#include "quantize/samples/non_finite.h"

namespace knap::quantize {
namespace {

using ir::Node;
using ir::Quant;
using ir::ValueId;

// A layer's multipliers on the NPU share one shift, so scales too far apart would cost precision.
constexpr float kMaxPartRatio = 16;

class Int8Rewriter {
 public:
  Int8Rewriter(const ir::Graph& source, const Region& region, const Scheme& scheme)
      : source_(source), region_(region), scheme_(scheme), to_(source), graph_(to_.graph) {
    if (!scheme.ranges.empty()) parts_ = find_parts(source);
  }

  ir::Graph run() {
    for (const ir::NodeId id : source_.order()) {
      const Node& node = source_[id];
      graph_.set_origin(node.origin);
      in_context([&] { return join_text("layer '", node.origin.name, "'"); },
                 [&] {
                   region_.holds(node.outputs[0]) ? to_.bind(node.outputs[0], int8_node(node))
                                                  : float_node(node);
                 });
    }
    return to_.finish([&](ValueId value) {
      if (source_.producer(value) != nullptr) graph_.set_origin(source_.producer(value)->origin);
      return as_float(value);
    });
  }

  const ir::Counterparts& counterparts() const { return to_.counterparts(); }

 private:
  // A float value that is a function of bytes. It stays in that form for as long as it can, so that
  // views move bytes and a chain of functions is one look-up.
  struct Deferred {
    ValueId bytes;
    std::vector<float> table;
    ir::SourceNodes sources = {};  // of the functions
  };

  ValueId with_quant(ValueId value, Quant quant) {
    graph_.set_quant(value, std::move(quant));
    return value;
  }

  // A value takes its one reader's scale where that saves a rounding.
  fb::Quant quant_of(ValueId value) const {
    if (const std::optional<fb::Quant> pin = source_[value].pin) return *pin;
    const Node* reader = source_.only_reader(value);
    if (reader != nullptr && reader->as<fb::RemapT>() != nullptr && only_moves(*reader) &&
        !scheme_.ranges.empty())
      reader = source_.only_reader(reader->outputs[0]);
    if (reader != nullptr && region_.holds(reader->outputs[0]) &&
        (passes::is_unary(reader, fb::UnaryKind::Clip) ||
         (reader->as<fb::ConcatT>() != nullptr && !keeps_scales(*reader)))) {
      return quant_of(reader->outputs[0]);
    }
    const auto range = scheme_.ranges.find(value);
    require(range != scheme_.ranges.end(), "there is no range for '", source_[value].name, "'");
    return quant_for(range->second);
  }

  bool keeps_scales(const Node& concat) const {
    return concat.as<fb::ConcatT>()->axis == 1 && region_.takes_channel_scales(concat.outputs[0]);
  }

  std::optional<Deferred> deferred(ValueId value) {
    if (region_.holds(value))
      return Deferred{to_(value), ir::real_values(graph_[to_(value)].quant.single())};
    return deferred_.contains(value) ? std::optional(deferred_.at(value)) : std::nullopt;
  }

  ValueId as_float(ValueId value) {
    if (!region_.holds(value) && !deferred_.contains(value)) return to_(value);
    if (!converted_.contains(value)) {
      converted_[value] =
          region_.holds(value)
              ? graph_.add(fb::DequantizeT{.quant = graph_[to_(value)].quant.single()},
                           {to_(value)})
              : graph_.add(fb::LookupT{.floats = deferred_.at(value).table},
                           {deferred_.at(value).bytes});
      if (!region_.holds(value)) graph_.add_sources(converted_[value], deferred_.at(value).sources);
    }
    return converted_[value];
  }

  ValueId look_up(const Deferred& function, fb::Quant quant) {
    std::vector<int8_t> table = ir::quantized(function.table, quant);
    if (graph_[function.bytes].quant == Quant::from(quant) &&
        table == ir::quantized(ir::real_values(quant), quant))
      return function.bytes;
    const ValueId result = graph_.add(fb::LookupT{.bytes = std::move(table)}, {function.bytes});
    graph_.add_sources(result, function.sources);
    return with_quant(result, Quant::from(quant));
  }

  ValueId as_int8(ValueId value) {
    if (region_.holds(value)) return to_(value);
    if (!rounded_.contains(value)) {
      const fb::Quant quant = quant_of(value);
      rounded_[value] = deferred_.contains(value)
                            ? look_up(deferred_.at(value), quant)
                            : with_quant(graph_.add(fb::QuantizeT{.quant = quant}, {to_(value)}),
                                         Quant::from(quant));
    }
    return rounded_[value];
  }

  void float_node(const Node& node) {
    const auto* unary = node.as<fb::UnaryT>();
    if (unary != nullptr || op_def(node.op).view != nullptr) {
      if (auto function = deferred(node.inputs[0])) {
        if (unary != nullptr) {
          function->table = ir::evaluate(unary->function, function->table);
          function->sources.add(node.origin.sources);
        } else {
          function->bytes = with_quant(graph_.add_node(node.op, {function->bytes})[0],
                                       graph_[function->bytes].quant);
        }
        deferred_[node.outputs[0]] = *function;
        return;
      }
    }
    std::vector<ValueId> inputs = node.inputs;
    for (ValueId& input : inputs) input = as_float(input);
    to_.copy(node, node.op, inputs);
  }

  ValueId rounded_node(const Node& node) {
    std::vector<ValueId> inputs = node.inputs;
    for (ValueId& input : inputs) input = as_float(input);
    const fb::Quant quant = quant_of(node.outputs[0]);
    // The rounding clips by itself.
    const bool clips_only = passes::is_unary(&node, fb::UnaryKind::Clip) &&
                            ir::quantized({node.as<fb::UnaryT>()->function.alpha(),
                                           node.as<fb::UnaryT>()->function.beta()},
                                          quant) == std::vector<int8_t>{-128, 127};
    const ValueId real = clips_only ? inputs[0] : graph_.add_node(node.op, inputs)[0];
    return with_quant(graph_.add(fb::QuantizeT{.quant = quant}, {real}), Quant::from(quant));
  }

  // x * f(x), as a quantised SiLU is spelled, is one table over x.
  std::optional<Deferred> gated(ValueId x, ValueId gate) const {
    const auto* lookup = graph_.produced_by<fb::LookupT>(gate);
    if (lookup == nullptr || graph_.producer(gate)->inputs[0] != x) return std::nullopt;
    Deferred product{x, ir::real_values(graph_[x].quant.single()),
                     graph_.producer(gate)->origin.sources};
    const std::vector<float> levels = ir::real_values(graph_[gate].quant.single());
    for (size_t i = 0; i < levels.size(); ++i) product.table[i] *= levels[lookup->bytes[i] + 128];
    return product;
  }

  ValueId int8_node(const Node& node) {
    if (region_.rounds(node.outputs[0])) return rounded_node(node);
    if (node.as<fb::ImageT>() != nullptr) return image(node);
    if (node.as<fb::ConvT>() != nullptr) return convolution(node);
    if (node.as<fb::ConcatT>() != nullptr) return concatenation(node);
    if (const auto line = passes::as_channel_line(source_, node); line && !scheme_.ranges.empty())
      return by_channel(node, *line);
    const ValueId x = to_(node.inputs[0]);
    const Node* before = source_.producer(node.inputs[0]);
    if (before != nullptr && before->as<fb::ConvT>() != nullptr &&
        line_in_table(*before) == &node && !region_.rounds(node.inputs[0]))
      return x;
    if (const auto* mix = node.as<fb::InterpolateT>()) return int8_interpolation(graph_, x, *mix);
    fb::OpUnion op = node.op;
    if (only_moves(node)) {
      if (mixed_.contains(node.inputs[0])) return view_of_parts(node);
      if (auto* remap = op.AsRemap())
        remap->fill = static_cast<uint8_t>(graph_[x].quant.single().zero());
      return with_quant(graph_.add_node(op, {x})[0], graph_[x].quant);
    }
    const fb::Quant from = graph_[x].quant.single();
    const fb::Quant quant = quant_of(node.outputs[0]);
    if (const auto* unary = node.as<fb::UnaryT>())
      return look_up({x, ir::evaluate(unary->function, ir::real_values(from))}, quant);
    if (auto* pool = op.AsPool()) {
      pool->from = from;
      pool->to = quant;
      return with_quant(graph_.add_node(op, {x})[0], Quant::from(quant));
    }
    if (const auto slopes = passes::channel_slopes(source_, node))
      return int8_prelu(graph_, x, *slopes, quant);
    const ValueId y = to_(node.inputs[1]);
    for (const auto& product : {gated(x, y), gated(y, x)}) {
      if (product && passes::is_binary(&node, fb::BinaryKind::Mul)) return look_up(*product, quant);
    }
    return int8_binary(graph_, node.as<fb::BinaryT>()->kind, x, y, quant);
  }

  // A chain of them, such as a BatchNormalization, is one layer.
  ValueId by_channel(const Node& node, passes::ChannelLine line) {
    const auto before = lines_.find(line.input);
    if (before != lines_.end() && source_.only_reader(line.input) != nullptr) {
      for (size_t c = 0; c < line.gains.size(); ++c) {
        line.offsets[c] += line.gains[c] * before->second.offsets[c];
        line.gains[c] *= before->second.gains[c];
      }
      ir::Origin origin = node.origin;
      origin.sources.add(graph_.producer(to_(line.input))->origin.sources);
      graph_.set_origin(origin);
      line.input = before->second.input;
    }
    lines_[node.outputs[0]] = line;
    return ir::channel_line(graph_, to_(line.input), line.gains, line.offsets,
                            Quant::from(quant_of(node.outputs[0])));
  }

  // The normalisation becomes the bytes' scale and zero, which the next layer folds in.
  ValueId image(const Node& node) {
    fb::ImageT op = *node.as<fb::ImageT>();
    op.type = Type::I8;
    Quant quant;
    for (int64_t channel = 0; channel < source_[node.outputs[0]].shape[1]; ++channel) {
      quant.scales.push_back(1 / op.deviation[channel % op.mean.size()]);
      quant.zeros.push_back(op.mean[channel % op.mean.size()] - 128);
    }
    return with_quant(graph_.add(op, {to_(node.inputs[0])}), quant);
  }

  ValueId convolution(const Node& node) {
    const ValueId x = as_int8(node.inputs[0]);
    fb::ConvT op = *node.as<fb::ConvT>();
    ir::Filters filters{source_[node.inputs[1]].shape, source_[node.inputs[1]].elements<float>(),
                        source_[node.inputs[2]].elements<float>()};
    if (const auto tuned = scheme_.weights.find(node.outputs[0]); tuned != scheme_.weights.end())
      filters = {filters.shape, tuned->second.weights, tuned->second.bias};
    const Node* line = line_in_table(node);
    if (line == nullptr)
      return ir::linear_layer(graph_, x, op, filters, result_quant(node.outputs[0]));
    op.result_gain = line->as<fb::UnaryT>()->function.alpha();
    op.result_offset = line->as<fb::UnaryT>()->function.beta();
    const ValueId result =
        ir::linear_layer(graph_, x, op, filters, Quant::from(quant_of(line->outputs[0])));
    graph_.add_sources(result, line->origin.sources);
    to_.bind(line->outputs[0], result);
    return result;
  }

  // A scale and shift behind an activation that takes a table anyway.
  const Node* line_in_table(const Node& conv) const {
    const Node* reader = source_.only_reader(conv.outputs[0]);
    const bool fits = passes::is_unary(reader, fb::UnaryKind::Affine) &&
                      region_.holds(reader->outputs[0]) && !source_[conv.outputs[0]].pin &&
                      reader->as<fb::UnaryT>()->function.alpha() > 0 &&
                      conv.as<fb::ConvT>()->activation.kind() > fb::UnaryKind::Clip;
    return fits ? reader : nullptr;
  }

  // For each channel, if the result has parts and all of them have a range.
  Quant result_quant(ValueId result) {
    const auto parts = parts_.find(result);
    const auto has_range = [&](ValueId part) { return scheme_.ranges.contains(part); };
    if (parts == parts_.end() || !std::ranges::all_of(parts->second.values, has_range))
      return Quant::from(quant_of(result));
    const std::vector<ValueId>& values = parts->second.values;
    float coarsest = 0;
    for (const ValueId part : values) coarsest = std::max(coarsest, quant_of(part).scale());
    for (const ValueId part : values) {
      const fb::Quant own = quant_of(part);
      part_quants_[part] = {std::max(own.scale(), coarsest / kMaxPartRatio), own.zero()};
    }
    Quant quant;
    for (const size_t part : parts->second.of_channel) {
      quant.scales.push_back(part_quants_[values[part]].scale());
      quant.zeros.push_back(static_cast<float>(part_quants_[values[part]].zero()));
    }
    mixed_.insert(result);
    return quant;
  }

  ValueId view_of_parts(const Node& node) {
    const ValueId view = graph_.add_node(node.op, {to_(node.inputs[0])})[0];
    if (part_quants_.contains(node.outputs[0]))
      return with_quant(view, Quant::from(part_quants_[node.outputs[0]]));
    mixed_.insert(node.outputs[0]);
    return view;
  }

  ValueId concatenation(const Node& node) {
    std::vector<ValueId> parts = node.inputs;
    for (ValueId& part : parts) part = as_int8(part);
    Quant quant;
    for (ValueId& part : parts) {
      if (keeps_scales(node)) {
        for (int64_t channel = 0; channel < graph_[part].shape[1]; ++channel) {
          quant.scales.push_back(graph_[part].quant.scale(channel));
          quant.zeros.push_back(graph_[part].quant.zero(channel));
        }
      } else {
        quant = Quant::from(quant_of(node.outputs[0]));
        part = look_up({part, ir::real_values(graph_[part].quant.single())}, quant.single());
      }
    }
    return with_quant(graph_.add_node(node.op, parts)[0], quant);
  }

  const ir::Graph& source_;
  const Region& region_;
  const Scheme& scheme_;
  ir::Rebuilder to_;
  ir::Graph& graph_;
  // By source value.
  std::map<ValueId, Deferred> deferred_;
  std::map<ValueId, ValueId> converted_, rounded_;
  std::map<ValueId, passes::ChannelLine> lines_;
  std::map<ValueId, Parts> parts_;
  std::map<ValueId, fb::Quant> part_quants_;
  std::set<ValueId> mixed_;  // which hold several parts
};

}  // namespace

ir::Graph to_int8(const ir::Graph& graph, const Scheme& scheme, ir::Counterparts* counterparts) {
  const Region region(graph, false, &scheme);
  Int8Rewriter rewriter(graph, region, scheme);
  ir::Graph result = rewriter.run();
  if (counterparts != nullptr) *counterparts = rewriter.counterparts();
  return result;
}

ir::Graph pinned_to_int8(const ir::Graph& graph) {
  check_weights(graph, {});
  return Int8Rewriter(graph, Region(graph, true), {}).run();
}

}  // namespace knap::quantize
