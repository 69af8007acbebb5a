// Joins channels, by copying the parts that their producers could not write in place.
#include <utility>

#include "targets/rockchip/layers/layer.h"

namespace knap::rockchip {
namespace {

class Concat {
 public:
  static bool takes(const fb::OpUnion& op) { return op.type == fb::Op::Concat; }

  static Offer offer(const Question& question) {
    if (question.op.AsConcat()->axis != 1) return refusal("the NPU joins only channels");
    if (question.in.size() > UINT16_MAX) return refusal("it has too many parts");
    Offer offer = npu_offer(0, 0);
    std::set<ir::ValueId> seen;
    int64_t channel = 0;
    for (size_t index = 0; index < question.in.size(); ++index) {
      const Operand& part = question.in[index];
      if (channel % part.lanes != 0)
        return refusal("the NPU joins channels only in whole blocks of ", part.lanes);
      channel += part.shape[1];
      const bool ends_tensor = index + 1 == question.in.size() && part.shape[0] == 1;
      if (!ends_tensor && element_overhang(question.chip, one_image_of(part), Work::kCopy) > 0)
        return refusal("the NPU's copy of one part would run into the next");
      const bool is_new = seen.insert(question.node.inputs[index]).second;
      if (part.bytes() == 0 || (is_new && is_likely_in_place(question, index))) continue;
      offer.microseconds += time_to_copy(question, part);
      offer.tasks +=
          part.shape[0] * element_task_count(question.chip, one_image_of(part), Work::kCopy);
    }
    offer.needs_step = offer.tasks > 0;
    offer.divides = is_one_cube(question.chip, question.out);
    return offer;
  }

  static void schedule(const Layer& layer, fb::NpuCodeT& code) {
    int64_t start = 0;
    for (size_t index = 0; index < layer.in.size(); ++index) {
      const Operand& part = layer.in[index];
      const TensorType image = one_image_of(part);
      const int64_t offset = std::exchange(
          start, start + image.stored_shape()[1] * layer.out.strides[1] * element_bytes(part.type));
      if (part.bytes() == 0 || part.offset == layer.out.offset + offset) continue;
      for (int64_t n = 0; n < part.shape[0]; ++n) {
        add_element_tasks(layer.chip, image, layer.rows, layer.image_of_input(index, n),
                          layer.image_of_output(n) + offset, {}, code);
      }
      code.microseconds += layer.share_of(time_to_copy(layer, part));
    }
  }

  static Padding padding(const Layer& layer) {
    const TensorType last = one_image_of(layer.in.back());
    const int64_t channels = element_overhang(layer.chip, last, Work::kCopy);
    return {channels, {{layer.in.size() - 1, channels}}};
  }

 private:
  static TensorType one_image_of(TensorType part) {
    part.shape[0] = 1;
    return part;
  }

  static float time_to_copy(const Layer& layer, const Operand& part) {
    return layer.chip.costs.elementwise(2 * part.bytes());
  }

  // The planner has the last word, and a miss costs only time.
  static bool is_likely_in_place(const Question& question, size_t index) {
    const ir::Graph& graph = question.graph;
    const ir::ValueId part = question.node.inputs[index];
    const ir::Node* producer = graph.producer(part);
    const auto takes_it_later = [&](ir::NodeId id) {
      return graph[id].as<fb::ConcatT>() != nullptr &&
             graph[id].origin.position > question.node.origin.position;
    };
    if (!question.has_views || question.out.shape[0] > 1 || producer == nullptr ||
        std::ranges::any_of(graph[part].readers, takes_it_later))
      return false;
    if (index + 1 == question.in.size() || producer->assignment.arithmetic != ir::Device::kNpu)
      return true;
    const Operand& own = question.in[index];
    return padding_of(layer_of(question.chip, graph, *producer, own.type)).written == 0;
  }
};

}  // namespace

extern const LayerKind kConcat = define_layer<Concat>(kInt8AndFp16);

}  // namespace knap::rockchip
