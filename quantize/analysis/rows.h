// A tensor as rows of features, whichever axis those lie along.
#pragma once

#include "quantize/analysis/measures.h"

namespace knap::quantize {

struct Rows {
  Rows(const Shape& shape, int axis)
      : size(shape[axis]), step(shape.count(axis + 1, shape.rank())), count(shape.count() / size) {}

  float at(Values values, int64_t row, int64_t feature) const {
    return values[(row / step * size + feature) * step + row % step];
  }
  // Spread over all rows, and at most a few thousand.
  int64_t stride() const { return count / 4096 | 1; }

  int64_t size, step, count;
};

// Logits or probabilities, for a picture, for each step of a sequence, or for each pixel.
std::optional<Measure> class_measure(const ir::Graph& graph, ir::ValueId output,
                                     const std::vector<Values>& samples);
// Rows with a box and scores, or scores alone.
std::vector<Measure> detection_measures(const Shape& shape, const std::vector<Values>& samples);

}  // namespace knap::quantize
