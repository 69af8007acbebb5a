#include "targets/rockchip/layers/layer.h"

namespace knap::rockchip {
namespace {

class MaxPool {
 public:
  static bool takes(const fb::OpUnion& op) { return op.type == fb::Op::Pool; }

  static Offer offer(const Question& question) {
    const Chip& chip = question.chip;
    const fb::PoolT& op = *question.op.AsPool();
    const int64_t window = std::ranges::max(op.kernel);
    if (op.kind != fb::PoolKind::Max) {
      return refusal(
          "the NPU averages only as a convolution does, with one divisor for all windows");
    }
    if (window > chip.max_pool_window || std::ranges::max(op.dilations) > 1) {
      return refusal("the NPU pools windows up to ", chip.max_pool_window, "x",
                     chip.max_pool_window, ", without dilation");
    }
    for (const Axis& axis : {axis_of(question, 0), axis_of(question, 1)}) {
      if (axis.pad >= axis.kernel || (axis.out - 1) * axis.stride - axis.pad >= axis.in)
        return refusal("one of its windows lies wholly in the padding");
      if (axis.stride > axis.kernel)
        return refusal("a pooling stride above the window hangs the NPU");
    }
    const int64_t widest = chip.max_pooled_width(op.kernel[0], op.strides[0]);
    if (chip.max_notch == 0 && op.output[1] > widest)
      return refusal("this NPU pools with such a window only to a width of ", widest);
    if (!chip.buffer.takes_lone_pixels &&
        std::min(question.in[0].pitch(), question.out.pitch()) == 1)
      return refusal("no maximum from or to one pixel was tried on this NPU");
    Offer offer = npu_offer(time_of(question), std::ssize(tasks_of(question)));
    offer.divides = question.out.shape[0] == 1;
    const int64_t proven = chip.proven_shortcuts.pool_window;
    if (question.out.type == Type::I8 && window > proven)
      offer.unproven =
          join_text("INT8 pooling above ", proven, "x", proven, " is not proven on silicon");
    return offer;
  }

  static void schedule(const Layer& layer, fb::NpuCodeT& code) {
    for (const PoolTask& task : tasks_of(layer)) layer.chip.encode_pool(task, code);
    code.microseconds += layer.share_of(time_of(layer));
  }

 private:
  static Axis axis_of(const Layer& layer, int i) {
    const fb::PoolT& op = *layer.op.AsPool();
    return {layer.in[0].shape[i + 2], op.output[i], op.kernel[i], op.strides[i], 1, op.pads[i]};
  }

  static float time_of(const Layer& layer) {
    const fb::PoolT& op = *layer.op.AsPool();
    return layer.chip.costs.pooling(layer.out.stored_shape().count(0, 4) * op.kernel[0] *
                                    op.kernel[1]);
  }

  // It stops once there are more than a job has room for.
  static std::vector<PoolTask> tasks_of(const Layer& layer) {
    const Chip& chip = layer.chip;
    const Axis y = axis_of(layer, 0), x = axis_of(layer, 1);
    const int64_t surfaces = layer.out.stored_shape().count(0, 2);
    const int64_t at_once = chip.max_side / layer.out.lanes;
    std::vector<PoolTask> tasks;
    for (int64_t first = 0; first < surfaces; first += at_once) {
      for (const Span& columns :
           cut_axis(chip, x, chip.max_side, chip.max_pooled_width(y.kernel, y.stride))) {
        const bool single_rows = x.out - columns.out_count > chip.max_notch;
        for (const Span& rows :
             cut_axis(chip, y, chip.max_side, single_rows ? 1 : chip.max_side, layer.rows))
          tasks.push_back({layer.out.type, y, x, rows, columns, first,
                           std::min(surfaces - first, at_once), layer.in[0].pitch(),
                           layer.out.pitch()});
        if (tasks.size() > chip.npu.max_job_tasks) return tasks;
      }
    }
    return tasks;
  }
};

}  // namespace

extern const LayerKind kMaxPool = define_layer<MaxPool>(kInt8AndFp16);

}  // namespace knap::rockchip
