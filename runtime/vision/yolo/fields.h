// Some fields of each of a head's predictions, wherever they come from.
#pragma once

#include <functional>
#include <memory>

#include "runtime/vision/yolo/layout.h"

namespace knap::vision {

// Quantisation can leave a sigmoid's result just outside 0..1. Logits reach much further.
inline bool is_no_probability(float value) { return value < -0.05F || value > 1.05F; }

class Fields {
 public:
  virtual ~Fields() = default;
  // Until the next call.
  virtual std::span<const float> read(size_t prediction) = 0;
  // In order: at least those predictions that have a field of `least` or more.
  virtual void screen(float least, std::vector<uint32_t>& predictions) = 0;
  virtual bool holds_logits() = 0;
};

struct FieldsWanted {
  Table table;
  size_t count, predictions;
  bool are_scores = false;  // only then may screen() and holds_logits() be called
};

// Null if it can't give them.
using FieldSource = std::function<std::unique_ptr<Fields>(const FieldsWanted& wanted)>;

// Of the output's floats.
std::unique_ptr<Fields> stored_fields(const float* output, const FieldsWanted& wanted);

}  // namespace knap::vision
