#include "compiler/partition/partition.h"

#include "compiler/partition/layouts.h"
#include "compiler/partition/trips.h"

namespace knap::partition {
namespace {

// Far above any real model, and low enough that encoding takes seconds.
constexpr int64_t kMaxModelTasks = 65536;

// Of the tensors that are alive at once, if none were a view of another.
int64_t peak_bytes(const ir::Graph& graph, const std::vector<ir::NodeId>& order) {
  std::unordered_map<ir::ValueId, size_t> reads_left;
  int64_t live = 0, peak = 0;
  for (const ir::NodeId id : order) {
    for (const ir::ValueId output : graph[id].outputs) {
      if (graph[output].output_uses > 0) continue;
      reads_left[output] = graph[output].readers.size();
      live += graph[output].bytes();
    }
    peak = std::max(peak, live);
    for (const ir::ValueId input : graph[id].inputs) {
      const auto left = reads_left.find(input);
      if (left != reads_left.end() && --left->second == 0) live -= graph[input].bytes();
    }
  }
  return peak;
}

// What the layers' own limits do not show.
void refuse_as_a_whole(const ir::Graph& graph, std::vector<Candidate>& candidates,
                       bool is_too_large) {
  int64_t tasks = 0;
  for (auto& [id, offer] : candidates) {
    const ir::Assignment& assignment = graph[id].assignment;
    if (!offer.is_for_npu()) continue;
    if (assignment.lanes != lanes_of(assignment.precision)) {
      offer.why_not = "its tensors are not in the NPU's layout";
    } else if (is_too_large) {
      offer.why_not = "the model's working memory is too large for the NPU's 32-bit addresses";
    } else if (tasks >= kMaxModelTasks) {
      offer.why_not =
          join_text("the layers before it reach the limit of ", kMaxModelTasks, " NPU tasks");
    } else {
      tasks += offer.tasks;
    }
  }
}

}  // namespace

HalfScalings partition(ir::Graph& graph, const Target& target, const Fp16Wishes& wishes) {
  HalfScalings halves = choose_halves(graph, target, wishes);
  const std::vector<ir::NodeId> order = graph.order();
  std::vector<Candidate> candidates;
  for (const ir::NodeId id : order) {
    const ir::Node& node = graph[id];
    const Type precision =
        halves.contains(node.outputs[0]) ? Type::F16 : graph[node.outputs[0]].type;
    Offer offer = target.offer(graph, node, precision);
    if (precision == Type::F32 && wishes.include(node)) {
      const Offer in_halves = target.offer(graph, node, Type::F16);
      if (!in_halves.arithmetic) offer.why_not = in_halves.why_not;
    }
    graph.assign(
        id, {.arithmetic = offer.arithmetic.value_or(ir::Device::kCpu), .precision = precision});
    candidates.push_back({id, std::move(offer)});
  }
  choose_layouts(graph, halves);
  if (!target.traits().has_npu) return halves;

  refuse_as_a_whole(graph, candidates, peak_bytes(graph, order) > INT32_MAX);
  refuse_short_trips(graph, halves, target.traits(), candidates);
  for (auto& [id, offer] : candidates) {
    ir::Assignment assignment = graph[id].assignment;
    assignment.device = offer.is_for_npu() ? ir::Device::kNpu : ir::Device::kCpu;
    assignment.cpu_reason = std::move(offer.why_not);
    graph.assign(id, std::move(assignment));
  }
  return halves;
}

double extra_time(const ir::Graph& graph, const ir::Node& conv, Precision precision,
                  const Target& target) {
  const FrameCosts& costs = target.traits().costs;
  const ir::Value& result = graph[conv.outputs[0]];
  const Offer in_halves = target.offer(graph, conv, Type::F16);
  if (precision == Precision::kFp32 || !in_halves.is_for_npu())
    return costs.on_cpu(macs_of(graph, conv), costs.float_bytes * result.shape.count());
  const bool stays = target.fuses(conv.as<fb::ConvT>()->activation, Type::F16);
  return std::max(in_halves.microseconds - target.offer(graph, conv, Type::I8).microseconds, 0.F) +
         (stays ? 0 : costs.conversion(result));
}

}  // namespace knap::partition
