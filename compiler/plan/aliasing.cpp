#include "compiler/plan/aliasing.h"

#include "runtime/ops/views.h"

namespace knap::plan {
namespace {

using ir::Node;
using ir::ValueId;

// With the gap after its last surface.
int64_t end_of(const Placement& placement, int64_t more_surfaces = 0) {
  const View& view = placement.view;
  if (view.lanes == 0) return placement.offset() + view.bytes();
  return placement.offset() + (view.stored_shape().count(0, 2) + more_surfaces) * view.strides[1] *
                                  element_bytes(view.type);
}

class Placer {
 public:
  Placer(const ir::Graph& graph, bool alias, const Overhangs& overhangs,
         const std::set<ValueId>& kept_apart)
      : graph_(graph), alias_(alias), overhangs_(overhangs), kept_apart_(kept_apart) {}

  Layout run() {
    place_ports(graph_.inputs(), fb::Space::Input);
    place_ports(graph_.outputs(), fb::Space::Output);
    const std::vector<ir::NodeId> order = graph_.order();
    // Backward: let producers write straight into concatenations and outputs.
    for (auto id = order.rbegin(); alias_ && id != order.rend(); ++id) place_inputs(graph_[*id]);
    // Forward: let readers look into their source.
    for (const ir::NodeId id : order) {
      const Node& node = graph_[id];
      for (const ValueId input : node.inputs) own_storage(input);
      if (alias_ && !is_placed(node.outputs[0])) place_output(node);
      for (const ValueId output : node.outputs) own_storage(output);
      if (!is_already_done(node)) layout_.steps.push_back(id);
    }
    for (const auto& [value, overhang] : overhangs_) {
      int64_t& bytes = layout_.storages[at(value).storage].bytes;
      bytes = std::max(bytes, end_of(at(value), overhang.surfaces));
    }
    return std::move(layout_);
  }

 private:
  bool is_placed(ValueId value) const { return layout_.placements.contains(value); }
  const Placement& at(ValueId value) const { return layout_.placements.at(value); }

  void place(ValueId value, const Placement& placement) {
    layout_.placements[value] = placement;
    ++tenants_[placement.storage];
  }

  void add_storage(ValueId value, const Storage& storage, const View& view) {
    layout_.storages.push_back(storage);
    tenants_.push_back(0);
    place(value, {layout_.storages.size() - 1, view});
  }

  void place_ports(const std::vector<ir::Port>& ports, fb::Space space) {
    for (uint32_t i = 0; i < ports.size(); ++i)
      add_storage(ports[i].value, {space, i}, View::dense(graph_[ports[i].value]));
  }

  View own_view(ValueId id) const {
    const auto found = overhangs_.find(id);
    return found == overhangs_.end() || found->second.pitch == 0
               ? View::dense(graph_[id])
               : View::with_pitch(graph_[id], found->second.pitch);
  }
  bool has_pitch_for(ValueId id, const View& view) const {
    return view.lanes == 0 || view.strides[1] == own_view(id).strides[1];
  }

  const Placement& own_storage(ValueId id) {
    const ir::Value& value = graph_[id];
    if (!is_placed(id)) {
      const View view = own_view(id);
      add_storage(id,
                  {value.is_constant() ? fb::Space::Constant : fb::Space::Arena, 0,
                   view.has_gaps() ? end_of({0, view}) : value.bytes(), value.data},
                  view);
    }
    return at(id);
  }

  bool readers_accept(ValueId value, const View& view) const {
    return view.is_dense() || view.lanes != 0 ||
           std::ranges::all_of(graph_[value].readers, [&](ir::NodeId reader) {
             return op_def(graph_[reader].op).allows(kStrided);
           });
  }

  void offer(ValueId value, size_t storage, const std::optional<View>& view) {
    const Node* producer = graph_.producer(value);
    if (!view || is_placed(value) || producer == nullptr || view->shape.count() == 0 ||
        !readers_accept(value, *view) || kept_apart_.contains(value) ||
        !has_pitch_for(value, *view))
      return;
    // A producer that writes past its end would spoil the part after it.
    const bool spills = overhangs_.contains(value) && overhangs_.at(value).written;
    if (spills && end_of({storage, *view}) < layout_.storages[storage].bytes) return;
    if (view->is_dense() || view->lanes != 0 || op_def(producer->op).allows(kStrided))
      place(value, {storage, *view});
  }

  void place_inputs(const Node& node) {
    const ValueId output = node.outputs[0];
    if (const auto* concat = node.as<fb::ConcatT>()) {
      const Placement whole = own_storage(output);
      int64_t start = 0;
      for (const ValueId input : node.inputs) {
        const int64_t size = graph_[input].shape[concat->axis];
        offer(input, whole.storage, concat_part(whole.view, concat->axis, start, size));
        start += size;
      }
    }
    if (!is_placed(output)) return;
    const Placement target = at(output);
    const ValueId input = node.inputs[0];
    if (node.as<fb::ReshapeT>() != nullptr)
      offer(input, target.storage, reshape_view(target.view, graph_[input].shape));
    if (const auto* transpose = node.as<fb::TransposeT>()) {
      View view{graph_[input], target.view.strides, target.view.data};
      for (int axis = 0; axis < view.shape.rank(); ++axis)
        view.strides[transpose->order[axis]] = target.view.strides[axis];
      offer(input, target.storage, view);
    }
  }

  std::optional<View> source_view(const Node& node, const View& input) const {
    const OpDef& def = op_def(node.op);
    return def.view == nullptr || input.shape.count() == 0 ? std::nullopt
                                                           : def.view(node.op, input);
  }

  void place_output(const Node& node) {
    const ValueId output = node.outputs[0];
    const Placement source = at(node.inputs[0]);
    if (const auto view = source_view(node, source.view); view && readers_accept(output, *view)) {
      return place(output, {source.storage, *view});
    }
    if (node.as<fb::RelayoutT>() != nullptr && graph_[output].lanes == 0) {
      const Shape& shape = graph_[output].shape;
      const View channels_last{graph_[output],
                               {shape.count(1, 4), 1, shape[3] * shape[1], shape[1]}};
      if (is_transposed_to_suit(output, channels_last))
        add_storage(output, {fb::Space::Arena, 0, channels_last.bytes()}, channels_last);
    }
    // No NPU task may read what it writes.
    if (op_def(node.op).allows(kInPlace) && node.assignment.device == ir::Device::kCpu &&
        layout_.storages[source.storage].space == fb::Space::Arena &&
        tenants_[source.storage] == 1 && graph_.only_reader(node.inputs[0]) != nullptr &&
        source.view.is_dense() && has_pitch_for(output, source.view) &&
        TensorType(source.view) == TensorType(graph_[output])) {
      // The input dies here, so the output takes its place as the only tenant.
      layout_.placements[output] = source;
    }
  }

  // Whether the views that follow `value` end with its innermost axis innermost again.
  bool is_transposed_to_suit(ValueId value, View view) const {
    for (const Node* reader = graph_.only_reader(value); reader != nullptr;
         reader = graph_.only_reader(reader->outputs[0])) {
      const auto next = source_view(*reader, view);
      if (!next) return false;
      view = *next;
      if (reader->as<fb::TransposeT>() != nullptr) return view.strides.back() == 1;
    }
    return false;
  }

  static bool lies_at(const Placement& placement, size_t storage, const std::optional<View>& view) {
    if (!view || placement.storage != storage || placement.view.data != view->data) return false;
    const Shape dims = view->stored_shape();
    for (int axis = 0; axis < dims.rank(); ++axis) {
      if (dims[axis] > 1 && placement.view.strides[axis] != view->strides[axis]) return false;
    }
    return true;
  }

  bool is_already_done(const Node& node) const {
    const Placement& output = at(node.outputs[0]);
    const auto* concat = node.as<fb::ConcatT>();
    if (concat == nullptr)
      return lies_at(output, at(node.inputs[0]).storage,
                     source_view(node, at(node.inputs[0]).view));
    int64_t start = 0;
    return std::ranges::all_of(node.inputs, [&](ValueId input) {
      const int64_t size = graph_[input].shape[concat->axis];
      return lies_at(
          at(input), output.storage,
          concat_part(output.view, concat->axis, std::exchange(start, start + size), size));
    });
  }

  const ir::Graph& graph_;
  bool alias_;
  const Overhangs& overhangs_;
  const std::set<ValueId>& kept_apart_;
  Layout layout_;
  std::vector<int> tenants_;  // values in each storage
};

}  // namespace

Layout place_values(const ir::Graph& graph, bool alias, const Overhangs& overhangs) {
  for (std::set<ValueId> kept_apart;;) {
    Layout layout = Placer(graph, alias, overhangs, kept_apart).run();
    const size_t before = kept_apart.size();
    for (const auto& [value, overhang] : overhangs) {
      const Placement& read = layout.placements.at(value);
      for (const ValueId result : overhang.read_for) {
        const Placement& written = layout.placements.at(result);
        if (written.storage == read.storage && written.offset() >= read.offset() &&
            written.offset() < end_of(read, overhang.surfaces))
          kept_apart.insert(result);
      }
    }
    if (kept_apart.size() == before) return layout;
  }
}

}  // namespace knap::plan
