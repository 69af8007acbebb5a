// Operators that read a feature map at coordinates that are data.
#include <bit>

#include "compiler/ops/convolution.h"

namespace knap::ops {
namespace {

using fb::BinaryKind;

Values grid_sample(const SourceNode& node) {
  ir::Graph& graph = node.graph;
  // Opset 20 dropped the "bi".
  constexpr std::array kSamplings = {fb::Sampling::Linear, fb::Sampling::Linear,
                                     fb::Sampling::Cubic, fb::Sampling::Cubic,
                                     fb::Sampling::Nearest};
  const fb::GridSampleT op{
      .sampling = kSamplings[text_choice(node, "mode",
                                         {"linear", "bilinear", "cubic", "bicubic", "nearest"})],
      .border = static_cast<fb::Border>(
          text_choice(node, "padding_mode", {"zeros", "border", "reflection"})),
      .align_corners = node.integer("align_corners", 0) != 0};
  const ValueId y = graph.add(op, {ir::cast(graph, node.input(0), Type::F32), node.input(1)});
  return {ir::cast(graph, y, node.type(0))};
}

Values affine_grid(const SourceNode& node) {
  ir::Graph& graph = node.graph;
  const Shape size = node.integers_input(1);
  check_shape(size);
  const int axes = size.rank() - 2;
  require(axes >= 2 && node.shape(0) == Shape{size[0], axes, axes + 1}, "theta ", node.shape(0),
          " does not fit size ", size);
  const bool aligned = node.integer("align_corners", 0) != 0;
  const int64_t points = size.count(2, size.rank());
  check_shape({points, axes + 1});
  graph.budget.spend_on_table(points * (axes + 1));
  std::vector<float> base;
  for (int64_t point = 0; point < points; ++point) {
    int64_t rest = point;
    for (int axis = size.rank() - 1; axis >= 2; rest /= size[axis--]) {
      const auto at = static_cast<double>(rest % size[axis]);
      const auto length = static_cast<double>(size[axis]);
      base.push_back(static_cast<float>(aligned ? 2 * at / std::max(length - 1, 1.0) - 1
                                                : (2 * at + 1) / length - 1));
    }
    base.push_back(1);
  }
  Shape shape{size[0]};
  shape.append(size.part(2, size.rank()));
  shape.push_back(axes);
  const ValueId theta = ir::transpose(graph, node.input(0), {0, 2, 1});
  return {ir::reshape(
      graph, ir::mat_mul(graph, ir::constant(graph, {points, axes + 1}, base), theta), shape)};
}

Values roi_align(const SourceNode& node) {
  const bool half_pixel = node.has("coordinate_transformation_mode")
                              ? text_choice(node, "coordinate_transformation_mode",
                                            {"half_pixel", "output_half_pixel"}) == 0
                              : node.opset >= 16;
  const fb::RoiAlignT op{.height = node.integer("output_height", 1),
                         .width = node.integer("output_width", 1),
                         .samples = std::max<int64_t>(node.integer("sampling_ratio", 0), 0),
                         .scale = node.real("spatial_scale", 1),
                         .half_pixel = half_pixel,
                         .maximum = text_choice(node, "mode", {"avg", "max"}) == 1};
  return {node.graph.add(
      op, {node.input(0), node.input(1), ir::cast(node.graph, node.input(2), Type::I64)})};
}

// Where each tap of each window lies without an offset, as taps, axes, windows.
ValueId regular_positions(ir::Graph& graph, const Window& window) {
  const Shape kernel = window.kernel;
  const Shape output = window.output;
  const int axes = kernel.rank();
  graph.budget.spend_on_table(kernel.count() * axes * output.count());
  std::vector<float> positions;
  for (int64_t tap = 0; tap < kernel.count(); ++tap) {
    for (int axis = 0; axis < axes; ++axis) {
      const int64_t shift =
          tap / kernel.count(axis + 1, axes) % kernel[axis] * window.dilations[axis] -
          window.pads[axis];
      for (int64_t i = 0; i < output.count(); ++i) {
        const int64_t at = i / output.count(axis + 1, axes) % output[axis];
        positions.push_back(static_cast<float>(at * window.strides[axis] + shift));
      }
    }
  }
  return ir::constant(graph, {kernel.count(), axes, output.count()}, positions);
}

Values deform_conv(const SourceNode& node) {
  ir::Graph& graph = node.graph;
  const Shape& x = node.shape(0);
  const Window window = read_window(node, x, kernel_of(node, x, node.shape(1)));
  const int axes = x.rank() - 2;
  const int64_t parts = node.integer("offset_group", 1);
  const int64_t taps = Shape(window.kernel).count();
  require(parts > 0 && x[1] > 0 && x[1] % parts == 0, "its offset_group does not divide input ", x);
  check_shape({parts, taps, axes});
  Shape wanted{x[0], parts * taps * axes};
  wanted.append(window.output);
  require(node.shape(2) == wanted, "its offsets have shape ", node.shape(2), ", not ", wanted);
  const int64_t windows = Shape(window.output).count();
  // Padded to powers of two, pixel positions survive the trip through GridSample's -1..1.
  std::vector<std::vector<int32_t>> padding(x.rank());
  Shape image{x[0] * parts, x[1] / parts};
  std::vector<float> halves;
  for (int axis = 2; axis < x.rank(); ++axis) {
    image.push_back(static_cast<int64_t>(std::bit_ceil(static_cast<uint64_t>(x[axis]))));
    halves.push_back(static_cast<float>(image.back()) / 2);
    graph.budget.spend_on_table(image.back());
    for (int64_t i = 0; i < image.back(); ++i)
      padding[axis].push_back(static_cast<int32_t>(i < x[axis] ? i : -1));
  }
  const Shape split{image[0], taps, axes, windows};
  const ValueId centers =
      ir::binary(graph, BinaryKind::Add, regular_positions(graph, window), ir::scalar(graph, 0.5));
  ValueId grid =
      ir::binary(graph, BinaryKind::Add, ir::reshape(graph, node.input(2), split), centers);
  grid = ir::binary(graph, BinaryKind::Div, grid, ir::constant(graph, {axes, 1}, halves));
  grid = ir::unary(graph, grid, fb::UnaryKind::Affine, 1, -1);
  grid = ir::transpose(graph, ir::slice(graph, grid, {0, 0, axes - 1, 0}, {1, 1, -1, 1}, split),
                       {0, 1, 3, 2});
  Shape points = Shape::filled(x.rank(), 1);
  points[0] = image[0];
  points[1] = taps * windows;
  points[axes + 1] = axes;
  ValueId columns = graph.add(fb::GridSampleT{.sampling = fb::Sampling::Linear},
                              {ir::reshape(graph, ir::remap(graph, node.input(0), padding), image),
                               ir::reshape(graph, grid, points)});
  if (node.has_input(4)) {
    columns = ir::binary(graph, BinaryKind::Mul,
                         ir::reshape(graph, columns, {image[0], image[1], taps * windows}),
                         ir::reshape(graph, node.input(4), {image[0], 1, taps * windows}));
  }
  return {convolve_columns(graph, window, node.integer("group", 1),
                           ir::reshape(graph, columns, {x[0], x[1], taps, windows}), node.input(1),
                           optional_input(node, 3))};
}

}  // namespace

Operators sampling_operators() {
  return {
      {"AffineGrid", affine_grid},
      {"DeformConv", deform_conv, "up to three spatial axes"},
      {"GridSample", grid_sample, "up to three spatial axes"},
      {"RoiAlign", roi_align},
  };
}

}  // namespace knap::ops
