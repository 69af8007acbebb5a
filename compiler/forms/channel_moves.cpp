// The NPU joins and cuts channels only at whole blocks. So a convolution reads all blocks that hold
// one of its channels, with its weights moved to suit. Any other reader gets a layer that picks.
#include <numeric>

#include "compiler/forms/channel_maps.h"

namespace knap::forms {
namespace {

// Whole blocks that hold a map's channels, and where in them each one is.
struct Gathered {
  ValueId value;
  std::vector<int32_t> places;

  bool is_in_order() const {
    for (int32_t c = 0; c < std::ssize(places); ++c) {
      if (places[c] != c) return false;
    }
    return true;
  }
};

class ChannelFolder {
 public:
  explicit ChannelFolder(Zone& zone)
      : zone_(zone), graph_(zone.graph), maps_(find_channel_maps(zone)) {}

  void run() {
    for (const ir::NodeId id : graph_.order()) {
      const Node& node = graph_[id];
      if (node.outputs.empty() || maps_.contains(node.outputs[0]) || !can_use_blocks(node))
        continue;
      for (size_t i = 0; i < node.inputs.size(); ++i) {
        const ValueId input = node.inputs[i];
        if (!maps_.contains(input)) continue;
        graph_.continue_from(*graph_.producer(input));
        if (i == 0 && take_into_weights(node)) continue;
        if (const Replacement own = picked(input)) graph_.set_input(node, i, *own);
      }
    }
    graph_.prune();
  }

 private:
  bool can_use_blocks(const Node& node) const {
    using enum fb::Op;
    constexpr std::array kKinds{Unary, Binary, QuantizedBinary, Lookup,
                                Pool,  Remap,  Interpolate,     DepthToSpace};
    if (node.as<fb::ConvT>() != nullptr)
      return graph_[node.outputs[0]].type == Type::I8 || zone_.wishes.include(node);
    return std::ranges::count(kKinds, node.op.type) > 0 && zone_.feeds_layer(node.outputs[0]);
  }

  ValueId with_quant_of(ValueId value, const std::vector<Channel>& channels) {
    if (graph_[value].type != Type::I8) return value;
    ir::Quant quant;
    for (const auto& [source, index] : channels) {
      quant.scales.push_back(graph_[source].quant.scale(index));
      quant.zeros.push_back(graph_[source].quant.zero(index));
    }
    const ir::Quant single{{quant.scales[0]}, {quant.zeros[0]}};
    const bool is_single =
        std::ranges::count(quant.scales, quant.scales[0]) == std::ssize(channels) &&
        std::ranges::count(quant.zeros, quant.zeros[0]) == std::ssize(channels);
    graph_.set_quant(value, is_single ? single : quant);
    return value;
  }

  // Channels past the source's end repeat its last one's scale.
  std::vector<Channel> range_of(ValueId source, int64_t first, int64_t end) const {
    std::vector<Channel> channels;
    for (int64_t c = first; c < end; ++c)
      channels.push_back({source, std::min(c, graph_[source].shape[1] - 1)});
    return channels;
  }

  // Output channel k is input channel places[k], or zero for -1.
  ValueId selection(ValueId x, const std::vector<int32_t>& places) {
    const Shape shape{std::ssize(places), graph_[x].shape[1], 1, 1};
    std::vector<float> weights(shape.count());
    std::vector<Channel> channels;
    for (int64_t k = 0; k < shape[0]; ++k) {
      if (places[k] >= 0) weights[k * shape[1] + places[k]] = 1;
      channels.push_back({x, places[k] >= 0 ? places[k] : shape[1] - 1});
    }
    ir::Quant quant;
    for (const auto& [source, index] : channels) {
      if (graph_[x].type != Type::I8) break;
      quant.scales.push_back(graph_[x].quant.scale(index));
      quant.zeros.push_back(graph_[x].quant.zero(index));
    }
    return with_quant_of(ir::linear_layer(graph_, x, ir::plain_conv(),
                                          {shape, weights, std::vector<float>(shape[0])}, quant),
                         channels);
  }

  // With zeros up to the end of its last block: as further filters of the layer that gives it, if
  // nothing else reads that.
  ValueId filled_up(ValueId source) {
    if (filled_.contains(source)) return filled_[source];
    const int64_t channels = graph_[source].shape[1];
    std::vector<int32_t> places(round_up(channels, zone_.lanes(source)), -1);
    std::iota(places.begin(), places.begin() + channels, 0);
    const auto* remap = graph_.produced_by<fb::RemapT>(source);
    if (remap != nullptr && graph_.only_reader(source) != nullptr &&
        remap->axes[1]->source.empty() && zone_.holds(graph_.producer(source)->inputs[0])) {
      // The map is smaller before it is resized.
      const ValueId narrow = filled_up(graph_.producer(source)->inputs[0]);
      const ir::Origin origin = graph_.origin();
      graph_.continue_from(*graph_.producer(source));
      const ValueId wider = graph_.add(*remap, {narrow});
      graph_.set_quant(wider, graph_[narrow].quant);
      graph_.set_origin(origin);
      return filled_[source] = wider;
    }
    const Node* conv = private_conv(graph_, source);
    if (conv == nullptr || conv->as<fb::ConvT>()->groups > 1 ||
        graph_[source].quant.scales.size() > 1)
      return filled_[source] = selection(source, places);
    const ValueId weights = ir::remap(graph_, conv->inputs[1], {places, {}, {}, {}});
    std::vector<float> units = graph_[conv->inputs[1]].sum_units;
    if (!units.empty()) units.resize(places.size(), units[0]);
    graph_.set_sum_units(weights, units);
    const ir::Origin origin = graph_.origin();
    graph_.continue_from(*conv);
    const ValueId wider = graph_.add_node(
        conv->op, {conv->inputs[0], weights, ir::remap(graph_, conv->inputs[2], {places})})[0];
    graph_.set_quant(wider, graph_[source].quant);
    graph_.set_origin(origin);
    return filled_[source] = wider;
  }

  Gathered gathered(const ChannelMap& map) {
    struct Cover {
      ValueId source;
      int64_t first, end, place = 0;
    };
    std::vector<Cover> covers;
    std::vector<size_t> cover_of;
    const int64_t lanes = zone_.lanes(map.channels[0].source);
    for (const auto& [source, index] : map.channels) {
      const int64_t first = index / lanes * lanes;
      const auto touches = [&, source = source](const Cover& cover) {
        return cover.source == source && first + lanes >= cover.first && first <= cover.end;
      };
      cover_of.push_back(std::ranges::find_if(covers, touches) - covers.begin());
      if (cover_of.back() == covers.size()) covers.push_back({source, first, first});
      Cover& cover = covers[cover_of.back()];
      cover = {source, std::min(cover.first, first), std::max(cover.end, first + lanes)};
    }
    std::vector<ValueId> parts;
    std::vector<Channel> all;
    for (Cover& cover : covers) {
      ValueId source = cover.source;
      if (&cover == &covers.back()) cover.end = std::min(cover.end, graph_[source].shape[1]);
      if (cover.end > graph_[source].shape[1]) source = filled_up(source);
      const std::vector<Channel> range = range_of(cover.source, cover.first, cover.end);
      const ValueId part = ir::slice_axis(graph_, source, 1, cover.first, cover.end - cover.first);
      parts.push_back(part == source ? part : with_quant_of(part, range));
      cover.place = std::ssize(all);
      all.insert(all.end(), range.begin(), range.end());
    }
    Gathered result{parts.size() == 1 ? parts[0]
                                      : with_quant_of(ir::concat(graph_, parts, 1), all)};
    for (size_t c = 0; c < cover_of.size(); ++c) {
      const Cover& cover = covers[cover_of[c]];
      result.places.push_back(
          static_cast<int32_t>(cover.place + map.channels[c].index - cover.first));
    }
    return result;
  }

  // Null if the NPU cannot have it.
  const Gathered* blocks_for(ValueId value) {
    if (!gathered_.contains(value)) {
      const auto filled = filled_;
      std::optional<Gathered> result;
      if (!zone_.attempt([&] { return result.emplace(gathered(maps_.at(value))).value; })) {
        result.reset();
        filled_ = filled;
      }
      gathered_[value] = result;
    }
    const std::optional<Gathered>& known = gathered_[value];
    return known ? &*known : nullptr;
  }

  bool take_into_weights(const Node& conv) {
    if (conv.as<fb::ConvT>() == nullptr || conv.as<fb::ConvT>()->groups > 1 ||
        !zone_.offer(conv).is_for_npu())
      return false;
    const ValueId given = conv.inputs[0], old_weights = conv.inputs[1];
    const Gathered* blocks = blocks_for(given);
    if (blocks == nullptr) return false;
    std::vector<int32_t> columns(graph_[blocks->value].shape[1], -1);
    for (int32_t c = 0; c < std::ssize(blocks->places); ++c) {
      if (std::exchange(columns[blocks->places[c]], c) >= 0) return false;
    }
    const ValueId weights = ir::remap(graph_, old_weights, {{}, columns, {}, {}});
    if (!graph_[weights].is_constant()) return false;
    graph_.set_sum_units(weights, graph_[old_weights].sum_units);
    if (weights != old_weights) zone_.wishes.measured.erase(partition::layer_key(graph_, conv));
    graph_.set_input(conv, 0, blocks->value);
    graph_.set_input(conv, 1, weights);
    graph_.add_sources(conv.outputs[0], maps_.at(given).sources);
    return true;
  }

  Replacement picked(ValueId value) {
    if (picked_.contains(value)) return picked_[value];
    const Gathered* blocks = blocks_for(value);
    if (blocks == nullptr) return std::nullopt;
    const Replacement own = zone_.attempt([&] {
      if (!blocks->is_in_order()) return selection(blocks->value, blocks->places);
      const ValueId part = ir::slice_axis(graph_, blocks->value, 1, 0, std::ssize(blocks->places));
      return part == blocks->value ? part : with_quant_of(part, maps_.at(value).channels);
    });
    if (own) graph_.add_sources(*own, maps_.at(value).sources);
    if (own) graph_.take_over(*own, graph_[value]);
    return picked_[value] = own;
  }

  Zone& zone_;
  Graph& graph_;
  std::map<ValueId, ChannelMap> maps_;
  std::map<ValueId, std::optional<Gathered>> gathered_;
  std::map<ValueId, Replacement> picked_;
  std::map<ValueId, ValueId> filled_;
};

// Neighbouring slices of a tensor that are joined again are that tensor, which can then lie inside
// the join.
Replacement with_slices_rejoined(Graph& graph, const Node& node) {
  const auto* concat = node.as<fb::ConcatT>();
  if (concat == nullptr || concat->axis != 1) return std::nullopt;
  std::vector<ValueId> parts;
  for (size_t i = 0; i < node.inputs.size(); ++i) {
    const Node* first = graph.producer(node.inputs[i]);
    int64_t covered = 0;
    size_t end = i;
    for (; first != nullptr && end < node.inputs.size(); ++end) {
      const Node* part = graph.producer(node.inputs[end]);
      const auto* slice = part == nullptr ? nullptr : part->as<fb::SliceT>();
      if (slice == nullptr || part->inputs[0] != first->inputs[0] || slice->starts[1] != covered ||
          !takes_blocks(part->op, {graph[part->inputs[0]]}))
        break;
      covered += slice->shape[1];
    }
    const bool is_whole = end > i && covered == graph[first->inputs[0]].shape[1];
    parts.push_back(is_whole ? first->inputs[0] : node.inputs[i]);
    if (is_whole) i = end - 1;
  }
  return parts == node.inputs ? Replacement() : ir::concat(graph, parts, 1);
}

// A join that adds parts to an earlier one, as a DenseNet's does, holds that one, and copies
// nothing.
void nest_joins(Graph& whole) {
  std::map<std::vector<ValueId>, ValueId> joins;
  ir::rewrite(whole, [&](Graph& graph, const Node& node) -> Replacement {
    if (node.as<fb::ConcatT>() == nullptr || node.as<fb::ConcatT>()->axis != 1 ||
        node.inputs.size() < 2)
      return std::nullopt;
    const auto earlier = joins.find({node.inputs.begin(), node.inputs.end() - 1});
    const bool nests = earlier != joins.end() && !graph[earlier->second].readers.empty();
    return joins[node.inputs] = nests ? ir::concat(graph, {earlier->second, node.inputs.back()}, 1)
                                      : node.outputs[0];
  });
}

}  // namespace

void fold_channel_moves(const Request& request) {
  ir::rewrite(request.graph, &with_slices_rejoined);
  nest_joins(request.graph);
  Zone zone(request);
  ChannelFolder(zone).run();
}

}  // namespace knap::forms
