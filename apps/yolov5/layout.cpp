#include "apps/yolov5/layout.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <stdexcept>

#include "apps/yolov5/tensor_text.hpp"

namespace yolov5 {
namespace {

constexpr int kV5Fields = 5, kV8Fields = 4, kV8RawFields = 4 * kDistanceBins;
constexpr size_t kV5Grids = 3;
constexpr size_t kMaxOutputsListed = 6;

// One way to understand the outputs.
struct Reading {
  const char* name;
  Layout layout;
  bool shared_shape = false;  // models that we can't decode have such outputs too
};
using Readings = std::vector<Reading>;

// The numbers of cells that a feature pyramid of two or more grids can have.
std::vector<int64_t> pyramid_sizes(InputSize input) {
  std::vector<int64_t> sizes;
  for (const int finest : {4, 8}) {
    int64_t cells = 0;
    for (int stride = finest; stride <= 128; stride *= 2) {
      cells +=
          int64_t{(input.width + stride - 1) / stride} * ((input.height + stride - 1) / stride);
      if (stride > finest) sizes.push_back(cells);
    }
  }
  return sizes;
}

// The stock exports: all predictions in the first output, with boxes in pixels.
void add_decoded(const knap_tensor_info& tensor, InputSize input, Readings& readings) {
  if (tensor.type != KNAP_FLOAT32 || tensor.rank != 3 || tensor.shape[0] != 1) return;
  const int64_t rows = tensor.shape[1], columns = tensor.shape[2];
  const std::vector<int64_t> pyramids = pyramid_sizes(input);
  const auto layout = [](BoxForm form, int box_fields, int64_t fields, Table table, size_t count) {
    return Layout{form,
                  static_cast<int>(fields - box_fields),
                  {{table, table.from_field(box_fields), count}}};
  };
  const Table by_row{0, 0, static_cast<size_t>(columns), 1};
  const Table by_column{0, 0, 1, static_cast<size_t>(columns)};
  if (std::ranges::any_of(pyramids, [&](auto cells) { return rows > cells && rows % cells == 0; }))
    readings.push_back({"YOLOv5", layout(BoxForm::kV5Pixels, kV5Fields, columns, by_row, rows)});
  if (std::ranges::count(pyramids, columns) > 0)
    readings.push_back({"YOLOv8", layout(BoxForm::kV8Pixels, kV8Fields, rows, by_column, columns)});
  // YOLOX and YOLOv6 have a row for each cell too, with one more field.
  if (std::ranges::count(pyramids, rows) > 0 && rows != columns) {
    readings.push_back({"transposed YOLOv8",
                        layout(BoxForm::kV8Pixels, kV8Fields, columns, by_row, rows),
                        columns > kV5Fields});
  }
}

// An output with values for each cell of a grid.
struct Map {
  size_t output;
  int channels, columns;
  size_t cells;
  bool fields_last;  // 1 x anchors x H x W x fields; otherwise 1 x channels x H x W

  Table planes() const { return {output, 0, 1, cells}; }
};
// By stride, and in the model's order within one.
using Grids = std::map<int, std::vector<Map>>;

// Empty unless every output is a map.
Grids find_grids(std::span<const knap_tensor_info> outputs, InputSize input) {
  Grids grids;
  for (size_t index = 0; index < outputs.size(); ++index) {
    const knap_tensor_info& tensor = outputs[index];
    const int64_t* shape = tensor.shape;
    const bool fields_last = tensor.rank == 5 && shape[1] == kAnchorsPerHead;
    if (tensor.type != KNAP_FLOAT32 || !(fields_last || tensor.rank == 4)) return {};
    if (shape[0] != 1 || tensor.bytes == 0) return {};
    const int rows = shape[2], columns = shape[3], stride = input.height / rows;
    if (rows * stride != input.height || int64_t{columns} * stride != input.width) return {};
    const int channels = fields_last ? shape[1] * shape[4] : shape[1];
    grids[stride].push_back(
        {index, channels, columns, static_cast<size_t>(rows) * columns, fields_last});
  }
  return grids;
}

void add_v5_raw(const Grids& grids, Readings& readings) {
  if (grids.size() != kV5Grids) return;
  const int fields = grids.begin()->second[0].channels / kAnchorsPerHead;
  Layout layout{BoxForm::kV5Raw, fields - kV5Fields};
  for (const auto& [stride, maps] : grids) {
    const Map& map = maps[0];
    if (maps.size() != 1 || map.channels != kAnchorsPerHead * fields) return;
    for (int anchor = 0; anchor < kAnchorsPerHead; ++anchor) {
      Table table =
          map.fields_last ? Table{map.output, 0, static_cast<size_t>(fields), 1} : map.planes();
      table.first = anchor * map.cells * fields;
      layout.heads.push_back({table, table.from_field(kV5Fields), map.cells, map.columns, stride,
                              static_cast<int>(layout.heads.size())});
    }
  }
  readings.push_back({"raw YOLOv5", layout});
}

// A grid has its boxes and scores in one output or in two. A third sums the scores, and is unused.
void add_v8_raw(const Grids& grids, Readings& readings) {
  if (grids.size() < 2) return;
  const size_t parts = grids.begin()->second.size();
  const bool joined = parts == 1;
  Layout layout{BoxForm::kV8Raw, 0};
  for (auto [stride, maps] : grids) {
    if (maps.size() != parts || parts > 3 || std::ranges::any_of(maps, &Map::fields_last)) return;
    std::ranges::stable_partition(maps, [](Map map) { return map.channels == kV8RawFields; });
    if ((!joined && maps[0].channels != kV8RawFields) || (parts == 3 && maps[2].channels != 1))
      return;
    const int classes = joined ? maps[0].channels - kV8RawFields : maps[1].channels;
    if (!layout.heads.empty() && classes != layout.classes) return;
    layout.classes = classes;
    const Table boxes = maps[0].planes();
    layout.heads.push_back({boxes, joined ? boxes.from_field(kV8RawFields) : maps[1].planes(),
                            maps[0].cells, maps[0].columns, stride});
  }
  // Any network's features can look like joined heads.
  readings.push_back({"raw YOLOv8", layout, joined});
}

std::string list_outputs(std::span<const knap_tensor_info> outputs) {
  std::vector<std::string> listed;
  for (const auto& output : outputs.first(std::min(outputs.size(), kMaxOutputsListed)))
    listed.push_back(describe(output));
  if (outputs.size() > listed.size()) listed.emplace_back("...");
  return fmt::format("{}", fmt::join(listed, ", "));
}

}  // namespace

Layout find_layout(std::span<const knap_tensor_info> outputs, InputSize input, int named_classes) {
  Readings readings;
  if (!outputs.empty()) add_decoded(outputs[0], input, readings);
  const Grids grids = find_grids(outputs, input);
  add_v5_raw(grids, readings);
  add_v8_raw(grids, readings);
  std::erase_if(readings, [](const Reading& each) { return each.layout.classes < 1; });
  if (readings.empty()) {
    throw std::runtime_error(fmt::format(
        "its outputs, {}, are not those of YOLOv5, YOLOv8 or YOLO11 for a {}x{} input; compile a "
        "detector's export whole and without NMS, or cut it at all of its heads with --output",
        list_outputs(outputs), input.width, input.height));
  }
  if (readings.size() == 1 && !readings[0].shared_shape) return readings[0].layout;

  std::vector<std::string> choices;
  for (const auto& [name, layout, shared_shape] : readings) {
    if (layout.classes == (named_classes > 0 ? named_classes : kCocoClasses)) return layout;
    choices.push_back(fmt::format("{} with {} classes", name, layout.classes));
  }
  throw std::runtime_error(
      fmt::format("its outputs, {}, could be {}, or another network's, such as YOLOX's; "
                  "to confirm a number of classes, give that many names with --labels",
                  list_outputs(outputs), fmt::join(choices, " or ")));
}

}  // namespace yolov5
