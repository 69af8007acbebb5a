#include <algorithm>
#include <utility>

#include "runtime/core/shape.h"
#include "runtime/vision/yolo/layout.h"

namespace knap::vision {
namespace {

constexpr int kBoxFields = 4, kFinalFields = 6;

// Two or more grids, finest first, as heads without their tables.
using Pyramid = std::vector<Head>;

size_t cells_of(const Pyramid& pyramid) {
  size_t cells = 0;
  for (const Head& grid : pyramid) cells += grid.predictions;
  return cells;
}

std::vector<Pyramid> pyramids_for(const Hints& hints) {
  std::vector<Pyramid> pyramids;
  for (const int finest : {8, 4}) {
    Pyramid grids;
    for (int stride = finest; stride <= 128; stride *= 2) {
      const int64_t columns = ceil_div(hints.width, stride);
      grids.push_back({{},
                       {},
                       {},
                       static_cast<size_t>(columns * ceil_div(hints.height, stride)),
                       static_cast<int>(columns),
                       stride});
      if (stride > finest) pyramids.push_back(grids);
    }
  }
  return pyramids;
}

// Shares the fields behind the first `taken` between the classes and what the task adds.
void share_fields(Layout& layout, int taken, int fields, Outputs outputs, const Hints& hints) {
  const bool is_final = layout.form == BoxForm::kFinal;
  const int rest = fields - taken;
  layout.task = hints.task;
  if (const auto maps = prototypes_in(outputs, 1, hints);
      maps && (hints.task == KNAP_TASK_SEGMENT ||
               (hints.task == KNAP_TASK_AUTO && outputs.size() == 2 && maps->count <= rest))) {
    layout.task = KNAP_TASK_SEGMENT;
    layout.prototypes = maps;
    layout.extras = maps->count;
  } else if (hints.task == KNAP_TASK_OBB) {
    layout.extras = 1;
  } else if (hints.task == KNAP_TASK_POSE) {
    layout.extras = hints.keypoints > 0 ? hints.keypoints * hints.keypoint_size
                                        : rest - (is_final ? 0 : std::max(hints.classes, 1));
    layout.keypoint_size =
        hints.keypoints > 0 ? hints.keypoint_size : (layout.extras % 3 == 0 ? 3 : 2);
    if (layout.extras < 1 || layout.extras % layout.keypoint_size != 0) layout.extras = fields;
  } else {
    layout.task = KNAP_TASK_DETECT;
  }
  layout.classes = rest - layout.extras;
}

Layout rows_layout(BoxForm form, bool has_objectness, const Table& table, int64_t fields,
                   Pyramid heads, Outputs outputs, const Hints& hints) {
  Layout layout{
      .form = form, .classes = 0, .heads = std::move(heads), .has_objectness = has_objectness};
  const int first_score = kBoxFields + (has_objectness ? 1 : 0);
  share_fields(layout, form == BoxForm::kFinal ? kFinalFields : first_score,
               static_cast<int>(fields), outputs, hints);
  size_t first = 0;
  for (Head& head : layout.heads) {
    head.boxes = table.from_prediction(std::exchange(first, first + head.predictions));
    head.scores = head.boxes.from_field(first_score);
    head.extras = head.boxes.from_field(fields - layout.extras);
  }
  return layout;
}

}  // namespace

std::vector<Reading> stock_readings(Outputs outputs, const Hints& hints) {
  if (outputs.empty() || !holds_floats(outputs[0], 3)) return {};
  const auto rows = static_cast<size_t>(outputs[0].shape[1]),
             columns = static_cast<size_t>(outputs[0].shape[2]);
  const auto by_row = [&](BoxForm form, bool has_objectness, const Pyramid& heads) {
    return rows_layout(form, has_objectness, {0, 0, columns, 1}, outputs[0].shape[2], heads,
                       outputs, hints);
  };
  const Pyramid all_rows{{{}, {}, {}, rows}};
  const std::vector<Pyramid> pyramids = pyramids_for(hints);
  std::vector<Reading> readings;
  if (std::ranges::any_of(pyramids, [&](const Pyramid& each) {
        return rows > cells_of(each) && rows % cells_of(each) == 0;
      }))
    readings.push_back({"YOLOv5", by_row(BoxForm::kCentres, true, all_rows)});
  if (std::ranges::count(pyramids, columns, cells_of) > 0)
    readings.push_back(
        {"YOLOv8", rows_layout(BoxForm::kCentres, false, {0, 0, 1, columns}, outputs[0].shape[1],
                               {{{}, {}, {}, columns}}, outputs, hints)});
  if (const auto grids = std::ranges::find(pyramids, rows, cells_of);
      grids != pyramids.end() && rows != columns) {
    readings.push_back({"transposed YOLOv8", by_row(BoxForm::kCentres, false, all_rows)});
    readings.push_back({"YOLOX", by_row(BoxForm::kOffsets, true, *grids)});
  }
  Layout final_rows = by_row(BoxForm::kFinal, false, all_rows);
  if (final_rows.classes != 0 ||
      (!hints.is_final &&
       std::ranges::any_of(readings, [](const Reading& each) { return each.layout.classes > 0; })))
    return readings;
  final_rows.classes = hints.classes;
  return {{"final rows", final_rows}};
}

}  // namespace knap::vision
