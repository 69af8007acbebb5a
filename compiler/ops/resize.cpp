// Resizing, as tables worked out at compile time, one axis after another.
#include <cmath>
#include <numeric>

#include "compiler/ops/window.h"

namespace knap::ops {
namespace {

enum class Mode : uint8_t { kNearest, kLinear, kCubic };
enum class Coordinates : uint8_t {
  kHalfPixel,
  kSymmetric,
  kPytorch,
  kAlignCorners,
  kAsymmetric,
  kHalfPixelForNearest,
  kCrop
};
enum class Rounding : uint8_t { kHalfDown, kHalfUp, kDown, kUp };

constexpr float kMaxLength = 0x1p24F;

struct Axis {
  int index;
  int64_t from, to;
  float scale = 1;
  float length;  // `to` before rounding
  float roi_start = 0, roi_end = 1;
};

Mode read_mode(const SourceNode& node) {
  if (node.text("mode", "") == "bilinear") return Mode::kLinear;  // early exporters' Upsample
  return static_cast<Mode>(text_choice(node, "mode", {"nearest", "linear", "cubic"}));
}

void apply_sizes(const SourceNode& node, std::vector<Axis>& axes) {
  const std::vector<float> sizes = node.floats_input(3);
  require(sizes.size() == axes.size(), "its sizes do not fit shape ", node.shape(0));
  const size_t policy =
      text_choice(node, "keep_aspect_ratio_policy", {"stretch", "not_larger", "not_smaller"});
  for (size_t i = 0; i < axes.size(); ++i) {
    axes[i].length = sizes[i];
    axes[i].scale = sizes[i] / static_cast<float>(axes[i].from);
  }
  if (policy == 0) return;
  const auto [least, most] = std::ranges::minmax(axes, {}, &Axis::scale);
  for (Axis& axis : axes) {
    axis.scale = policy == 1 ? least.scale : most.scale;
    axis.length = std::round(axis.scale * static_cast<float>(axis.from));
  }
}

std::vector<Axis> read_axes(const SourceNode& node, bool crops) {
  const Shape& shape = node.shape(0);
  Integers all(shape.rank());
  std::iota(all.begin(), all.end(), 0);
  std::vector<Axis> axes;
  for (const int64_t given : node.integers("axes", all)) {
    const int axis = normalize_axis(given, shape.rank());
    require(std::ranges::count(axes, axis, &Axis::index) == 0, "it names axis ", axis, " twice");
    axes.push_back({axis, shape[axis]});
  }
  if (node.has_input(3) && node.shape(3).count() > 0) {
    apply_sizes(node, axes);
  } else {
    const std::vector<float> scales = node.has("scales")
                                          ? node.reals("scales")
                                          : node.floats_input(node.input_count() == 2 ? 1 : 2);
    require(scales.size() == axes.size(), "its scales do not fit shape ", shape);
    for (size_t i = 0; i < axes.size(); ++i) {
      axes[i].scale = scales[i];
      axes[i].length = static_cast<float>(axes[i].from) * scales[i];
    }
  }
  const std::vector<float> roi = crops ? node.floats_input(1) : std::vector<float>();
  require(!crops || (roi.size() == 2 * axes.size() &&
                     std::ranges::all_of(roi, [](float x) { return std::abs(x) < kMaxLength; })),
          "its roi does not fit shape ", shape);
  for (size_t i = 0; i < axes.size(); ++i) {
    require(axes[i].length >= 1 && axes[i].from > 0, "its scales or sizes do not fit shape ",
            shape);
    require(axes[i].length <= kMaxLength, "its scales or sizes take axis ", axes[i].index,
            " past the limit of ", static_cast<int64_t>(kMaxLength), "; choose smaller ones");
    axes[i].to = static_cast<int64_t>(axes[i].length);
    if (!crops) continue;
    axes[i].roi_start = roi[i];
    axes[i].roi_end = roi[axes.size() + i];
  }
  return axes;
}

class Resizer {
 public:
  explicit Resizer(const SourceNode& node)
      : node_(node),
        graph_(node.graph),
        mode_(read_mode(node)),
        // Before opset 11, and in Upsample, there was no roi and no choice of coordinates.
        is_old_(node.opset < 11 || node.input_count() <= 2),
        coordinates_(is_old_ ? Coordinates::kAsymmetric
                             : static_cast<Coordinates>(
                                   text_choice(node, "coordinate_transformation_mode",
                                               {"half_pixel", "half_pixel_symmetric",
                                                "pytorch_half_pixel", "align_corners", "asymmetric",
                                                "tf_half_pixel_for_nn", "tf_crop_and_resize"}))),
        cubic_a_(node.real("cubic_coeff_a", -0.75F)) {}

  ValueId run() const {
    std::vector<Axis> axes = read_axes(node_, coordinates_ == Coordinates::kCrop);
    std::erase_if(axes, [](const Axis& axis) {
      return axis.scale == 1 && axis.roi_start == 0 && axis.roi_end == 1;
    });
    const auto is_fractional = [](const Axis& axis) {
      return axis.length != std::floor(axis.length);
    };
    if (coordinates_ == Coordinates::kAlignCorners && std::ranges::any_of(axes, is_fractional)) {
      node_.warn(
          "its scales give a fractional size, where ONNX aligns corners differently from ONNX "
          "Runtime; Knapper follows ONNX. Export it with sizes, on which they agree");
    }
    ValueId y = mode_ == Mode::kNearest ? nearest(axes) : interpolated(axes);
    if (coordinates_ != Coordinates::kCrop) return y;
    for (const Axis& axis : axes) y = extrapolated(y, axis);
    return y;
  }

 private:
  // In float32, since exporters' frameworks break the ties of nearest resizing in it.
  float source_of(const Axis& axis, int64_t position) const {
    const auto at = static_cast<float>(position);
    const auto from = static_cast<float>(axis.from);
    const auto to = static_cast<float>(axis.to);
    const float centered = (at + 0.5F) / axis.scale - 0.5F;
    switch (coordinates_) {
      case Coordinates::kHalfPixel:
        return centered;
      case Coordinates::kSymmetric:
        return from / 2 * (1 - to / (axis.scale * from)) + centered;
      case Coordinates::kPytorch:
        return axis.to > 1 ? centered : 0;
      case Coordinates::kAlignCorners:
        return axis.to > 1 ? at * (from - 1) / (axis.length - 1) : 0;
      case Coordinates::kAsymmetric:
        return at / axis.scale;
      case Coordinates::kHalfPixelForNearest:
        return (at + 0.5F) / axis.scale;
      case Coordinates::kCrop:
        break;
    }
    if (axis.to == 1) return (axis.roi_start + axis.roi_end) / 2 * (from - 1);
    return axis.roi_start * (from - 1) +
           at * (axis.roi_end - axis.roi_start) * (from - 1) / (to - 1);
  }

  static int32_t clamped(const Axis& axis, double position) {
    return static_cast<int32_t>(std::clamp(position, 0.0, static_cast<double>(axis.from - 1)));
  }

  ValueId nearest(const std::vector<Axis>& axes) const {
    auto rounding = static_cast<Rounding>(text_choice(
        node_, "nearest_mode", {"round_prefer_floor", "round_prefer_ceil", "floor", "ceil"}));
    std::vector<std::vector<int32_t>> sources(node_.shape(0).rank());
    for (const Axis& axis : axes) {
      graph_.budget.spend_on_table(2 * axis.to);
      if (is_old_) rounding = axis.scale < 1 ? Rounding::kUp : Rounding::kDown;
      for (int64_t i = 0; i < axis.to; ++i) {
        const double at = source_of(axis, i);
        const std::array rounded{std::ceil(at - 0.5), std::floor(at + 0.5), std::floor(at),
                                 std::ceil(at)};
        sources[axis.index].push_back(clamped(axis, rounded[static_cast<size_t>(rounding)]));
      }
    }
    return ir::remap(graph_, node_.input(0), sources);
  }

  double weight_at(double distance) const {
    if (mode_ == Mode::kLinear) return std::max(1 - distance, 0.0);
    if (distance <= 1)
      return ((cubic_a_ + 2) * distance - (cubic_a_ + 3)) * distance * distance + 1;
    return distance < 2 ? cubic_a_ * (((distance - 5) * distance + 8) * distance - 4) : 0;
  }

  fb::InterpolateT table_for(const Axis& axis) const {
    // Antialiasing widens the filter by as much as the axis shrinks.
    const double squeeze = node_.integer("antialias", 0) != 0 ? std::min(axis.scale, 1.F) : 1;
    const bool excludes = node_.integer("exclude_outside", 0) != 0;
    const auto radius = static_cast<int64_t>(std::ceil((mode_ == Mode::kLinear ? 1 : 2) / squeeze));
    check_shape({axis.to, 2 * radius});
    graph_.budget.spend_on_table(axis.to * (2 * radius + 2));
    fb::InterpolateT op{.axis = axis.index, .taps = static_cast<int32_t>(2 * radius)};
    for (int64_t i = 0; i < axis.to; ++i) {
      const double at = source_of(axis, i);
      std::vector<double> weights;
      for (int64_t tap = 1 - radius; tap <= radius; ++tap) {
        const double position = std::floor(at) + static_cast<double>(tap);
        op.sources.push_back(clamped(axis, position));
        const bool dropped = excludes && op.sources.back() != position;
        weights.push_back(dropped ? 0 : weight_at(std::abs(position - at) * squeeze));
      }
      const double sum = std::accumulate(weights.begin(), weights.end(), 0.0);
      for (const double weight : weights)
        op.weights.push_back(static_cast<float>(sum == 0 ? 0 : weight / sum));
    }
    return op;
  }

  ValueId interpolated(std::vector<Axis> axes) const {
    if (axes.empty()) return node_.input(0);
    // The innermost axis is the slowest to work on, so it goes where the tensor is smallest.
    std::ranges::sort(axes, {}, [](const Axis& axis) {
      return axis.to < axis.from ? axis.index - 2 * kMaxRank : -axis.index;
    });
    ValueId y = ir::cast(graph_, node_.input(0), Type::F32);
    for (const Axis& axis : axes) y = graph_.add(table_for(axis), {y});
    const Type type = node_.type(0);
    if (type == Type::F32) return y;
    // As ONNX's reference does: round, and saturate what a cubic overshoots.
    y = ir::unary(graph_, y, fb::UnaryKind::Round);
    const bool is_signed =
        type == Type::I8 || type == Type::I16 || type == Type::I32 || type == Type::I64;
    const float limit = std::ldexp(1.F, 8 * element_bytes(type) - (is_signed ? 1 : 0));
    y = ir::unary(graph_, y, fb::UnaryKind::Clip, is_signed ? -limit : 0,
                  std::floor(std::nextafter(limit, 0.F)));
    return ir::cast(graph_, y, type);
  }

  ValueId extrapolated(ValueId y, const Axis& axis) const {
    std::vector<uint8_t> outside;
    for (int64_t i = 0; i < axis.to; ++i) {
      const float at = source_of(axis, i);
      outside.push_back(at < 0 || at > static_cast<float>(axis.from - 1) ? 1 : 0);
    }
    if (std::ranges::max(outside) == 0) return y;
    Shape shape = Shape::filled(graph_[y].shape.rank(), 1);
    shape[axis.index] = axis.to;
    return ir::select(graph_, ir::cast(graph_, ir::constant(graph_, shape, outside), Type::Bool),
                      ir::scalar(graph_, node_.real("extrapolation_value", 0), graph_[y].type), y);
  }

  const SourceNode& node_;
  ir::Graph& graph_;
  Mode mode_;
  bool is_old_;
  Coordinates coordinates_;
  double cubic_a_;
};

Values resize(const SourceNode& node) { return {Resizer(node).run()}; }

}  // namespace

Operators resize_operators() {
  return {
      {"Resize", resize},
      {"Upsample", resize},
  };
}

}  // namespace knap::ops
