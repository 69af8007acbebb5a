#include "examples/yolov5/decode.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <stdexcept>

#include "examples/yolov5/tensor_text.hpp"

namespace yolov5 {
namespace {

enum Field { kX, kY, kWidth, kHeight, kObjectness, kFirstClass };

constexpr size_t kHeads = 3;
constexpr int kAnchorsPerHead = 3;
constexpr size_t kMaxOutputsListed = 6;
// Quantisation can leave a sigmoid's result just outside 0..1. Logits reach much further.
constexpr float kProbabilitySlack = 0.05f;

// One anchor's fields at one cell.
struct Prediction {
  const float* first;
  size_t field_step;
  int fields;
  bool logits;

  float stored(int field) const { return first[field * field_step]; }
  float operator[](int field) const {
    return logits ? 1 / (1 + std::exp(-stored(field))) : stored(field);
  }
};

void add_candidates(const Prediction& prediction, const Box& box, float min_score, Classes classes,
                    std::vector<Detection>& found) {
  const float objectness = prediction[kObjectness];
  const auto consider = [&](int field) {
    const float score = objectness * prediction[field];
    if (std::isfinite(score) && score >= min_score)
      found.push_back({box, score, field - kFirstClass});
  };
  int best = kFirstClass;
  for (int field = kFirstClass; field < prediction.fields; ++field) {
    if (classes == Classes::kEvery) consider(field);
    if (prediction.stored(field) > prediction.stored(best)) best = field;
  }
  if (classes == Classes::kBest) consider(best);
}

Box box_around(float x, float y, float width, float height) {
  return {x - width / 2, y - height / 2, x + width / 2, y + height / 2};
}

std::vector<Detection> decode_rows(std::span<const float> values, int fields, float min_score,
                                   Classes classes) {
  std::vector<Detection> found;
  for (size_t start = 0; start < values.size(); start += fields) {
    const Prediction row{&values[start], 1, fields, false};
    if (row[kObjectness] < min_score) continue;
    add_candidates(row, box_around(row[kX], row[kY], row[kWidth], row[kHeight]), min_score, classes,
                   found);
  }
  return found;
}

bool holds_logits(const std::vector<float>& values) {
  return std::ranges::any_of(values, [](float value) {
    return value < -kProbabilitySlack || value > 1 + kProbabilitySlack;
  });
}

// Whether there is a row for each of several anchors in every cell of a feature pyramid. This
// tells YOLOv5's output from those of anchor-free detectors, whose numbers mean other things.
bool fits_anchor_pyramid(int64_t rows, cv::Size input) {
  for (const int finest : {4, 8}) {
    int64_t cells = 0;
    for (int stride = finest; stride <= 128; stride *= 2) {
      cells +=
          int64_t{(input.width + stride - 1) / stride} * ((input.height + stride - 1) / stride);
      if (stride > finest && rows > cells && rows % cells == 0) return true;
    }
  }
  return false;
}

bool is_stock_output(const knap_tensor_info& tensor, cv::Size input) {
  return tensor.type == KNAP_FLOAT32 && tensor.rank == 3 && tensor.shape[0] == 1 &&
         tensor.shape[2] > kFirstClass && fits_anchor_pyramid(tensor.shape[1], input);
}

std::runtime_error unknown_outputs(std::span<const knap_tensor_info> outputs, cv::Size input) {
  std::vector<std::string> listed;
  for (const auto& output : outputs.first(std::min(outputs.size(), kMaxOutputsListed))) {
    listed.push_back(describe(output));
  }
  if (outputs.size() > listed.size()) listed.emplace_back("...");
  return std::runtime_error(fmt::format(
      "its outputs, {}, are not YOLOv5's for a {}x{} input; compile a YOLOv5 export whole (float32 "
      "1 x rows x (5+classes)), or cut it at all three heads with --output",
      fmt::join(listed, ", "), input.width, input.height));
}

}  // namespace

Decoder::Decoder(std::span<const knap_tensor_info> outputs, cv::Size input, const Anchors& anchors)
    : anchors_(anchors) {
  if (!outputs.empty() && is_stock_output(outputs[0], input)) {
    fields_ = outputs[0].shape[2];
    return;
  }
  heads_ = find_heads(outputs, input);
  if (heads_.empty()) throw unknown_outputs(outputs, input);
  fields_ = heads_[0].fields;
}

int Decoder::class_count() const { return fields_ - kFirstClass; }

std::optional<Decoder::Head> Decoder::as_head(const knap_tensor_info& tensor, size_t output,
                                              cv::Size input) {
  const int64_t* shape = tensor.shape;
  const bool fields_last = tensor.rank == 5 && shape[1] == kAnchorsPerHead;
  const bool fields_first = tensor.rank == 4 && shape[1] % kAnchorsPerHead == 0;
  if (tensor.type != KNAP_FLOAT32 || !(fields_last || fields_first)) return std::nullopt;
  const int rows = shape[2], columns = shape[3];
  const int fields = fields_last ? shape[4] : shape[1] / kAnchorsPerHead;
  if (shape[0] != 1 || rows == 0 || fields <= kFirstClass) return std::nullopt;
  const int stride = input.height / rows;
  if (cv::Size(columns, rows) * stride != input) return std::nullopt;
  return Head{output, rows, columns, fields, stride, fields_last};
}

std::vector<Decoder::Head> Decoder::find_heads(std::span<const knap_tensor_info> outputs,
                                               cv::Size input) {
  if (outputs.size() != kHeads) return {};
  std::vector<Head> heads;
  for (size_t index = 0; index < kHeads; ++index) {
    const auto head = as_head(outputs[index], index, input);
    if (!head) return {};
    heads.push_back(*head);
  }
  std::ranges::sort(heads, {}, &Head::stride);
  const auto clash = [](const Head& a, const Head& b) {
    return a.stride == b.stride || a.fields != b.fields;
  };
  if (std::ranges::adjacent_find(heads, clash) != heads.end()) return {};
  return heads;
}

std::vector<Detection> Decoder::decode(std::span<const std::vector<float>> outputs, float min_score,
                                       Classes classes) const {
  std::vector<Detection> found;
  if (heads_.empty()) {
    found = decode_rows(outputs[0], fields_, min_score, classes);
  } else {
    const bool logits = std::ranges::any_of(outputs, holds_logits);
    for (size_t level = 0; level < kHeads; ++level) {
      decode_head(level, outputs[heads_[level].output].data(), logits, min_score, classes, found);
    }
  }
  std::erase_if(found, [](const Detection& each) { return !std::isfinite(each.box.area()); });
  return found;
}

void Decoder::decode_head(size_t level, const float* values, bool logits, float min_score,
                          Classes classes, std::vector<Detection>& found) const {
  const Head& head = heads_[level];
  const size_t cells = static_cast<size_t>(head.rows) * head.columns;
  const size_t cell_step = head.fields_last ? fields_ : 1;
  const size_t field_step = head.fields_last ? 1 : cells;
  for (int anchor = 0; anchor < kAnchorsPerHead; ++anchor) {
    const float* anchor_values = values + anchor * cells * fields_;
    const float* anchor_size = &anchors_[2 * (level * kAnchorsPerHead + anchor)];
    for (size_t cell = 0; cell < cells; ++cell) {
      const Prediction prediction{anchor_values + cell * cell_step, field_step, fields_, logits};
      if (prediction[kObjectness] < min_score) continue;
      const size_t row = cell / head.columns, column = cell % head.columns;
      const Box box = box_around((2 * prediction[kX] - 0.5f + column) * head.stride,
                                 (2 * prediction[kY] - 0.5f + row) * head.stride,
                                 std::pow(2 * prediction[kWidth], 2.0f) * anchor_size[0],
                                 std::pow(2 * prediction[kHeight], 2.0f) * anchor_size[1]);
      add_candidates(prediction, box, min_score, classes, found);
    }
  }
}

}  // namespace yolov5
