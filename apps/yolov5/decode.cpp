#include "apps/yolov5/decode.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <stdexcept>

namespace yolov5 {
namespace {

enum Field { kX, kY, kWidth, kHeight, kObjectness };

// Quantisation can leave a sigmoid's result just outside 0..1. Logits reach much further.
constexpr float kProbabilitySlack = 0.05f;

using Outputs = std::span<const std::vector<float>>;

// One prediction's part of a table.
struct Fields {
  const float* first;
  size_t step;
  bool logits;

  float stored(int field) const { return first[field * step]; }
  float operator[](int field) const {
    return logits ? 1 / (1 + std::exp(-stored(field))) : stored(field);
  }
};

Fields fields_of(const Table& table, size_t prediction, Outputs outputs, bool logits) {
  return {&outputs[table.output][table.first + prediction * table.prediction_step],
          table.field_step, logits};
}

bool is_no_probability(float value) {
  return value < -kProbabilitySlack || value > 1 + kProbabilitySlack;
}

// Raw heads are cut before or after their sigmoid. YOLOv8's boxes have none.
bool holds_logits(const Layout& layout, Outputs outputs) {
  if (layout.form != BoxForm::kV5Raw && layout.form != BoxForm::kV8Raw) return false;
  return std::ranges::any_of(layout.heads, [&](const Head& head) {
    const Table& start = layout.form == BoxForm::kV5Raw ? head.boxes : head.scores;
    const Table last_class = head.scores.from_field(layout.classes - 1);
    return std::any_of(fields_of(start, 0, outputs, false).first,
                       fields_of(last_class, head.predictions - 1, outputs, false).first + 1,
                       is_no_probability);
  });
}

Box box_around(float x, float y, float width, float height) {
  return {x - width / 2, y - height / 2, x + width / 2, y + height / 2};
}

// The mean of the bins' numbers under the softmax of their logits.
float distance_in_cells(const Fields& fields, int edge) {
  const auto logit = [&](int bin) { return fields.stored(edge * kDistanceBins + bin); };
  float peak = logit(0), total = 0, moment = 0;
  for (int bin = 1; bin < kDistanceBins; ++bin) peak = std::max(peak, logit(bin));
  for (int bin = 0; bin < kDistanceBins; ++bin) {
    const float weight = std::exp(logit(bin) - peak);
    total += weight;
    moment += weight * bin;
  }
  return moment / total;
}

Box to_box(const Fields& fields, BoxForm form, const Head& head, size_t cell,
           const Anchors& anchors) {
  if (form == BoxForm::kV5Pixels || form == BoxForm::kV8Pixels)
    return box_around(fields[kX], fields[kY], fields[kWidth], fields[kHeight]);
  const size_t row = cell / head.columns, column = cell % head.columns;
  if (form == BoxForm::kV5Raw) {
    return box_around((2 * fields[kX] - 0.5f + column) * head.stride,
                      (2 * fields[kY] - 0.5f + row) * head.stride,
                      std::pow(2 * fields[kWidth], 2.0f) * anchors[2 * head.anchor],
                      std::pow(2 * fields[kHeight], 2.0f) * anchors[2 * head.anchor + 1]);
  }
  return {(column + 0.5f - distance_in_cells(fields, 0)) * head.stride,
          (row + 0.5f - distance_in_cells(fields, 1)) * head.stride,
          (column + 0.5f + distance_in_cells(fields, 2)) * head.stride,
          (row + 0.5f + distance_in_cells(fields, 3)) * head.stride};
}

int best_class(const Fields& scores, int classes) {
  int best = 0;
  float highest = scores.stored(0);
  for (int id = 1; id < classes; ++id) {
    if (scores.stored(id) > highest) {
      highest = scores.stored(id);
      best = id;
    }
  }
  return best;
}

// Keypoints and mask weights follow the scores in an output of just the same shape.
void check_score(float score) {
  if (!is_no_probability(score)) return;
  throw std::runtime_error(
      fmt::format("the model gives a class the score {:.3g}, which is not from 0 to 1; use a plain "
                  "detector, not one for poses, masks or rotated boxes",
                  score));
}

}  // namespace

std::vector<Detection> decode(const Layout& layout, Outputs outputs, const DecodeOptions& options) {
  const bool logits = holds_logits(layout, outputs);
  const bool has_objectness = layout.form == BoxForm::kV5Pixels || layout.form == BoxForm::kV5Raw;
  std::vector<Detection> found;
  for (const Head& head : layout.heads) {
    for (size_t prediction = 0; prediction < head.predictions; ++prediction) {
      const Fields fields = fields_of(head.boxes, prediction, outputs, logits);
      const float objectness = has_objectness ? fields[kObjectness] : 1;
      if (objectness < options.min_score) continue;
      const Fields scores = fields_of(head.scores, prediction, outputs, logits);
      const int best = best_class(scores, layout.classes);
      check_score(scores[best]);
      if (objectness * scores[best] < options.min_score) continue;
      const Box box = to_box(fields, layout.form, head, prediction, options.anchors);
      if (!std::isfinite(box.area())) continue;
      for (int id = 0; id < layout.classes; ++id) {
        if (id != best && options.classes == Classes::kBest) continue;
        const float score = objectness * scores[id];
        if (std::isfinite(score) && score >= options.min_score) found.push_back({box, score, id});
      }
    }
  }
  return found;
}

}  // namespace yolov5
