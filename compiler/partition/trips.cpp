#include "compiler/partition/trips.h"

#include "compiler/partition/conversions.h"
#include "compiler/partition/node_costs.h"
#include "compiler/partition/runs.h"

namespace knap::partition {
namespace {

struct Trip {
  std::vector<Candidate*> members;
  int64_t multiplies = 0;
  float on_npu = 0, on_cpu = 0;  // microseconds
};

std::map<int, Trip> find_trips(const ir::Graph& graph, const HalfScalings& halves,
                               const FrameCosts& costs, std::vector<Candidate>& candidates) {
  std::vector<ir::NodeId> order;
  std::set<ir::NodeId> offered;
  for (const auto& [id, offer] : candidates) {
    order.push_back(id);
    if (offer.is_for_npu()) offered.insert(id);
  }
  const Phases phases = earliest_phases(
      graph, order, [&](ir::NodeId id) { return offered.contains(id); },
      [&](const ir::Node& node, size_t i) {
        return form_read(graph, node, i, halves) != form_written(graph, node.inputs[i], halves);
      });
  std::map<int, Trip> trips;
  for (Candidate& candidate : candidates) {
    if (!candidate.offer.is_for_npu()) continue;
    const ir::Node& node = graph[candidate.node];
    const int phase = phases.at(candidate.node);
    Trip& trip = trips[phase];
    trip.members.push_back(&candidate);
    const auto cross = [&](const ir::Value& value) {
      trip.on_npu +=
          value.type == Type::I8 ? costs.moving(value.bytes()) : costs.conversion(value.shape);
    };
    const auto is_outside = [&](ir::NodeId other) { return phases.at(other) != phase; };
    for (const ir::ValueId id : node.inputs) {
      const ir::Value& input = graph[id];
      if (!input.is_constant() && (!input.producer || is_outside(*input.producer))) cross(input);
    }
    const ir::Value& result = graph[node.outputs[0]];
    if (result.output_uses > 0 || std::ranges::any_of(result.readers, is_outside)) cross(result);
    if (!candidate.offer.needs_step) continue;
    trip.multiplies += multiplies_of(graph, node);
    const int64_t weight_bytes =
        node.as<fb::ConvT>() != nullptr ? graph[node.inputs[1]].bytes() : 0;
    trip.on_npu += std::max(candidate.offer.microseconds,
                            static_cast<float>(weight_bytes) / costs.weight_bytes_per_microsecond);
    trip.on_cpu += time_on_cpu(graph, node, costs);
  }
  return trips;
}

}  // namespace

// A trip that holds a real part of the model's multiplies stays: the CPU has other work.
void refuse_short_trips(const ir::Graph& graph, HalfScalings& halves, const Target::Traits& target,
                        std::vector<Candidate>& candidates) {
  constexpr int64_t kSmallShare = 200;
  int64_t all = 0;
  for (const Candidate& candidate : candidates) all += multiplies_of(graph, graph[candidate.node]);
  // All that go back together stay below a few percent.
  int64_t allowance = all / 50;
  for (const auto& [phase, trip] : find_trips(graph, halves, target.costs, candidates)) {
    if (trip.multiplies > std::min(all / kSmallShare, allowance) ||
        trip.on_cpu >= target.costs.job + trip.on_npu)
      continue;
    allowance -= trip.multiplies;
    for (Candidate* member : trip.members) {
      member->offer.why_not = "it is quicker on the CPU than the trip to the NPU and back";
      if (halves.erase(graph[member->node].outputs[0]) > 0) member->offer.arithmetic.reset();
    }
  }
}

}  // namespace knap::partition
