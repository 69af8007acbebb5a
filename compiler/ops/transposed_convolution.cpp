// ConvTranspose as an ordinary convolution. On each axis, input i and tap k add to output
// i * stride + k * dilation - pad.
#include "compiler/ops/convolution.h"
#include "runtime/ops/window.h"

namespace knap::ops {
namespace {

// Only the pads at the beginnings count.
Window read_transposed_window(const SourceNode& node) {
  const Shape& x = node.shape(0);
  Window window = read_window_attributes(node, x, kernel_of(node, x, node.shape(1)));
  const size_t axes = window.kernel.size();
  const Integers extra = node.integers("output_padding", Integers(axes, 0));
  require_window(extra, axes, 0, "output paddings");
  Integers wanted = node.integers("output_shape");
  if (wanted.size() == axes + 2) wanted.erase(wanted.begin(), wanted.begin() + 2);
  if (!wanted.empty()) require_window(wanted, axes, 1, "output sizes");
  const AutoPad auto_pad = read_auto_pad(node);
  for (size_t i = 0; i < axes; ++i) {
    const int64_t size = x[static_cast<int>(i) + 2];
    const int64_t full = (size - 1) * window.strides[i] + extra[i] +
                         window_extent(window.kernel[i], window.dilations[i]);
    if (auto_pad == AutoPad::kValid) window.pads[i] = window.pads[i + axes] = 0;
    int64_t output = full - window.pads[i] - window.pads[i + axes];
    if (!wanted.empty() || auto_pad == AutoPad::kSameUpper || auto_pad == AutoPad::kSameLower) {
      output = wanted.empty() ? std::min(size * window.strides[i], full) : wanted[i];
      const int64_t total = std::max<int64_t>(full - output, 0);
      window.pads[i] = auto_pad == AutoPad::kSameUpper ? total / 2 : total - total / 2;
    }
    window.output.push_back(output);
  }
  require_window(window.output, axes, 1, "output sizes");
  return window;
}

// Works for any weights, and keeps a depthwise layer depthwise, but multiplies many zeros.
ValueId by_inserting_zeros(const SourceNode& node, Window window, int64_t groups) {
  ir::Graph& graph = node.graph;
  const Shape& w = node.shape(1);
  const size_t axes = window.kernel.size();
  std::vector<std::vector<int32_t>> spread(2);
  for (size_t i = 0; i < axes; ++i) {
    const int64_t reach = window_extent(window.kernel[i], window.dilations[i]) - 1;
    const int64_t stride = std::exchange(window.strides[i], 1);
    const int64_t size = node.shape(0)[static_cast<int>(i) + 2];
    const int64_t first = window.pads[i] - reach;
    const int64_t end = window.pads[i] + window.output[i];
    // The convolution's own padding stands for the zeros at both ends.
    const int64_t from = std::max<int64_t>(first, 0);
    const int64_t to = std::max(std::min(end, (size - 1) * stride + 1), from + 1);
    window.pads[i] = from - first;
    window.pads[i + axes] = end - to;
    graph.budget.spend_on_table(to - from);
    auto& table = spread.emplace_back();
    for (int64_t at = from; at < to; ++at) {
      const bool is_input = at % stride == 0 && at / stride < size;
      table.push_back(is_input ? static_cast<int32_t>(at / stride) : -1);
    }
  }
  const int64_t taps = w.count(2, w.rank());
  const Shape grouped{groups, w[0] / groups, w[1], taps};
  ValueId weights = ir::slice(graph, ir::reshape(graph, node.input(1), grouped),
                              {0, 0, 0, taps - 1}, {1, 1, 1, -1}, grouped);
  Shape shape = w;
  shape[0] = groups * w[1];
  shape[1] = w[0] / groups;
  weights = ir::reshape(graph, ir::transpose(graph, weights, {0, 2, 1, 3}), shape);
  return convolve(graph, window, groups, ir::remap(graph, node.input(0), spread), weights,
                  optional_input(node, 2));
}

// One axis as a convolution of stride 1 for each output position modulo the stride.
struct Phases {
  int64_t kernel, pad_before, pad_after;
  std::vector<int32_t> taps;  // by phase, then position in the new kernel; -1 for none
  std::vector<int32_t> kept;  // of the interleaved results
};

// `skipped` more results are computed in front, and dropped.
Phases phases_of(ir::Budget& budget, const Window& window, int axis, int64_t size,
                 int64_t skipped) {
  const int64_t stride = window.strides[axis];
  const auto shift = [&](int64_t tap) {
    return tap * window.dilations[axis] - window.pads[axis] + skipped;
  };
  const auto phase = [&](int64_t tap) { return (shift(tap) % stride + stride) % stride; };
  const auto offset = [&](int64_t tap) { return (phase(tap) - shift(tap)) / stride; };
  const int64_t before = std::max<int64_t>(-offset(window.kernel[axis] - 1), 0);
  const int64_t results = ceil_div(window.output[axis] + skipped, stride);
  Phases phases{before + offset(0) + 1, before, std::max<int64_t>(results + offset(0) - size, 0)};
  check_shape({stride, phases.kernel});
  budget.spend_on_table(stride * phases.kernel + window.output[axis]);
  phases.taps.assign(stride * phases.kernel, -1);
  for (int32_t tap = 0; tap < window.kernel[axis]; ++tap)
    phases.taps[phase(tap) * phases.kernel + before + offset(tap)] = tap;
  for (int64_t i = 0; i < window.output[axis]; ++i)
    phases.kept.push_back(static_cast<int32_t>(skipped + i));
  return phases;
}

// Padding that is no multiple of the stride can cost a tap, which is dearer than a crop.
Phases cheapest_phases(ir::Budget& budget, const Window& window, int axis, int64_t size) {
  const Phases exact = phases_of(budget, window, axis, size, 0);
  const Phases cropped =
      phases_of(budget, window, axis, size, window.pads[axis] % window.strides[axis]);
  return cropped.kernel < exact.kernel ? cropped : exact;
}

ValueId by_phases(ir::Graph& graph, const Window& window, ValueId x, ValueId weights,
                  ValueId bias) {
  const Shape w = graph[weights].shape;
  const Phases rows = cheapest_phases(graph.budget, window, 0, graph[x].shape[2]);
  const Phases columns = cheapest_phases(graph.budget, window, 1, graph[x].shape[3]);
  const Integers& strides = window.strides;
  // Each phase starts a block of channels, unless that would mostly be padding.
  graph.budget.spend_on_table(w[1]);
  std::vector<int32_t> padded(w[1] <= kLanes / 4 ? w[1] : round_up(w[1], kLanes), -1);
  for (int32_t channel = 0; channel < w[1]; ++channel) padded[channel] = channel;
  const int64_t group = std::ssize(padded);
  check_shape({strides[0], strides[1], group});
  const int64_t channels = strides[0] * strides[1] * group;
  weights = ir::reshape(graph, ir::remap(graph, weights, {{}, padded, rows.taps, columns.taps}),
                        {w[0], group, strides[0], rows.kernel, strides[1], columns.kernel});
  weights = ir::reshape(graph, ir::transpose(graph, weights, {2, 4, 1, 0, 3, 5}),
                        {channels, w[0], rows.kernel, columns.kernel});
  bias = ir::expand(graph, ir::remap(graph, bias, {padded}), {channels / group, group});
  Window conv{{rows.kernel, columns.kernel},
              {1, 1},
              {1, 1},
              {rows.pad_before, columns.pad_before, rows.pad_after, columns.pad_after}};
  for (int i = 0; i < 2; ++i)
    conv.output.push_back(graph[x].shape[i + 2] + conv.pads[i] + conv.pads[i + 2] - conv.kernel[i] +
                          1);
  ValueId y = convolve(graph, conv, 1, x, weights, ir::reshape(graph, bias, {channels}));
  y = graph.add(fb::DepthToSpaceT{.rows = strides[0], .columns = strides[1], .channels = w[1]},
                {y});
  return ir::remap(graph, y, {{}, {}, rows.kept, columns.kept});
}

Values conv_transpose(const SourceNode& node) {
  ir::Graph& graph = node.graph;
  const Window window = read_transposed_window(node);
  const Shape& w = node.shape(1);
  const int64_t groups = node.integer("group", 1);
  require(groups > 0 && w[0] % groups == 0 && w[0] == node.shape(0)[1], "weights ", w, " in ",
          groups, " group(s) do not fit input ", node.shape(0));
  if (groups > 1 || w.rank() > 4 || std::ranges::max(window.strides) == 1 ||
      !graph[node.input(1)].is_constant()) {
    return {by_inserting_zeros(node, window, groups)};
  }
  const ValueId bias = node.has_input(2) ? node.input(2) : ir::zero_bias(graph, w[1]);
  require(graph[bias].shape == Shape{w[1]}, "bias ", graph[bias].shape, " does not fit weights ",
          w);
  if (w.rank() == 4) return {by_phases(graph, window, node.input(0), node.input(1), bias)};
  const ValueId x = as_row(graph, node.input(0));
  return {from_row(graph, by_phases(graph, as_row(window), x, as_row(graph, node.input(1)), bias))};
}

Values col2im(const SourceNode& node) {
  ir::Graph& graph = node.graph;
  const Shape& x = node.shape(0);
  const Shape image = node.integers_input(1);
  check_shape(image);
  Shape plane{1, 1};
  plane.append(image);
  const Window window = read_window(node, plane, node.integers_input(2));
  const ValueId positions = unfold(graph, numbered(graph, plane), window, ~uint64_t{0});
  const int64_t taps = graph[positions].shape[2];
  require(x.rank() == 3 && x[1] % taps == 0 && x[2] == graph[positions].shape[3], "input ", x,
          " does not hold the blocks of an image of ", image);
  const int64_t planes = x[0] * x[1] / taps;
  // What falls in the padding is added to a first row, which is dropped.
  const ValueId rows =
      ir::binary(graph, fb::BinaryKind::Add, ir::reshape(graph, positions, {taps * x[2]}),
                 ir::scalar(graph, 1, Type::I64));
  const ValueId updates =
      ir::transpose(graph, ir::reshape(graph, node.input(0), {planes, taps * x[2]}), {1, 0});
  const ValueId sums =
      graph.add(fb::ScatterT{.kind = fb::ScatterKind::Add},
                {ir::filled(graph, {image.count() + 1, planes}, 0, node.type(0)), rows, updates});
  plane[0] = x[0];
  plane[1] = x[1] / taps;
  return {ir::reshape(
      graph, ir::transpose(graph, ir::slice_axis(graph, sums, 0, 1, image.count()), {1, 0}),
      plane)};
}

}  // namespace

Operators transposed_convolution_operators() {
  return {
      {"Col2Im", col2im},
      {"ConvTranspose", conv_transpose},
  };
}

}  // namespace knap::ops
