// Blocks of channels that change images, as attention's heads do. It is a view, and is copied only
// where it has to lie somewhere else.
#include "targets/rockchip/layers/layer.h"

namespace knap::rockchip {
namespace {

class Reshape {
 public:
  static bool takes(const fb::OpUnion& op) { return op.type == fb::Op::Reshape; }

  static Offer offer(const Question& question) {
    if (!takes_blocks(question.op, {question.in[0]}))
      return refusal("it moves values out of the NPU's blocks of channels");
    Offer offer =
        npu_offer(time_of(question), element_task_count(question.chip, question.out, Work::kCopy));
    offer.needs_step = !question.has_views;
    return offer;
  }

  static void schedule(const Layer& layer, fb::NpuCodeT& code) {
    add_element_tasks(layer.chip, layer.out, layer.rows, layer.image_of_input(0, 0),
                      layer.image_of_output(0), {}, code);
    code.microseconds += time_of(layer);
  }

  static Padding padding(const Layer& layer) {
    return element_padding(layer, layer.out, Work::kCopy);
  }

 private:
  static float time_of(const Layer& layer) {
    return layer.chip.costs.elementwise(2 * layer.out.bytes());
  }
};

}  // namespace

extern const LayerKind kReshape = define_layer<Reshape>(kInt8AndFp16);

}  // namespace knap::rockchip
