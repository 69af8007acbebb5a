// Nearest upsampling by a power of two, as tasks that each double one surface.
#include <bit>

#include "compiler/ir/builder.h"
#include "targets/rockchip/layers/layer.h"

namespace knap::rockchip {
namespace {

class Doubling {
 public:
  static bool takes(const fb::OpUnion& op) { return op.type == fb::Op::Remap; }

  static Offer offer(const Question& question) {
    const int doublings = doublings_in(*question.op.AsRemap(), question.in[0].shape);
    if (doublings == 0 || question.in[0].pitch() == 1 ||
        question.out.shape[2] > question.chip.max_side)
      return refusal("this NPU resizes only by doubling the rows and columns of a map");
    Offer offer = npu_offer(static_cast<float>(doublings - 1) * question.chip.costs.layer,
                            doublings * surfaces_of(question));
    for (int step = 0; step < doublings; ++step)
      offer.microseconds += time_of(question, question.in[0].bytes() << 2 * step);
    return offer;
  }

  static std::optional<ir::ValueId> lower(const Chip& /*chip*/, ir::Graph& graph,
                                          const ir::Node& node) {
    ir::ValueId x = node.inputs[0];
    const int doublings = doublings_in(*node.as<fb::RemapT>(), graph[x].shape);
    for (int step = 0; doublings > 1 && step < doublings; ++step) {
      const ir::Quant quant = graph[x].quant;
      x = ir::remap(graph, x,
                    {{}, {}, repeated(graph[x].shape[2], 2), repeated(graph[x].shape[3], 2)});
      graph.set_quant(x, quant);
    }
    return doublings > 1 ? std::optional(x) : std::nullopt;
  }

  static void schedule(const Layer& layer, fb::NpuCodeT& code) {
    const Operand& in = layer.in[0];
    for (int64_t surface = 0; surface < surfaces_of(layer); ++surface) {
      layer.chip.encode_doubling({in.shape[2],
                                  in.shape[3],
                                  {fb::NpuBase::Input, 0, surface * in.strides[1]},
                                  {fb::NpuBase::Output, 0, surface * layer.out.strides[1]}},
                                 code);
    }
    code.microseconds += time_of(layer, in.bytes());
  }

 private:
  static int64_t surfaces_of(const Layer& layer) { return layer.out.stored_shape().count(0, 2); }
  static float time_of(const Layer& layer, int64_t in_bytes) {
    return layer.chip.costs.elementwise(5 * in_bytes);
  }

  static std::vector<int32_t> repeated(int64_t size, int64_t copies) {
    std::vector<int32_t> sources(size * copies);
    for (int64_t i = 0; i < size * copies; ++i) sources[i] = static_cast<int32_t>(i / copies);
    return sources;
  }

  // 0 if it does anything else.
  static int doublings_in(const fb::RemapT& op, const Shape& in) {
    const auto copies = static_cast<uint32_t>(std::ssize(op.axes[2]->source) / in[2]);
    const bool repeats = op.axes[0]->source.empty() && op.axes[1]->source.empty() &&
                         std::has_single_bit(copies) &&
                         op.axes[2]->source == repeated(in[2], copies) &&
                         op.axes[3]->source == repeated(in[3], copies);
    return repeats ? std::countr_zero(copies) : 0;
  }
};

}  // namespace

extern const LayerKind kDoubling = define_layer<Doubling>(kInt8Only);

}  // namespace knap::rockchip
