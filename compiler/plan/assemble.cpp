#include "compiler/plan/assemble.h"

#include <map>

#include "compiler/plan/aliasing.h"
#include "compiler/plan/arena.h"

namespace knap::plan {
namespace {

using ir::ValueId;

std::vector<std::unique_ptr<fb::PortT>> describe_ports(const ir::Graph& graph,
                                                       const std::vector<ir::Port>& ports) {
  std::vector<std::unique_ptr<fb::PortT>> described;
  for (const ir::Port& port : ports) {
    const ir::Value& value = graph[port.value];
    described.push_back(std::make_unique<fb::PortT>(fb::PortT{.name = port.name,
                                                              .type = value.type,
                                                              .shape = value.shape.vector(),
                                                              .color = port.color,
                                                              .fit = port.fit}));
  }
  return described;
}

class Assembler {
 public:
  Assembler(const ir::Graph& graph, Layout layout) : graph_(graph), layout_(std::move(layout)) {}

  Assembly run() {
    fb::PlanT& plan = result_.plan;
    plan.inputs = describe_ports(graph_, graph_.inputs());
    plan.outputs = describe_ports(graph_, graph_.outputs());
    result_.metadata = graph_.metadata;
    result_.nodes = layout_.steps;
    for (const ir::NodeId id : layout_.steps) {
      const ir::Node& node = graph_[id];
      auto step = std::make_unique<fb::StepT>();
      step->name = node.origin.name;
      step->sources = node.origin.sources.list();
      step->op = node.op;
      for (const ValueId input : node.inputs) step->inputs.push_back(use(input));
      for (const ValueId output : node.outputs) step->outputs.push_back(use(output));
      plan.steps.push_back(std::move(step));
    }
    add_tensors(storage_offsets());
    return std::move(result_);
  }

 private:
  // The value's tensor. Its storage lives at least until the step being added.
  uint32_t use(ValueId value) {
    const size_t storage = layout_.placements.at(value).storage;
    const size_t step = result_.plan.steps.size();
    lifetimes_.try_emplace(storage, Lifetime{layout_.storages[storage].bytes, step, step})
        .first->second.last = step;
    const auto [entry, is_new] = tensors_.try_emplace(value, result_.values.size());
    if (is_new) result_.values.push_back(value);
    return entry->second;
  }

  std::vector<int64_t> storage_offsets() {
    std::vector<int64_t> offsets(layout_.storages.size());
    int64_t constant_bytes = 0;
    std::vector<size_t> in_arena;
    std::vector<Lifetime> buffers;
    std::map<std::pair<const std::byte*, int64_t>, int64_t> stored;
    for (const auto& [index, lifetime] : lifetimes_) {
      const Storage& storage = layout_.storages[index];
      if (storage.space == fb::Space::Arena) {
        in_arena.push_back(index);
        buffers.push_back(lifetime);
      } else if (storage.space == fb::Space::Constant) {
        const auto [entry, is_new] =
            stored.try_emplace({storage.data.get(), storage.bytes}, constant_bytes);
        offsets[index] = entry->second;
        if (!is_new) continue;
        result_.constants.push_back({entry->second, storage.bytes, storage.data});
        constant_bytes += round_up(storage.bytes, kAlignment);
      }
    }
    const Arena arena = plan_arena(buffers);
    for (size_t i = 0; i < in_arena.size(); ++i) {
      require(arena.offsets[i] + buffers[i].bytes <= kMaxArenaBytes, "node '",
              result_.plan.steps[buffers[i].first]->name,
              "': the tensors in use at once are past the limit of ", kMaxArenaBytes >> 20,
              " MiB; choose smaller sizes with --input-shape");
      offsets[in_arena[i]] = arena.offsets[i];
    }
    result_.plan.arena_bytes = arena.bytes;
    result_.peak_live_bytes = arena.peak_live_bytes;
    return offsets;
  }

  void add_tensors(const std::vector<int64_t>& offsets) {
    for (const ValueId value : result_.values) {
      const Placement& placement = layout_.placements.at(value);
      const Storage& storage = layout_.storages[placement.storage];
      const View& view = placement.view;
      result_.plan.tensors.push_back(std::make_unique<fb::TensorT>(fb::TensorT{
          .type = view.type,
          .shape = view.shape.vector(),
          .lanes = static_cast<uint8_t>(view.lanes),
          .strides = view.is_dense() ? std::vector<int64_t>{} : view.strides.vector(),
          .space = storage.space,
          .port = storage.port,
          .offset = static_cast<uint64_t>(offsets[placement.storage] + placement.offset())}));
    }
  }

  const ir::Graph& graph_;
  Layout layout_;
  Assembly result_;
  std::map<size_t, Lifetime> lifetimes_;
  std::unordered_map<ValueId, uint32_t> tensors_;
};

}  // namespace

const Assembly::Constant& Assembly::constant_around(uint64_t offset) const {
  return *std::prev(
      std::ranges::upper_bound(constants, static_cast<int64_t>(offset), {}, &Constant::offset));
}

const std::byte* Assembly::constant_at(uint64_t offset) const {
  const Constant& holder = constant_around(offset);
  return holder.data.get() + (offset - holder.offset);
}

Assembly assemble(ir::Graph& graph, bool alias, const Overhangs& overhangs) {
  graph.separate_outputs();
  return Assembler(graph, place_values(graph, alias, overhangs)).run();
}

}  // namespace knap::plan
