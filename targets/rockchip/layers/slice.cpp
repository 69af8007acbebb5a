// A range of channels. It is a view, and is copied only where it has to lie somewhere else.
#include "targets/rockchip/layers/layer.h"

namespace knap::rockchip {
namespace {

class Slice {
 public:
  static bool takes(const fb::OpUnion& op) { return op.type == fb::Op::Slice; }

  static Offer offer(const Question& question) {
    if (!takes_blocks(question.op, {question.in[0]}))
      return refusal("the NPU cuts out only a range of channels");
    if (question.op.AsSlice()->starts[1] % question.out.lanes != 0)
      return refusal("the NPU cuts channels only at whole blocks of ", question.out.lanes);
    Offer offer = npu_offer(
        time_of(question),
        question.out.shape[0] * element_task_count(question.chip, image_of(question), Work::kCopy));
    offer.needs_step = !question.has_views || question.out.shape[0] > 1;
    offer.divides = is_one_cube(question.chip, question.out);
    return offer;
  }

  static void schedule(const Layer& layer, fb::NpuCodeT& code) {
    const int64_t skipped =
        layer.op.AsSlice()->starts[1] * layer.in[0].pitch() * element_bytes(layer.out.type);
    for (int64_t n = 0; n < layer.out.shape[0]; ++n) {
      add_element_tasks(layer.chip, image_of(layer), layer.rows,
                        layer.image_of_input(0, n) + skipped, layer.image_of_output(n), {}, code);
    }
    code.microseconds += layer.share_of(time_of(layer));
  }

  static Padding padding(const Layer& layer) {
    return element_padding(layer, image_of(layer), Work::kCopy);
  }

 private:
  static TensorType image_of(const Layer& layer) {
    TensorType image = layer.out;
    image.shape[0] = 1;
    return image;
  }

  static float time_of(const Layer& layer) {
    return layer.chip.costs.elementwise(2 * layer.out.bytes());
  }
};

}  // namespace

extern const LayerKind kSlice = define_layer<Slice>(kInt8AndFp16);

}  // namespace knap::rockchip
