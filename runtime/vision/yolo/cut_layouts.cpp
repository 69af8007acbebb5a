#include <algorithm>
#include <map>

#include "runtime/vision/yolo/layout.h"
#include "runtime/vision/yolo/names.h"

namespace knap::vision {
namespace {

constexpr int kV5Fields = 5, kEdges = 4, kUsualBins = 16, kMostBins = 32;

// An output with values for each cell of a grid.
struct Map {
  size_t output;
  int channels, columns;
  size_t cells;
  bool fields_last;  // 1 x anchors x H x W x fields; otherwise 1 x channels x H x W

  Table planes() const { return {output, 0, 1, cells}; }
  Table of_anchor(int anchor) const {
    const size_t fields = channels / kAnchorsPerHead;
    return {output, anchor * cells * fields, fields_last ? fields : 1, fields_last ? 1 : cells};
  }
};

struct Grid {
  std::vector<Map> maps;  // in the model's order
  std::optional<Map> mask_weights = {};
};

// What the outputs hold, whichever model's they are.
struct Cut {
  std::map<int, Grid> grids;  // by stride
  Layout extras{.form = BoxForm::kDistances, .classes = 0, .is_cut = true};
  std::optional<Table> for_all_cells;  // keypoints or angles
};

std::optional<std::pair<int, Map>> as_map(Outputs outputs, size_t index, const Hints& hints) {
  const int64_t* shape = outputs[index].shape;
  const bool fields_last = holds_floats(outputs[index], 5) && shape[1] == kAnchorsPerHead;
  if (!fields_last && !holds_floats(outputs[index], 4)) return std::nullopt;
  const int64_t stride = hints.height / shape[2];
  if (shape[2] * stride != hints.height || shape[3] * stride != hints.width) return std::nullopt;
  return std::pair(
      static_cast<int>(stride),
      Map{index, static_cast<int>(fields_last ? shape[1] * shape[4] : shape[1]),
          static_cast<int>(shape[3]), static_cast<size_t>(shape[2] * shape[3]), fields_last});
}

// The finest map stands alone, and every other grid has its weights last.
void take_prototypes(Cut& cut, Outputs outputs, const Hints& hints) {
  const std::vector<Map>& finest = cut.grids.begin()->second.maps;
  const std::optional<Prototypes> prototypes = prototypes_in(outputs, finest[0].output, hints);
  if (!prototypes || finest.size() != 1 || cut.grids.size() < 3) return;
  const auto has_weights = [&](const auto& entry) {
    const int channels = entry.second.maps.back().channels;
    return entry.second.maps.size() > 1 &&
           (channels == prototypes->count || channels == kAnchorsPerHead * prototypes->count);
  };
  if (!std::all_of(std::next(cut.grids.begin()), cut.grids.end(), has_weights)) return;
  cut.grids.erase(cut.grids.begin());
  for (auto& [stride, grid] : cut.grids) {
    grid.mask_weights = grid.maps.back();
    grid.maps.pop_back();
  }
  cut.extras.task = KNAP_TASK_SEGMENT;
  cut.extras.extras = prototypes->count;
  cut.extras.prototypes = prototypes;
}

// 1 x keypoints x 3 x cells, or 1 x 1 x cells for angles.
bool take_last_output(Cut& cut, Outputs outputs, size_t index) {
  size_t cells = 0;
  for (const auto& [stride, grid] : cut.grids) cells += grid.maps[0].cells;
  const knap_tensor_info& tensor = outputs[index];
  const bool is_pose = holds_floats(tensor, 4) && (tensor.shape[2] == 2 || tensor.shape[2] == 3);
  if ((!is_pose && !(holds_floats(tensor, 3) && tensor.shape[1] == 1)) ||
      static_cast<size_t>(tensor.shape[tensor.rank - 1]) != cells)
    return false;
  cut.for_all_cells = {index, 0, 1, cells};
  cut.extras.task = is_pose ? KNAP_TASK_POSE : KNAP_TASK_OBB;
  cut.extras.keypoint_size = is_pose ? static_cast<int>(tensor.shape[2]) : 0;
  cut.extras.extras = is_pose ? static_cast<int>(tensor.shape[1] * tensor.shape[2]) : 1;
  return true;
}

std::optional<Cut> cut_of(Outputs outputs, const Hints& hints) {
  Cut cut;
  std::vector<size_t> others;
  for (size_t index = 0; index < outputs.size(); ++index) {
    const auto map = as_map(outputs, index, hints);
    map ? cut.grids[map->first].maps.push_back(map->second) : others.push_back(index);
  }
  if (cut.grids.size() < 2 || others.size() > 1 ||
      (others.size() == 1 && !take_last_output(cut, outputs, others[0])))
    return std::nullopt;
  if (others.empty()) take_prototypes(cut, outputs, hints);
  const Grid& first = cut.grids.begin()->second;
  const auto is_alike = [&](const auto& entry) {
    const Grid& grid = entry.second;
    return std::ranges::is_permutation(grid.maps, first.maps, {}, &Map::channels, &Map::channels) &&
           grid.mask_weights.value_or(Map{}).channels ==
               first.mask_weights.value_or(Map{}).channels;
  };
  return std::ranges::all_of(cut.grids, is_alike) ? std::optional(cut) : std::nullopt;
}

Layout anchored(const Cut& cut) {
  Layout layout = cut.extras;
  layout.form = BoxForm::kAnchored;
  layout.has_objectness = true;
  for (const auto& [stride, grid] : cut.grids) {
    const Map& map = grid.maps[0];
    layout.classes = map.channels / kAnchorsPerHead - kV5Fields;
    for (int anchor = 0; anchor < kAnchorsPerHead; ++anchor) {
      layout.heads.push_back({map.of_anchor(anchor), map.of_anchor(anchor).from_field(kV5Fields),
                              grid.mask_weights.value_or(map).of_anchor(anchor), map.cells,
                              map.columns, stride, static_cast<int>(layout.heads.size())});
    }
  }
  return layout;
}

// A grid has its boxes and scores in one output or in two. A third sums the scores, and is unused.
Layout by_cell(const Cut& cut, BoxForm form, int box_fields) {
  Layout layout = cut.extras;
  layout.form = form;
  layout.has_objectness = form == BoxForm::kOffsets;
  layout.bins = box_fields / kEdges;
  size_t first = 0;
  for (const auto& [stride, grid] : cut.grids) {
    std::vector<Map> maps = grid.maps;
    std::ranges::stable_partition(maps, [&](const Map& map) { return map.channels == box_fields; });
    const bool joined = maps.size() == 1;
    layout.classes = joined ? maps[0].channels - box_fields : maps[1].channels;
    if (maps.size() == 3 && maps[2].channels != 1) layout.classes = 0;
    const Table boxes = maps[0].planes();
    const Table extras = cut.for_all_cells ? cut.for_all_cells->from_prediction(first)
                                           : grid.mask_weights.value_or(maps[0]).planes();
    layout.heads.push_back({boxes, joined ? boxes.from_field(box_fields) : maps[1].planes(), extras,
                            maps[0].cells, maps[0].columns, stride});
    first += maps[0].cells;
  }
  return layout;
}

bool may_be_distances(int channels) {
  return channels > 0 && channels % kEdges == 0 && channels <= kEdges * kMostBins;
}

}  // namespace

std::vector<Reading> cut_readings(Outputs outputs, const Hints& hints) {
  const std::optional<Cut> cut = cut_of(outputs, hints);
  if (!cut) return {};
  const Grid& grid = cut->grids.begin()->second;
  const std::vector<Map>& maps = grid.maps;
  const int channels = maps[0].channels,
            weights = grid.mask_weights ? grid.mask_weights->channels / cut->extras.extras : 0;
  std::vector<Reading> readings;
  if (maps.size() == 1 && channels % kAnchorsPerHead == 0 && !cut->for_all_cells && weights != 1)
    readings.push_back({"raw YOLOv5", anchored(*cut)});
  const auto has_fields_last = [](const auto& entry) {
    return std::ranges::any_of(entry.second.maps, &Map::fields_last);
  };
  if (maps.size() > 3 || weights > 1 || std::ranges::any_of(cut->grids, has_fields_last))
    return readings;

  constexpr int kUsual = kEdges * kUsualBins;
  if (maps.size() > 1) {
    // The usual number of bins, or else the first map that is not known for the scores.
    int box_fields = may_be_distances(channels) &&
                             (channels != hints.classes || !may_be_distances(maps[1].channels))
                         ? channels
                         : maps[1].channels;
    if (maps[1].channels == kUsual && channels != kUsual && hints.classes != kUsual)
      box_fields = kUsual;
    if (may_be_distances(box_fields))
      readings.push_back({"raw YOLOv8", by_cell(*cut, BoxForm::kDistances, box_fields)});
    return readings;
  }
  // Any network's features can look like joined heads, so other forms than the usual need the
  // classes' number.
  const int classes = hints.classes > 0 ? hints.classes : kCocoClasses, rest = channels - classes;
  const bool is_plain = cut->extras.task == KNAP_TASK_DETECT;
  const bool fits_v5 = !readings.empty() && readings[0].layout.classes == classes;
  if (rest == kV5Fields && is_plain)
    return {{"raw YOLOX", by_cell(*cut, BoxForm::kOffsets, kV5Fields)}};
  readings.push_back({"raw YOLOv8",
                      by_cell(*cut, BoxForm::kDistances,
                              hints.classes > 0 && !fits_v5 && (rest == kEdges || rest % 16 == 0) &&
                                      may_be_distances(rest)
                                  ? rest
                                  : kUsual),
                      is_plain});
  return readings;
}

}  // namespace knap::vision
