#include "compiler/partition/trips.h"

#include "compiler/partition/conversions.h"
#include "compiler/partition/layouts.h"

namespace knap::partition {
namespace {

struct Trip {
  std::vector<Offer*> offers;
  int64_t macs = 0, bytes = 0;
  float microseconds = 0;
};

int64_t bytes_moved(const ir::Graph& graph, const ir::Node& node) {
  const auto bytes = [&](ir::ValueId value) {
    return TensorType{node.assignment.precision, with_four_axes(graph[value].shape),
                      node.assignment.lanes}
        .bytes();
  };
  return bytes(node.inputs[0]) + bytes(node.outputs[0]);
}

std::vector<Trip> find_trips(const ir::Graph& graph, const HalfScalings& halves, bool has_views,
                             std::vector<Candidate>& candidates) {
  std::vector<Trip> trips(1);
  const auto go_to_cpu = [&] {
    if (!trips.back().offers.empty()) trips.emplace_back();
  };
  std::set<std::pair<ir::ValueId, Form>> converted;
  for (auto& [id, offer] : candidates) {
    const ir::Node& node = graph[id];
    for (size_t i = 0; i < node.inputs.size(); ++i) {
      const ir::ValueId input = node.inputs[i];
      const Form form = form_read(graph, node, i, halves);
      if (!graph[input].is_constant() && form != form_written(graph, input, halves) &&
          converted.emplace(input, form).second)
        go_to_cpu();
    }
    if (!offer.is_for_npu()) {
      if (offer.needs_step && !(has_views && op_def(node.op).view != nullptr)) go_to_cpu();
      continue;
    }
    Trip& trip = trips.back();
    trip.offers.push_back(&offer);
    if (!offer.needs_step) continue;
    trip.macs += macs_of(graph, node);
    trip.bytes += bytes_moved(graph, node);
    trip.microseconds += offer.microseconds;
    if (node.assignment.has_half_tensors() && !halves.at(node.outputs[0]).ends_in_halves())
      go_to_cpu();
  }
  return trips;
}

}  // namespace

// A trip that holds a real part of the model's multiplies stays: the CPU has other work.
void refuse_short_trips(const ir::Graph& graph, const HalfScalings& halves,
                        const Target::Traits& target, std::vector<Candidate>& candidates) {
  constexpr int64_t kSmallShare = 200;
  int64_t all_macs = 0;
  for (const Candidate& candidate : candidates) all_macs += macs_of(graph, graph[candidate.node]);
  // All that go back together stay below a few percent.
  int64_t allowance = all_macs / 50;
  for (const Trip& trip : find_trips(graph, halves, target.optimizes, candidates)) {
    if (trip.macs > std::min(all_macs / kSmallShare, allowance) ||
        target.costs.on_cpu(trip.macs, trip.bytes) >= target.costs.job + trip.microseconds)
      continue;
    allowance -= trip.macs;
    for (Offer* offer : trip.offers)
      offer->why_not = "it is quicker on the CPU than the trip to the NPU and back";
  }
}

int64_t macs_of(const ir::Graph& graph, const ir::Node& node) {
  return node.as<fb::ConvT>() == nullptr
             ? 0
             : graph[node.outputs[0]].shape.count() * graph[node.inputs[1]].shape.count(1, 4);
}

}  // namespace knap::partition
