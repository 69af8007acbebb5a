// Resizing, as tables worked out at compile time.
#include <cmath>

#include "compiler/ops/table.h"

namespace knap::ops {
namespace {

Values resize(const SourceNode& node) {
  require(node.text("mode", "nearest") == "nearest" &&
              (node.opset < 11 ||
               (node.text("coordinate_transformation_mode", "half_pixel") == "asymmetric" &&
                node.text("nearest_mode", "round_prefer_floor") == "floor")) &&
              !node.has("axes") && node.text("keep_aspect_ratio_policy", "stretch") == "stretch",
          "only nearest resizing with asymmetric coordinates, rounded down, is supported");
  const Shape& from = node.shape(0);
  const bool by_size = node.has_input(3) && node.shape(3).count() > 0;
  const std::vector<float> given = node.has("scales")
                                       ? node.reals("scales")
                                       : node.floats_input(by_size ? 3 : (node.opset < 11 ? 1 : 2));
  require(std::ssize(given) == from.rank(), "its scales or sizes do not fit shape ", from);
  std::vector<std::vector<int32_t>> sources(from.rank());
  for (int axis = 0; axis < from.rank(); ++axis) {
    const auto size = static_cast<float>(from[axis]);
    const float scale = by_size ? given[axis] / size : given[axis];
    const float length = by_size ? given[axis] : std::floor(size * scale);
    require(length >= 1 && length <= 0x1p24F, "its scales or sizes do not fit shape ", from);
    for (int64_t i = 0; i < static_cast<int64_t>(length); ++i) {
      sources[axis].push_back(
          static_cast<int32_t>(std::min(static_cast<float>(i) / scale, size - 1)));
    }
  }
  return {ir::remap(node.graph, node.input(0), sources)};
}

}  // namespace

Operators resize_operators() {
  return {
      {"Resize", resize, "nearest, as PyTorch exports it"},
      {"Upsample", resize, "nearest"},
  };
}

}  // namespace knap::ops
