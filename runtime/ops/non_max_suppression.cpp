// Keeps, for each image and class, the best boxes that overlap no better one.
#include <cmath>

#include "runtime/ops/op.h"

namespace knap {
namespace {

struct Box {
  std::array<float, 2> low, high;

  float area() const { return (high[0] - low[0]) * (high[1] - low[1]); }
};

Box read_box(const float* values, bool centered) {
  Box box{};
  for (int axis = 0; axis < 2; ++axis) {
    const float a = values[axis];
    const float b = values[axis + 2];
    box.low[axis] = centered ? a - b / 2 : std::min(a, b);
    box.high[axis] = centered ? a + b / 2 : std::max(a, b);
  }
  return box;
}

bool overlap_exceeds(const Box& a, const Box& b, float limit) {
  float shared = 1;
  for (int axis = 0; axis < 2; ++axis) {
    const float side = std::min(a.high[axis], b.high[axis]) - std::max(a.low[axis], b.low[axis]);
    if (side <= 0) return false;
    shared *= side;
  }
  return shared / (a.area() + b.area() - shared) > limit;
}

struct Candidate {
  float score;
  int32_t index;

  // Of equal scores the earlier box is the better.
  bool operator<(const Candidate& other) const {
    return score < other.score || (score == other.score && index > other.index);
  }
};

class NonMaxSuppression : public Kernel {
 public:
  // The score threshold may be left out. A box whose score is NaN is never kept.
  static Types infer(const fb::NonMaxSuppressionT& op, const Types& in) {
    require_inputs(in, in.size() == 3 ? 3 : 4);
    for (const TensorType& input : in) require_type(input, {Type::F32});
    const Shape& scores = in[1].shape;
    require(scores.rank() == 3 && in[0].shape == Shape{scores[0], scores[2], 4}, "boxes ",
            in[0].shape, " do not fit scores ", scores);
    require(in[2].shape.count() == 1 && in.back().shape.count() == 1 && op.max_per_class >= 0,
            "its limits are not single numbers");
    return {{Type::I64, {scores.count(0, 2) * std::min(op.max_per_class, scores[2]), 3}},
            {Type::I64, {}}};
  }

  NonMaxSuppression(const fb::NonMaxSuppressionT& op, const Setup& setup)
      : op_(op), boxes_(setup.in[1].shape[2]) {}

  int64_t scratch_bytes() const override {
    return boxes_ * int64_t{sizeof(Candidate) + sizeof(Box)};
  }

  void run(const Call& call) const override {
    const Shape& shape = call.in[1].shape;
    auto* const heap = reinterpret_cast<Candidate*>(call.scratch(0));
    auto* const kept = reinterpret_cast<Box*>(heap + boxes_);
    const float overlap = *call.in[2].as<float>();
    const bool takes_all = call.in.size() == 3;
    const float threshold = *call.in.back().as<float>();
    auto* const out = call.out[0].as<int64_t>();
    int64_t rows = 0;
    for (int64_t list = 0; list < shape[0] * shape[1]; ++list) {
      const float* boxes = call.in[0].as<float>() + list / shape[1] * boxes_ * 4;
      const float* scores = call.in[1].as<float>() + list * boxes_;
      Candidate* end = heap;
      for (int64_t i = 0; i < boxes_; ++i) {
        if (takes_all ? std::isnan(scores[i]) : !(scores[i] > threshold)) continue;
        *end++ = {scores[i], static_cast<int32_t>(i)};
        std::push_heap(heap, end);
      }
      for (int64_t count = 0; end != heap && count < op_.max_per_class;) {
        std::pop_heap(heap, end--);
        const Box box = read_box(boxes + int64_t{4} * end->index, op_.center_boxes);
        const auto hides = [&](const Box& better) { return overlap_exceeds(better, box, overlap); };
        if (std::ranges::any_of(kept, kept + count, hides)) continue;
        kept[count++] = box;
        std::ranges::copy(std::array<int64_t, 3>{list / shape[1], list % shape[1], end->index},
                          out + 3 * rows++);
      }
    }
    std::fill(out + 3 * rows, out + call.out[0].shape.count(), 0);
    *call.out[1].as<int64_t>() = rows;
  }

 private:
  const fb::NonMaxSuppressionT& op_;
  int64_t boxes_;
};

}  // namespace

extern const OpDef kNonMaxSuppressionOp =
    define_op<fb::NonMaxSuppressionT, NonMaxSuppression>(kDenseOnly);

}  // namespace knap
