// Behind an activation, a sum costs the NPU a pass of its own. But a 1x1 layer waits for its
// outputs, not its multiplies, so it can read the terms side by side, with its weights repeated.
#include "compiler/passes/match.h"

namespace knap::passes {
namespace {

// The input channels up to which the multipliers keep up, with a table behind them and without.
constexpr int64_t kFreeWithCurve = 512, kFreeWithout = 224;
constexpr int64_t kMostVisits = 256;

bool is_channel_concat(const Node* node) {
  return node != nullptr && node->as<fb::ConcatT>() != nullptr &&
         node->as<fb::ConcatT>()->axis == 1;
}

class SumFolder {
 public:
  explicit SumFolder(Graph& graph) : graph_(graph), order_(graph.order()) {}

  void run() {
    for (const ir::NodeId id : order_) {
      if (is_costly_sum(graph_[id])) sums_.insert(graph_[id].outputs[0]);
    }
    if (sums_.empty()) return;
    // From the last, as a sum that stays needs its terms summed too.
    for (auto id = order_.rbegin(); id != order_.rend(); ++id) {
      const ValueId result = graph_[*id].outputs[0];
      if (sums_.contains(result) && !only_layers_read(result)) sums_.erase(result);
    }
    while (drop_deep_sums()) continue;
    ir::rewrite(graph_, [&](Graph&, const Node& node) { return with_terms(node); });
  }

 private:
  // A run of input channels, and the runs of the layer's weights whose sum it takes.
  struct Term {
    ValueId value;
    std::vector<int64_t> firsts;
  };

  bool is_costly_sum(const Node& node) const {
    const ir::Value& sum = graph_[node.outputs[0]];
    const auto suits = [&](ValueId term) {
      const Node* conv = private_conv(graph_, term);
      return graph_[term].shape == sum.shape && graph_.producer(term) != nullptr &&
             (conv == nullptr || has_activation(*conv->as<fb::ConvT>()));
    };
    const auto is_layers = [&](ValueId term) {
      return graph_.produced_by<fb::ConvT>(term) != nullptr;
    };
    return is_binary(&node, fb::BinaryKind::Add) && sum.type == Type::F32 &&
           sum.shape.rank() == 4 && sum.shape.count() > 0 && sum.shape[0] == 1 &&
           sum.shape[1] % kLanes == 0 && node.inputs[0] != node.inputs[1] &&
           std::ranges::all_of(node.inputs, suits) && std::ranges::any_of(node.inputs, is_layers);
  }

  bool only_layers_read(ValueId value) const {
    return graph_[value].output_uses == 0 &&
           std::ranges::all_of(graph_[value].readers, [&](ir::NodeId id) {
             const Node& reader = graph_[id];
             if (!is_channel_concat(&reader))
               return is_pointwise(graph_, reader) || (sums_.contains(reader.outputs[0]) &&
                                                       !is_channel_concat(graph_.producer(value)));
             return !is_channel_concat(graph_.producer(value)) &&
                    only_layers_read(reader.outputs[0]);
           });
  }

  std::vector<ValueId> parts_of(ValueId x) const {
    return is_channel_concat(graph_.producer(x)) ? graph_.producer(x)->inputs : std::vector{x};
  }

  // In the order in which a chain of sums adds them. None if there are far too many.
  std::vector<Term> terms_of(const Node& conv) const {
    std::vector<Term> terms;
    int64_t first = 0, visits = 0;
    for (const ValueId part : parts_of(conv.inputs[0])) {
      for (std::vector<ValueId> open{part}; !open.empty();) {
        if (++visits > kMostVisits) return {};
        const ValueId value = open.back();
        open.pop_back();
        if (sums_.contains(value)) {
          open.insert(open.end(), graph_.producer(value)->inputs.rbegin(),
                      graph_.producer(value)->inputs.rend());
          continue;
        }
        const auto known = std::ranges::find(terms, value, &Term::value);
        Term& term = known != terms.end() ? *known : terms.emplace_back(Term{value});
        term.firsts.push_back(first);
      }
      first += graph_[part].shape[1];
    }
    return terms;
  }

  bool reads_sums(const Node& node) const {
    return is_pointwise(graph_, node) &&
           std::ranges::any_of(parts_of(node.inputs[0]),
                               [&](ValueId part) { return sums_.contains(part); });
  }

  void keep(ValueId value) {
    for (std::vector<ValueId> open{value}; !open.empty();) {
      const ValueId sum = open.back();
      open.pop_back();
      if (sums_.erase(sum) > 0)
        std::ranges::copy(graph_.producer(sum)->inputs, std::back_inserter(open));
    }
  }

  bool drop_deep_sums() {
    const size_t before = sums_.size();
    for (const ir::NodeId id : order_) {
      const Node& conv = graph_[id];
      if (!reads_sums(conv)) continue;
      int64_t channels = 0;
      for (const Term& term : terms_of(conv)) channels += graph_[term.value].shape[1];
      const bool has_curve = conv.as<fb::ConvT>()->activation.kind() > fb::UnaryKind::Clip;
      if (channels > 0 && channels <= std::max(has_curve ? kFreeWithCurve : kFreeWithout,
                                               graph_[conv.inputs[0]].shape[1]))
        continue;
      for (const ValueId part : parts_of(conv.inputs[0])) keep(part);
    }
    return sums_.size() < before;
  }

  // A shorter list that starts this one becomes a part of it, so that no term lies in two places.
  ValueId joined(const std::vector<ValueId>& values) {
    std::vector<ValueId> parts = values;
    for (std::vector<ValueId> start = values; start.size() > 1; start.pop_back()) {
      if (!joins_.contains(start)) continue;
      parts.erase(parts.begin(), parts.begin() + std::ssize(start) - 1);
      parts[0] = joins_[start];
      break;
    }
    return joins_[values] = ir::concat(graph_, parts, 1);
  }

  Replacement with_terms(const Node& conv) {
    if (!reads_sums(conv)) return std::nullopt;
    std::vector<ValueId> values, columns;
    for (const auto& [value, firsts] : terms_of(conv)) {
      Replacement weights;
      for (const int64_t first : firsts) {
        const ValueId own =
            ir::slice_axis(graph_, conv.inputs[1], 1, first, graph_[value].shape[1]);
        weights = weights ? ir::binary(graph_, fb::BinaryKind::Add, *weights, own) : own;
      }
      values.push_back(value);
      columns.push_back(weights.value());
    }
    const ValueId weights = ir::concat(graph_, columns, 1);
    if (!graph_[weights].is_constant()) return std::nullopt;
    const ValueId given = conv.inputs[0];
    graph_.set_origin(
        {graph_.producer(given)->origin.name, graph_.producer(given)->origin.position});
    const ValueId x = joined(values);
    if (graph_[x].name.empty()) graph_.set_name(x, graph_[given].name + " (terms)");
    return add_conv(graph_, conv, *conv.as<fb::ConvT>(), {x, weights, conv.inputs[2]});
  }

  Graph& graph_;
  const std::vector<ir::NodeId> order_;
  std::set<ValueId> sums_;
  std::map<std::vector<ValueId>, ValueId> joins_;
};

// x + x * gate, as a squeeze-and-excite block with a shortcut ends, is x * (gate + 1).
Replacement into_gate(Graph& graph, const Node& sum) {
  for (int side = 0; is_binary(&sum, fb::BinaryKind::Add) && side < 2; ++side) {
    const ValueId x = sum.inputs[side], scaled = sum.inputs[1 - side];
    const Node* product = graph.producer(scaled);
    if (!is_binary(product, fb::BinaryKind::Mul) || graph.only_reader(scaled) == nullptr ||
        std::ranges::count(product->inputs, x) != 1)
      continue;
    const ValueId gate = product->inputs[product->inputs[0] == x ? 1 : 0];
    if (private_conv(graph, gate) == nullptr || graph[gate].shape.count() >= graph[x].shape.count())
      continue;
    const ValueId raised = ir::unary(graph, gate, fb::UnaryKind::Affine, 1, 1);
    graph.set_name(raised, graph[gate].name + " (plus 1)");
    return ir::binary(graph, fb::BinaryKind::Mul, x, raised);
  }
  return std::nullopt;
}

}  // namespace

void fold_sums(Graph& graph) {
  ir::rewrite(graph, &into_gate);
  SumFolder(graph).run();
}

}  // namespace knap::passes
