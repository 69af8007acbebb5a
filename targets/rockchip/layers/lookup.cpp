// A function of one byte, through the LUT.
#include "targets/rockchip/arithmetic/lut.h"
#include "targets/rockchip/layers/layer.h"

namespace knap::rockchip {
namespace {

struct Lookup {
  static bool takes(const fb::OpUnion& op) { return op.type == fb::Op::Lookup; }

  static Offer offer(const Question& question) {
    Offer offer = npu_offer(question.chip.costs.look_up(question.out.bytes()),
                            element_task_count(question.chip, question.out, Work::kLookUp));
    offer.divides = is_one_cube(question.chip, question.out);
    return offer;
  }

  static void schedule(const Layer& layer, fb::NpuCodeT& code) {
    // Each byte lands exactly on every second entry, which holds 128 times its result.
    code.lut.clear();
    for (const int count : lut_inputs(layer.chip.arithmetic)) {
      const int8_t result = layer.op.AsLookup()->bytes[std::clamp(count / 2, -128, 127) + 128];
      code.lut.push_back(static_cast<int16_t>(128 * result));
    }
    add_element_tasks(layer.chip, layer.out, layer.rows, layer.image_of_input(0, 0),
                      layer.image_of_output(0), {.table = {{64, 0}}, .output = {{16384, 21, 0}}},
                      code);
    code.microseconds += layer.share_of(layer.chip.costs.look_up(layer.out.bytes()));
  }

  static Padding padding(const Layer& layer) {
    return element_padding(layer, layer.out, Work::kLookUp);
  }
};

}  // namespace

extern const LayerKind kLookup = define_layer<Lookup>(kInt8Only);

}  // namespace knap::rockchip
