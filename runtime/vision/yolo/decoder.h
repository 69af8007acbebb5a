// Turns the fields of a detector's heads into candidate boxes.
#pragma once

#include "runtime/vision/yolo/candidate.h"
#include "runtime/vision/yolo/fields.h"

namespace knap::vision {

struct DecodeOptions {
  int width, height;  // of the input
  float min_score = 0.25F;
  bool every_class = false;
  std::vector<float> anchors = {};  // YOLOv5's own if there are none
};

class Decoder {
 public:
  // Refuses anchors that do not fit the heads.
  Decoder(Layout layout, DecodeOptions options);

  const Layout& layout() const { return layout_; }
  // False if the source lacks any of the fields.
  bool read_from(const FieldSource& source);

  // Adds every box and class that scores enough. Refuses values that can't be scores.
  void decode(std::vector<Candidate>& found);
  // Both until the next call.
  std::span<const float> extras_of(const Candidate& candidate) {
    return heads_[candidate.head].extras->read(candidate.prediction);
  }
  std::span<const float> prototypes_at(size_t pixel) { return prototypes_->read(pixel); }

 private:
  struct HeadFields {
    // `gate` holds the objectness, or the scores.
    std::unique_ptr<Fields> gate, boxes, scores, extras;
  };

  void choose_anchors();
  bool holds_logits();
  float probability(float stored) const;
  Box cell_box(std::span<const float> fields, const Head& head, size_t cell, float angle) const;
  bool place(Candidate& candidate);
  void add_final(Candidate candidate, std::vector<Candidate>& found);
  void add_classes(Candidate candidate, std::vector<Candidate>& found);

  Layout layout_;
  DecodeOptions options_;
  std::vector<HeadFields> heads_;
  std::unique_ptr<Fields> prototypes_;
  std::vector<uint32_t> screened_;
  // Of the frame at hand.
  BoxForm form_;
  bool logits_ = false;
};

}  // namespace knap::vision
