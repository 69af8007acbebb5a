#include "compiler/forms/channel_maps.h"

namespace knap::forms {
namespace {

constexpr int64_t kMostTracedElements = 1 << 22;
constexpr size_t kLongestChain = 8;

bool picks_elements(const Node* node) {
  return node != nullptr &&
         (node->as<fb::ReshapeT>() != nullptr || node->as<fb::TransposeT>() != nullptr ||
          node->as<fb::SliceT>() != nullptr);
}

// For each element of the first view's result, its place in the last one's input.
class Tracer {
 public:
  void add(const Graph& graph, const Node& node) {
    if (node.as<fb::ReshapeT>() == nullptr)
      views_.push_back(op_def(node.op)
                           .view(node.op, View::dense({Type::I8, graph[node.inputs[0]].shape}))
                           .value());
  }

  int64_t operator()(int64_t place) const {
    for (const View& view : views_) {
      int64_t source = reinterpret_cast<intptr_t>(view.data);
      for (int axis = view.shape.rank() - 1; axis >= 0; place /= view.shape[axis--])
        source += place % view.shape[axis] * view.strides[axis];
      place = source;
    }
    return place;
  }

 private:
  std::vector<View> views_;
};

std::optional<std::vector<int64_t>> channels_picked(const Tracer& trace, const Shape& out,
                                                    const Shape& in) {
  const int64_t pixels = out.count(2, 4);
  std::vector<int64_t> channels;
  for (int64_t c = 0; c < out[1]; ++c) {
    channels.push_back(trace(c * pixels) / pixels);
    for (int64_t image = 0; image < out[0]; ++image) {
      for (int64_t pixel = 0; pixel < pixels; ++pixel) {
        if (channels[c] >= in[1] || trace((image * out[1] + c) * pixels + pixel) !=
                                        (image * in[1] + channels[c]) * pixels + pixel)
          return std::nullopt;
      }
    }
  }
  return channels;
}

class MapFinder {
 public:
  explicit MapFinder(Zone& zone) : zone_(zone), graph_(zone.graph) {}

  std::map<ValueId, ChannelMap> run() {
    for (const ir::NodeId id : graph_.order()) {
      const Node& node = graph_[id];
      const Shape& shape = graph_[node.outputs[0]].shape;
      zone_.holds(node.outputs[0]);
      if (shape.rank() != 4 || shape.count() == 0 || !zone_.feeds_layer(node.outputs[0])) continue;
      if (auto map = node.as<fb::ConcatT>() != nullptr ? joined(node) : picked(node))
        maps_[node.outputs[0]] = std::move(*map);
    }
    return std::move(maps_);
  }

 private:
  bool is_usable(ValueId value) { return maps_.contains(value) || zone_.holds(value); }

  // Through a slice on the blocks too, so that a part of it can reach to the end of its block.
  ChannelMap map_of(ValueId value) const {
    if (maps_.contains(value)) return maps_.at(value);
    const int64_t channels = graph_[value].shape[1];
    int64_t first = 0;
    if (const Node* node = graph_.producer(value); is_on_blocks(*node)) {
      first = node->as<fb::SliceT>()->starts[1];
      value = node->inputs[0];
    }
    ChannelMap map;
    for (int64_t c = 0; c < channels; ++c) map.channels.push_back({value, first + c});
    return map;
  }

  bool is_on_blocks(const Node& node) const {
    return node.as<fb::SliceT>() != nullptr && takes_blocks(node.op, {graph_[node.inputs[0]]}) &&
           node.as<fb::SliceT>()->starts[1] % zone_.lanes(node.inputs[0]) == 0 &&
           !maps_.contains(node.inputs[0]);
  }

  std::optional<ChannelMap> joined(const Node& node) {
    if (node.as<fb::ConcatT>()->axis != 1) return std::nullopt;
    ChannelMap map{{}, node.origin.sources};
    bool is_odd = false;
    for (const ValueId part : node.inputs) {
      if (!is_usable(part)) return std::nullopt;
      is_odd |= maps_.contains(part) || std::ssize(map.channels) % zone_.lanes(part) != 0;
      const ChannelMap own = map_of(part);
      map.channels.insert(map.channels.end(), own.channels.begin(), own.channels.end());
      if (maps_.contains(part)) map.sources.add(own.sources);
    }
    return is_odd ? std::optional(map) : std::nullopt;
  }

  std::optional<ChannelMap> picked(const Node& last) {
    const Shape& shape = graph_[last.outputs[0]].shape;
    if (shape.count() > kMostTracedElements || is_on_blocks(last)) return std::nullopt;
    Tracer trace;
    ChannelMap map;
    const Node* node = &last;
    for (size_t length = 0; picks_elements(node) && length < kLongestChain; ++length) {
      const ValueId source = node->inputs[0];
      const Shape& in = graph_[source].shape;
      trace.add(graph_, *node);
      map.sources.add(node->origin.sources);
      node = graph_.producer(source);
      if (in.rank() != 4 || in[0] != shape[0] || in.part(2, 4) != shape.part(2, 4) ||
          !is_usable(source) ||
          (!maps_.contains(source) && picks_elements(node) && !is_on_blocks(*node)))
        continue;
      const auto channels = channels_picked(trace, shape, in);
      if (!channels) return std::nullopt;
      const ChannelMap given = map_of(source);
      for (const int64_t channel : *channels) map.channels.push_back(given.channels[channel]);
      if (maps_.contains(source)) map.sources.add(given.sources);
      return map;
    }
    return std::nullopt;
  }

  Zone& zone_;
  const Graph& graph_;
  std::map<ValueId, ChannelMap> maps_;
};

}  // namespace

std::map<ValueId, ChannelMap> find_channel_maps(Zone& zone) { return MapFinder(zone).run(); }

}  // namespace knap::forms
