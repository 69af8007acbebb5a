#include "compiler/partition/cores.h"

#include <map>

#include "runtime/ops/window.h"

namespace knap::partition {
namespace {

using ir::Rows;

constexpr size_t kLongestRound = 96;

// Of its input, for these rows of its result.
Rows rows_read(const ir::Graph& graph, const ir::Node& node, size_t input, Rows rows) {
  const auto windows = [&](const auto& op, int64_t kernel) {
    const int64_t extent = window_extent(kernel, op.dilations[0]);
    return Rows{std::max<int64_t>(rows.first * op.strides[0] - op.pads[0], 0),
                (rows.end - 1) * op.strides[0] - op.pads[0] + extent};
  };
  if (const auto* pool = node.as<fb::PoolT>()) return windows(*pool, pool->kernel[0]);
  const auto* conv = node.as<fb::ConvT>();
  return conv != nullptr && input == 0 ? windows(*conv, graph[node.inputs[1]].shape[2]) : rows;
}

// A round that grows from its last node towards its first.
class GrowingRound {
 public:
  GrowingRound(const ir::Graph& graph, const Target::Traits& target)
      : graph_(graph), target_(target), times_(target.cores) {}

  // Each core's rows of the node, or none if it cannot join.
  std::vector<Rows> add(const ir::Node& node) {
    const ir::Value& result = graph_[node.outputs[0]];
    const int64_t height = result.shape[2];
    // A layer with few channels computes rows in pairs.
    const int64_t unit = node.as<fb::ConvT>() != nullptr && result.shape[1] <= kLanes ? 2 : 1;
    if (!node.assignment.divides || height < unit * target_.cores) return {};
    std::vector<Rows> shares;
    for (int core = 0; core < target_.cores; ++core) {
      const Rows own{height * core / target_.cores, height * (core + 1) / target_.cores};
      const Rows rows = covering(own, node.outputs[0], core).within(height);
      // Cores may differ in FP16's last bit, so there they must not write the same rows.
      if (result.type != Type::I8 && rows.count() > own.count()) return {};
      const int64_t step = result.type == Type::I8 ? unit : 1;
      shares.push_back(Rows{rows.first / step * step, round_up(rows.end, step)}.within(height));
    }
    const float fixed = std::min(target_.costs.layer, node.assignment.microseconds);
    for (int core = 0; core < target_.cores; ++core) {
      const float share = static_cast<float>(shares[core].count()) / static_cast<float>(height);
      times_[core] += fixed + share * (node.assignment.microseconds - fixed);
      for (size_t i = 0; i < node.inputs.size(); ++i) {
        const Rows read = covering(rows_read(graph_, node, i, shares[core]), node.inputs[i], core);
        needed_[{node.inputs[i], core}] = read;
      }
    }
    return shares;
  }

  float microseconds() const { return std::ranges::max(times_); }

 private:
  Rows covering(Rows rows, ir::ValueId value, int core) const {
    const auto found = needed_.find({value, core});
    if (found == needed_.end()) return rows;
    return {std::min(rows.first, found->second.first), std::max(rows.end, found->second.end)};
  }

  const ir::Graph& graph_;
  const Target::Traits& target_;
  std::map<std::pair<ir::ValueId, int>, Rows> needed_;
  std::vector<float> times_;
};

// The best way to run the nodes before some place: its last round, and the time of all.
struct Best {
  float microseconds = 0;
  size_t first = 0;
  bool is_shared = false;
};

std::vector<Best> best_rounds(const ir::Graph& graph, std::span<const ir::NodeId> run,
                              const Target::Traits& target) {
  std::vector<Best> best(run.size() + 1);
  Best alone{target.costs.job};  // that ends in a round on one core
  for (size_t end = 1; end <= run.size(); ++end) {
    if (best[end - 1].microseconds + target.costs.job < alone.microseconds)
      alone = {best[end - 1].microseconds + target.costs.job, end - 1};
    alone.microseconds += graph[run[end - 1]].assignment.microseconds;
    best[end] = alone;
    GrowingRound round(graph, target);
    for (size_t first = end; first-- > end - std::min(end, kLongestRound);) {
      if (round.add(graph[run[first]]).empty()) break;
      const float time = best[first].microseconds + target.costs.job + round.microseconds();
      if (time < best[end].microseconds) best[end] = {time, first, true};
    }
  }
  return best;
}

void share_run(ir::Graph& graph, std::span<const ir::NodeId> run, const Target::Traits& target) {
  const std::vector<Best> best = best_rounds(graph, run, target);
  for (size_t end = run.size(); end > 0; end = best[end].first) {
    GrowingRound round(graph, target);
    for (size_t place = end; best[end].is_shared && place-- > best[end].first;) {
      ir::Assignment assignment = graph[run[place]].assignment;
      assignment.shares = round.add(graph[run[place]]);
      assignment.round = 1 + static_cast<size_t>(run[end - 1]);
      graph.assign(run[place], std::move(assignment));
    }
  }
}

}  // namespace

void share_between_cores(ir::Graph& graph, const Target::Traits& target) {
  const std::vector<ir::NodeId> order = graph.order();
  const auto on_npu = [&](ir::NodeId id) {
    return graph[id].assignment.device == ir::Device::kNpu;
  };
  for (auto end = order.begin(); end != order.end();) {
    const auto first = std::find_if(end, order.end(), on_npu);
    end = std::find_if_not(first, order.end(), on_npu);
    share_run(graph, {first, end}, target);
  }
}

}  // namespace knap::partition
