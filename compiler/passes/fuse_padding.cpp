// Only into convolutions: a pool's own padding is not zeros.
#include "compiler/passes/match.h"
#include "runtime/ops/window.h"

namespace knap::passes {
namespace {

// How much fill stands before and after the axis, if the table does nothing else.
std::optional<std::pair<int64_t, int64_t>> padding_of(const std::vector<int32_t>& source,
                                                      int64_t size) {
  if (source.empty()) return std::pair(0, 0);
  const int64_t before = std::ranges::find(source, 0) - source.begin();
  for (int64_t i = 0; i < std::ssize(source); ++i) {
    if (source[i] != (i >= before && i < before + size ? i - before : -1)) return std::nullopt;
  }
  const int64_t after = std::ssize(source) - before - size;
  return after >= 0 ? std::optional(std::pair(before, after)) : std::nullopt;
}

Replacement with_padding_fused(Graph& graph, const Node& node) {
  const auto* remap = graph.produced_by<fb::RemapT>(node.inputs[0]);
  if (node.as<fb::ConvT>() == nullptr || remap == nullptr || remap->fill != 0 ||
      !remap->axes[0]->source.empty() || !remap->axes[1]->source.empty()) {
    return std::nullopt;
  }
  std::vector<ValueId> inputs = node.inputs;
  inputs[0] = graph.producer(inputs[0])->inputs[0];
  fb::ConvT op = *node.as<fb::ConvT>();
  for (int axis = 0; axis < 2; ++axis) {
    const auto padding =
        padding_of(remap->axes[axis + 2]->source, graph[inputs[0]].shape[axis + 2]);
    if (!padding) return std::nullopt;
    op.pads[axis] += padding->first;
    op.pads[axis + 2] += padding->second;
  }
  if (std::ranges::max(op.pads) > kMaxWindowValue) return std::nullopt;
  return graph.add(std::move(op), inputs);
}

}  // namespace

void fuse_padding(Graph& graph) { ir::rewrite(graph, &with_padding_fused); }

}  // namespace knap::passes
