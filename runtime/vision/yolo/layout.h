// Tells from the shapes of a detector's outputs where its boxes, scores and the rest lie.
#pragma once

#include <optional>
#include <span>
#include <vector>

#include "knapper/vision.h"

namespace knap::vision {

inline constexpr int kAnchorsPerHead = 3;

// What a prediction's first fields hold.
enum class BoxForm {
  kCentres,   // centre x, centre y, width, height: in pixels, or in fractions of the input
  kFinal,     // corners, or a rotated box's centre and size. The scores are one score and its class
  kAnchored,  // YOLOv5's raw heads: relative to a cell and an anchor
  kDistances,  // YOLOv8's: logits of `bins` distances to each of the left, top, right and bottom
               // edges
  kOffsets,    // YOLOX's: from a cell's corner, and the logarithm of the size, in cells
};

// Field f of prediction p is element first + p * prediction_step + f * field_step of an output.
struct Table {
  size_t output = 0, first = 0, prediction_step = 0, field_step = 0;

  Table from_field(size_t field) const {
    return {output, first + field * field_step, prediction_step, field_step};
  }
  Table from_prediction(size_t prediction) const {
    return {output, first + prediction * prediction_step, prediction_step, field_step};
  }
};

struct Head {
  Table boxes, scores, extras;
  size_t predictions;
  // For the forms that have a prediction in each cell of a grid.
  int columns = 0;
  int stride = 0;  // input pixels to a cell
  int anchor = 0;  // counted from the finest grid's first
};

// The maps that a detection's extras weigh into its mask.
struct Prototypes {
  Table table;
  int count, width, height;
};

struct Layout {
  BoxForm form;
  int classes;
  std::vector<Head> heads = {};
  bool has_objectness = false;  // the fifth field
  bool is_cut = false;          // perhaps before its sigmoids
  int bins = 1;
  knap_task task = KNAP_TASK_DETECT;
  int extras = 0;         // a mask's weights, keypoints, or an angle
  int keypoint_size = 3;  // or 2, without a score
  std::optional<Prototypes> prototypes = {};
};

// What the caller and the metadata say. 0 where they don't.
struct Hints {
  int width, height;  // of the input
  int classes = 0;
  knap_task task = KNAP_TASK_AUTO;
  int keypoints = 0, keypoint_size = 0;
  bool is_final = false;
};

// One way to understand the outputs.
struct Reading {
  const char* name;
  Layout layout;
  bool shared_shape = false;  // other models have such outputs too
};

using Outputs = std::span<const knap_tensor_info>;

// All predictions in the first output, as exporters write them.
std::vector<Reading> stock_readings(Outputs outputs, const Hints& hints);
// Outputs for each grid.
std::vector<Reading> cut_readings(Outputs outputs, const Hints& hints);

// Refuses outputs that fit no reading, or more than one.
Layout find_layout(Outputs outputs, const Hints& hints);

inline bool holds_floats(const knap_tensor_info& tensor, size_t rank) {
  return (tensor.type == KNAP_FLOAT32 || tensor.type == KNAP_FLOAT16) && tensor.rank == rank &&
         tensor.shape[0] == 1 && tensor.bytes > 0;
}

// If the output is a map that could hold them.
std::optional<Prototypes> prototypes_in(Outputs outputs, size_t index, const Hints& hints);

}  // namespace knap::vision
