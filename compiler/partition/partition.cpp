#include "compiler/partition/partition.h"

#include "compiler/partition/layouts.h"
#include "compiler/partition/node_costs.h"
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
void refuse_as_a_whole(const ir::Graph& graph, const Target& target,
                       std::vector<Candidate>& candidates, bool is_too_large) {
  int64_t tasks = 0;
  for (auto& [id, offer] : candidates) {
    const ir::Assignment& assignment = graph[id].assignment;
    if (!offer.is_for_npu()) continue;
    if (assignment.lanes != (assignment.precision == Type::I8 ? target.traits().int8_lanes
                                                              : lanes_of(assignment.precision))) {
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

// For a node that stays FP32.
std::string why_not_in_halves(const ir::Graph& graph, const ir::Node& node, const Target& target,
                              const Fp16Wishes& wishes, bool is_before_layer) {
  const Offer offer = target.offer(graph, node, Type::F16);
  if (Fp16Wishes::is_layer(node) && !wishes.include(node) && target.traits().has_fp16)
    return "it is FP32, and the NPU computes in INT8 and FP16 only";
  if (!offer.is_for_npu()) return offer.why_not;
  if (Fp16Wishes::is_layer(node)) return "FP16 cannot hold its values exactly enough";
  if (!is_before_layer) return "it comes after the last layer, where values stay FP32";
  const auto is_half = [&](ir::ValueId input) {
    return graph.producer(input) != nullptr && graph.producer(input)->assignment.has_half_tensors();
  };
  return std::ranges::all_of(node.inputs, is_half)
             ? "its inputs are scaled differently to fit FP16"
             : "an input of it is FP32, which the NPU cannot read";
}

void assign_precisions(ir::Graph& graph, const HalfScalings& halves, const Candidate& candidate) {
  const ir::ValueId result = graph[candidate.node].outputs[0];
  graph.assign(candidate.node,
               {.arithmetic = candidate.offer.arithmetic.value_or(ir::Device::kCpu),
                .precision = halves.contains(result) ? Type::F16 : graph[result].type});
}

}  // namespace

HalfScalings partition(ir::Graph& graph, const Target& target, const Fp16Wishes& wishes) {
  HalfScalings halves = choose_halves(graph, target, wishes);
  const bool has_npu = target.traits().has_npu;
  const std::vector<ir::NodeId> order = graph.order();
  const std::set<ir::ValueId> needed =
      has_npu ? values_before_layers(graph) : std::set<ir::ValueId>();
  std::vector<Candidate> candidates;
  for (const ir::NodeId id : order) {
    const ir::Node& node = graph[id];
    const ir::ValueId result = node.outputs[0];
    Offer offer =
        target.offer(graph, node, halves.contains(result) ? Type::F16 : graph[result].type);
    if (has_npu && halves.contains(result)) {
      offer.arithmetic = ir::Device::kNpu;
    } else if (has_npu && graph[result].type == Type::F32) {
      offer = {.why_not = why_not_in_halves(graph, node, target, wishes, needed.contains(result))};
    } else if (graph[result].type == Type::F16) {
      offer = {};  // the model's own
    }
    assign_precisions(graph, halves, candidates.emplace_back(Candidate{id, std::move(offer)}));
  }
  choose_layouts(graph, halves, target.traits().int8_lanes);
  if (!has_npu) return halves;

  refuse_as_a_whole(graph, target, candidates, peak_bytes(graph, order) > INT32_MAX);
  refuse_short_trips(graph, halves, target.traits(), candidates);
  for (const Candidate& candidate : candidates) assign_precisions(graph, halves, candidate);
  choose_layouts(graph, halves, target.traits().int8_lanes);
  refuse_as_a_whole(graph, target, candidates, false);
  for (auto& [id, offer] : candidates) {
    ir::Assignment assignment = graph[id].assignment;
    assignment.device = offer.is_for_npu() ? ir::Device::kNpu : ir::Device::kCpu;
    assignment.cpu_reason = std::move(offer.why_not);
    assignment.microseconds = offer.needs_step ? offer.microseconds : 0;
    assignment.divides = offer.divides;
    graph.assign(id, std::move(assignment));
  }
  return halves;
}

double extra_time(const ir::Graph& graph, const ir::Node& conv, Precision precision,
                  const Target& target) {
  const Offer in_halves = target.offer(graph, conv, Type::F16);
  if (precision == Precision::kFp32 || !in_halves.is_for_npu())
    return time_on_cpu(graph, conv, target.traits().costs);
  return std::max(in_halves.microseconds - target.offer(graph, conv, Type::I8).microseconds, 0.F);
}

}  // namespace knap::partition
