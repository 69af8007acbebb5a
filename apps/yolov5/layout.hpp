// Tells from the shapes of a detector's outputs where its boxes and scores lie.
#pragma once

#include <cstddef>
#include <span>
#include <vector>

#include "knapper/knapper.h"

namespace yolov5 {

inline constexpr int kCocoClasses = 80;
inline constexpr int kAnchorsPerHead = 3;
inline constexpr int kDistanceBins = 16;

struct InputSize {
  int width, height;
};

// What a prediction's box fields hold. YOLO11's are YOLOv8's.
enum class BoxForm {
  kV5Pixels,  // centre x, centre y, width, height, then objectness
  kV5Raw,     // the same, relative to a cell and an anchor
  kV8Pixels,  // centre x, centre y, width, height
  kV8Raw,     // logits of kDistanceBins distances to each of the left, top, right and bottom edges
};

// Field f of prediction p is element first + p * prediction_step + f * field_step of an output.
struct Table {
  size_t output, first, prediction_step, field_step;

  Table from_field(size_t field) const {
    return {output, first + field * field_step, prediction_step, field_step};
  }
};

struct Head {
  Table boxes, scores;
  size_t predictions;
  // For the raw forms, which have a prediction in each cell of a grid.
  int columns = 0;
  int stride = 0;  // input pixels to a cell
  int anchor = 0;  // counted from the finest grid's first
};

struct Layout {
  BoxForm form;
  int classes;
  std::vector<Head> heads;
};

// `named_classes` is the number of class names at hand, or 0. It decides where the shapes alone
// don't. Throws if no layout fits, or more than one.
Layout find_layout(std::span<const knap_tensor_info> outputs, InputSize input, int named_classes);

}  // namespace yolov5
