// Nearest and linear resizing, crops, and the interleaving that ends a transposed convolution. Each
// goes an axis at a time.
#include "compiler/ir/builder.h"
#include "targets/rockchip/layers/layer.h"
#include "targets/rockchip/schedule/resampling.h"

namespace knap::rockchip {
namespace {

class Resampling {
 public:
  static bool takes(const fb::OpUnion& op) {
    return op.type == fb::Op::Remap || op.type == fb::Op::Interpolate ||
           op.type == fb::Op::DepthToSpace;
  }

  static Offer offer(const Question& question) {
    if (!takes_blocks(question.op, {question.in[0]}))
      return refusal("the NPU moves only whole blocks of channels");
    if (const char* obstacle = obstacle_in(question.op)) return refusal(obstacle);
    Offer offer = npu_offer(-question.chip.costs.layer, 0);
    TensorType in = question.in[0];
    for (const fb::OpUnion& part : by_axis(question.op, in.shape)) {
      const TensorType out = infer_types(part, {in})[0];
      const Resampler resampler = resampler_for(question.chip, part, std::exchange(in, out), out);
      if (!resampler.is_regular()) return refusal("its positions are too irregular for the NPU");
      offer.microseconds += question.chip.costs.layer + resampler.microseconds();
      offer.tasks += resampler.task_count();
    }
    return offer;
  }

  static std::optional<ir::ValueId> lower(const Chip& /*chip*/, ir::Graph& graph,
                                          const ir::Node& node) {
    const std::vector<fb::OpUnion> parts = by_axis(node.op, graph[node.inputs[0]].shape);
    if (parts.size() == 1) return std::nullopt;
    return graph.add_node(parts[1], graph.add_node(parts[0], node.inputs))[0];
  }

  static void schedule(const Layer& layer, fb::NpuCodeT& code) {
    resampler_for(layer.chip, layer.op, layer.in[0], layer.out).schedule(code);
  }

  static Padding padding(const Layer& layer) {
    const bool weighs = layer.op.type == fb::Op::Interpolate;
    const int64_t channels = layer.out.shape[1];
    const int64_t more = round_up(channels, layer.chip.kernel_group(layer.out.type, weighs)) -
                         round_up(channels, layer.out.lanes);
    return {more, {{0, weighs ? more : 0}}};
  }

 private:
  static const char* obstacle_in(const fb::OpUnion& op) {
    if (const auto* remap = op.AsRemap()) {
      const auto fills = [](const auto& axis) { return std::ranges::count(axis->source, -1) > 0; };
      if (std::ranges::any_of(remap->axes, fills)) return "the NPU pads only inside a layer";
      if (!remap->axes[0]->source.empty()) return "the NPU resizes only rows and columns";
    } else if (const auto* mix = op.AsInterpolate()) {
      if (mix->axis < 2) return "the NPU resizes only rows and columns";
      for (size_t i = 0; i < mix->sources.size(); i += 2) {
        if (mix->taps != 2 || std::abs(mix->sources[i + 1] - mix->sources[i]) > 1)
          return "the NPU interpolates only between two neighbours";
      }
    }
    return nullptr;
  }

  // The columns take more tasks, so they go while the tensor is small, if they can.
  static std::vector<fb::OpUnion> by_axis(const fb::OpUnion& op, const Shape& in) {
    std::vector parts{op, op};
    if (const auto* remap = op.AsRemap()) {
      if (remap->axes[2]->source.empty() || remap->axes[3]->source.empty()) return {op};
      parts[0].AsRemap()->axes[2]->source.clear();
      parts[1].AsRemap()->axes[3]->source.clear();
      return parts;
    }
    const auto* spread = op.AsDepthToSpace();
    if (spread == nullptr || spread->rows == 1 || spread->columns == 1) return {op};
    *parts[0].AsDepthToSpace() = {
        .rows = spread->rows, .columns = 1, .channels = in[1] / spread->rows};
    parts[1].AsDepthToSpace()->rows = 1;
    return parts;
  }

  static Mix mix_at(const fb::InterpolateT& op, int64_t position) {
    Mix a{op.sources[2 * position], op.weights[2 * position]};
    Mix b{op.sources[2 * position + 1], op.weights[2 * position + 1]};
    if (a.source > b.source) std::swap(a, b);
    if (a.source == b.source || a.weight == 0) return {b.source, a.weight + b.weight};
    return {a.source, a.weight, b.weight};
  }

  // Of an operator that changes one axis.
  static Resampler resampler_for(const Chip& chip, const fb::OpUnion& op, const TensorType& in,
                                 const TensorType& out) {
    std::vector<Mix> mixes;
    int axis = 0;
    if (const auto* remap = op.AsRemap()) {
      axis = remap->axes[2]->source.empty() ? 3 : 2;
      for (const int32_t source : remap->axes[axis]->source) mixes.push_back({source});
    } else if (const auto* spread = op.AsDepthToSpace()) {
      axis = spread->rows > 1 ? 2 : 3;
      const int64_t groups = spread->rows * spread->columns;
      for (int64_t at = 0; at < out.shape[axis]; ++at)
        mixes.push_back(
            {.source = at / groups, .first_channel = at % groups * in.shape[1] / groups});
    } else {
      axis = op.AsInterpolate()->axis;
      for (int64_t at = 0; at < out.shape[axis]; ++at)
        mixes.push_back(mix_at(*op.AsInterpolate(), at));
    }
    return {chip, in, out, axis, mixes};
  }
};

}  // namespace

extern const LayerKind kResampling = define_layer<Resampling>(kInt8AndFp16);

}  // namespace knap::rockchip
