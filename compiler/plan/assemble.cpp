#include "compiler/plan/assemble.h"

#include <map>

#include "compiler/plan/aliasing.h"
#include "compiler/plan/arena.h"
#include "compiler/plan/half_limits.h"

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
  Assembler(const ir::Graph& graph, Layout layout)
      : graph_(graph), layout_(std::move(layout)), halves_(find_half_limits(graph)) {}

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
    watch_halves();
    hold_for_rounds();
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

  Lifetime& lifetime_of(ValueId value) {
    return lifetimes_.at(layout_.placements.at(value).storage);
  }
  const ir::Node& node_at(size_t step) const { return graph_[layout_.steps[step]]; }

  // A result that the CPU has to look at outlasts the NPU's run, so that the run need not pause.
  void watch_halves() {
    std::map<ValueId, uint32_t> steps;
    for (uint32_t step = 0; step < layout_.steps.size(); ++step)
      steps[node_at(step).outputs[0]] = step;
    size_t last_of_run = 0;
    for (size_t step = layout_.steps.size(); step-- > 0;) {
      const ir::Node& node = node_at(step);
      const auto on_npu = [&](size_t other) {
        return other < layout_.steps.size() && node_at(other).assignment.device == ir::Device::kNpu;
      };
      if (!on_npu(step) || !on_npu(step + 1)) last_of_run = step;
      const bool computes = node.assignment.has_half_tensors();
      const ValueId half = halves_.contains(node.outputs[0]) ? node.outputs[0] : node.inputs[0];
      const auto found = halves_.find(half);
      if (found == halves_.end() || !found->second.is_checkpoint ||
          (computes && found->second.is_converted))
        continue;
      fb::WatchT watch{.floor = found->second.floor, .ceiling = found->second.ceiling};
      for (const ValueId covered : found->second.covers) watch.covers.push_back(steps.at(covered));
      result_.plan.steps[step]->watch = std::make_unique<fb::WatchT>(std::move(watch));
      lifetime_of(half).last = std::max(lifetime_of(half).last, last_of_run);
    }
  }

  // Within a round the cores are at different steps, so no memory may change hands there.
  void hold_for_rounds() {
    for (size_t first = 0, end = 0; first < layout_.steps.size(); first = end) {
      const size_t round = node_at(first).assignment.round;
      while (end < layout_.steps.size() && node_at(end).assignment.round == round) ++end;
      for (size_t step = first; round != 0 && step < end; ++step) {
        for (const auto* values : {&node_at(step).inputs, &node_at(step).outputs}) {
          for (const ValueId value : *values) {
            Lifetime& lifetime = lifetime_of(value);
            lifetime.first = std::min(lifetime.first, first);
            lifetime.last = std::max(lifetime.last, end - 1);
          }
        }
      }
    }
  }

  std::vector<bool> npu_reaches(const std::vector<size_t>& storages) const {
    std::set<size_t> reached;
    for (size_t step = 0; step < layout_.steps.size(); ++step) {
      const ir::Node& node = node_at(step);
      if (node.assignment.device != ir::Device::kNpu) continue;
      for (const ValueId input : node.inputs) reached.insert(layout_.placements.at(input).storage);
      reached.insert(layout_.placements.at(node.outputs[0]).storage);
    }
    std::vector<bool> answers;
    for (const size_t storage : storages) answers.push_back(reached.contains(storage));
    return answers;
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
    const Arena arena = plan_arena(buffers, npu_reaches(in_arena));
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
          .strides =
              view.is_dense() && !view.has_gaps() ? std::vector<int64_t>{} : view.strides.vector(),
          .space = storage.space,
          .port = storage.port,
          .offset = static_cast<uint64_t>(offsets[placement.storage] + placement.offset()),
          .widens = halves_.contains(value)}));
    }
  }

  const ir::Graph& graph_;
  Layout layout_;
  std::map<ValueId, HalfLimits> halves_;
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
