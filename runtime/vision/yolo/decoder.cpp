#include "runtime/vision/yolo/decoder.h"

#include <algorithm>
#include <cmath>
#include <numbers>

#include "runtime/core/error.h"

namespace knap::vision {
namespace {

enum Field { kX, kY, kWidth, kHeight, kObjectness };

// No box in pixels is this small and this near the corner.
constexpr float kLargestFraction = 2;
constexpr float kMostClasses = 1 << 20;

Box box_around(float x, float y, float width, float height) {
  return {x - width / 2, y - height / 2, x + width / 2, y + height / 2};
}

// The mean of the bins' numbers under the softmax of their logits. One bin is the distance itself.
float distance_in_cells(std::span<const float> logits) {
  if (logits.size() == 1) return logits[0];
  const float peak = std::ranges::max(logits);
  float total = 0, moment = 0;
  for (size_t bin = 0; bin < logits.size(); ++bin) {
    const float weight = std::exp(logits[bin] - peak);
    total += weight;
    moment += weight * static_cast<float>(bin);
  }
  return moment / total;
}

// Keypoints and angles follow the scores in an output of just the same shape.
void check_score(float score) {
  if (!is_no_probability(score)) return;
  fail(KNAP_ERROR_MODEL, "the model gives a class the score ", std::lround(score),
       ", which is not from 0 to 1; if it is for poses or rotated boxes, say so with --task, and "
       "name its classes with --labels");
}

}  // namespace

Decoder::Decoder(Layout layout, DecodeOptions options)
    : layout_(std::move(layout)), options_(std::move(options)), form_(layout_.form) {
  if (layout_.form == BoxForm::kAnchored) choose_anchors();
}

void Decoder::choose_anchors() {
  std::vector<float>& anchors = options_.anchors;
  const size_t grids = layout_.heads.size() / kAnchorsPerHead;
  if (anchors.empty() && grids == 3)
    anchors = {10, 13, 16, 30, 33, 23, 30, 61, 62, 45, 59, 119, 116, 90, 156, 198, 373, 326};
  if (anchors.empty() && grids == 4 && layout_.heads[0].stride == 8)
    anchors = {19,  27,  44,  40,  38,  94,  96,  68,  86,  152, 180, 137,
               140, 301, 303, 264, 238, 542, 436, 615, 739, 380, 925, 792};
  require(anchors.size() == 2 * layout_.heads.size(), "it has ", grids,
          " raw YOLOv5 heads, which do not carry their anchors; give --anchors ",
          2 * layout_.heads.size(),
          " numbers: the width and height of three for each head, finest head first");
}

bool Decoder::read_from(const FieldSource& source) {
  const bool is_final = layout_.form == BoxForm::kFinal;
  const size_t scores = is_final ? 2 : layout_.classes;
  bool has_all = true;
  const auto fields = [&](const Table& table, size_t count, size_t predictions, bool are_scores) {
    std::unique_ptr<Fields> made =
        has_all && count > 0 ? source({table, count, predictions, are_scores}) : nullptr;
    has_all &= made != nullptr || count == 0;
    return made;
  };
  heads_.clear();
  for (const Head& head : layout_.heads) {
    const size_t count = head.predictions;
    heads_.push_back(
        {layout_.has_objectness ? fields(head.boxes.from_field(kObjectness), 1, count, true)
                                : fields(head.scores, is_final ? 1 : scores, count, true),
         fields(head.boxes, size_t{4} * layout_.bins, count, layout_.form == BoxForm::kAnchored),
         fields(head.scores, scores, count, layout_.is_cut),
         fields(head.extras, layout_.extras, count, false)});
  }
  if (const std::optional<Prototypes>& maps = layout_.prototypes)
    prototypes_ = fields(maps->table, maps->count, maps->table.field_step, false);
  return has_all;
}

// Raw heads are cut before or after their sigmoid.
bool Decoder::holds_logits() {
  return layout_.is_cut && std::ranges::any_of(heads_, [&](HeadFields& head) {
           return head.gate->holds_logits() || head.scores->holds_logits() ||
                  (layout_.form == BoxForm::kAnchored && head.boxes->holds_logits());
         });
}

float Decoder::probability(float stored) const {
  return logits_ ? 1 / (1 + std::exp(-stored)) : stored;
}

Box Decoder::cell_box(std::span<const float> fields, const Head& head, size_t cell,
                      float angle) const {
  const size_t rows_before = cell / head.columns;
  const auto row = static_cast<float>(rows_before),
             column = static_cast<float>(cell % head.columns),
             stride = static_cast<float>(head.stride);
  if (form_ == BoxForm::kOffsets)
    return box_around((fields[kX] + column) * stride, (fields[kY] + row) * stride,
                      std::exp(fields[kWidth]) * stride, std::exp(fields[kHeight]) * stride);
  if (form_ == BoxForm::kAnchored) {
    const auto doubled = [&](Field field) { return 2 * probability(fields[field]); };
    const float* anchor = &options_.anchors[size_t{2} * head.anchor];
    return box_around((doubled(kX) - 0.5F + column) * stride, (doubled(kY) - 0.5F + row) * stride,
                      doubled(kWidth) * doubled(kWidth) * anchor[0],
                      doubled(kHeight) * doubled(kHeight) * anchor[1]);
  }
  const auto edge = [&](size_t index) {
    return distance_in_cells(fields.subspan(index * layout_.bins, layout_.bins)) * stride;
  };
  const Box around{-edge(0), -edge(1), edge(2), edge(3)};
  const float x = around.centre_x(), y = around.centre_y(), cosine = std::cos(angle),
              sine = std::sin(angle);
  return box_around((column + 0.5F) * stride + x * cosine - y * sine,
                    (row + 0.5F) * stride + x * sine + y * cosine, around.width(), around.height());
}

// False if its box is not finite.
bool Decoder::place(Candidate& candidate) {
  const bool is_rotated = layout_.task == KNAP_TASK_OBB;
  if (is_rotated) candidate.angle = extras_of(candidate)[0];
  // Cut heads give the sigmoid that it is made from.
  if (is_rotated && layout_.is_cut)
    candidate.angle = (candidate.angle - 0.25F) * std::numbers::pi_v<float>;
  const std::span<const float> fields = heads_[candidate.head].boxes->read(candidate.prediction);
  Box& box = candidate.box;
  if (form_ == BoxForm::kCentres || form_ == BoxForm::kFinal) {
    candidate.in_fractions = std::ranges::all_of(
        fields, [](float value) { return std::abs(value) <= kLargestFraction; });
    const auto across = static_cast<float>(candidate.in_fractions ? options_.width : 1),
               down = static_cast<float>(candidate.in_fractions ? options_.height : 1);
    box = {fields[0] * across, fields[1] * down, fields[2] * across, fields[3] * down};
    if (form_ == BoxForm::kCentres || is_rotated)
      box = box_around(box.left, box.top, box.right, box.bottom);
  } else {
    box = cell_box(fields, layout_.heads[candidate.head], candidate.prediction, candidate.angle);
  }
  return std::isfinite(box.area() + candidate.angle);
}

void Decoder::add_final(Candidate candidate, std::vector<Candidate>& found) {
  const std::span<const float> fields = heads_[candidate.head].scores->read(candidate.prediction);
  const float score = fields[0], id = fields[1];
  check_score(score);
  if (!(score >= options_.min_score)) return;
  if (!(id >= 0 &&
        id < (layout_.classes > 0 ? static_cast<float>(layout_.classes) : kMostClasses)) ||
      id != std::floor(id)) {
    fail(KNAP_ERROR_MODEL,
         "the model's rows were taken for corners, a score and a class, but one has the class ",
         std::to_string(id), "; if that is one, give a name for each class with --labels");
  }
  candidate.score = score;
  candidate.class_id = static_cast<int>(id);
  if (place(candidate)) found.push_back(candidate);
}

void Decoder::add_classes(Candidate candidate, std::vector<Candidate>& found) {
  HeadFields& head = heads_[candidate.head];
  const float objectness =
      layout_.has_objectness ? probability(head.gate->read(candidate.prediction)[0]) : 1;
  if (!(objectness >= options_.min_score)) return;
  const std::span<const float> scores = head.scores->read(candidate.prediction);
  const auto best = static_cast<int>(std::ranges::max_element(scores) - scores.begin());
  check_score(probability(scores[best]));
  if (objectness * probability(scores[best]) < options_.min_score || !place(candidate)) return;
  for (int id = options_.every_class ? 0 : best;
       id < (options_.every_class ? layout_.classes : best + 1); ++id) {
    candidate.score = objectness * probability(scores[id]);
    candidate.class_id = id;
    if (std::isfinite(candidate.score) && candidate.score >= options_.min_score)
      found.push_back(candidate);
  }
}

void Decoder::decode(std::vector<Candidate>& found) {
  logits_ = holds_logits();
  form_ = layout_.form;
  // YOLOX may be exported with its boxes decoded, and YOLOv6 is. The last cell is then far from the
  // corner.
  if (form_ == BoxForm::kOffsets && !layout_.is_cut) {
    const std::span<const float> last =
        heads_.back().boxes->read(layout_.heads.back().predictions - 1);
    if (last[kX] + last[kY] > static_cast<float>(options_.width + options_.height) / 4)
      form_ = BoxForm::kCentres;
  }
  const float min_score = options_.min_score;
  const float least =
      logits_ ? std::min(std::log(min_score / (1 - min_score)), 15.F) - 0.5F / 64 : min_score;
  for (uint32_t head = 0; head < heads_.size(); ++head) {
    screened_.clear();
    heads_[head].gate->screen(least, screened_);
    for (const uint32_t prediction : screened_) {
      const Candidate candidate{
          .box = {}, .score = 0, .class_id = 0, .head = head, .prediction = prediction};
      form_ == BoxForm::kFinal ? add_final(candidate, found) : add_classes(candidate, found);
    }
  }
}

}  // namespace knap::vision
