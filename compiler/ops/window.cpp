#include "compiler/ops/window.h"

#include <numeric>

#include "compiler/text.h"
#include "runtime/ops/window.h"

namespace knap::ops {

size_t text_choice(const SourceNode& node, const std::string& name,
                   const std::vector<std::string>& choices) {
  const std::string given = node.text(name, "");
  if (given.empty()) return 0;
  const auto found = std::ranges::find(choices, given);
  require(found != choices.end(), "its ", name, " '", given, "' is unknown; ONNX has ",
          joined(choices, ", "));
  return found - choices.begin();
}

AutoPad read_auto_pad(const SourceNode& node) {
  return static_cast<AutoPad>(
      text_choice(node, "auto_pad", {"NOTSET", "SAME_UPPER", "SAME_LOWER", "VALID"}));
}

Window read_window_attributes(const SourceNode& node, const Shape& input, const Integers& kernel) {
  require(input.rank() >= 3, "its input has shape ", input, ", without a spatial axis");
  const size_t axes = input.rank() - 2;
  Window window{kernel, node.integers("strides", Integers(axes, 1)),
                node.integers("dilations", Integers(axes, 1)),
                node.integers("pads", Integers(2 * axes, 0))};
  require_window(window.kernel, axes, 1, "kernel sizes");
  require_window(window.strides, axes, 1, "strides");
  require_window(window.dilations, axes, 1, "dilations");
  require_window(window.pads, 2 * axes, 0, "pads");
  return window;
}

Window read_window(const SourceNode& node, const Shape& input, const Integers& kernel) {
  Window window = read_window_attributes(node, input, kernel);
  const size_t axes = kernel.size();
  const AutoPad auto_pad = read_auto_pad(node);
  for (size_t i = 0; i < axes; ++i) {
    const int64_t size = input[static_cast<int>(i) + 2];
    const int64_t stride = window.strides[i];
    const int64_t extent = window_extent(kernel[i], window.dilations[i]);
    int64_t& before = window.pads[i];
    int64_t& after = window.pads[i + axes];
    if (auto_pad == AutoPad::kSameUpper || auto_pad == AutoPad::kSameLower) {
      const int64_t total =
          std::max<int64_t>((ceil_div(size, stride) - 1) * stride + extent - size, 0);
      before = auto_pad == AutoPad::kSameUpper ? total / 2 : total - total / 2;
      after = total - before;
    } else if (auto_pad == AutoPad::kValid) {
      before = after = 0;
    }
    const bool round_up = node.integer("ceil_mode", 0) != 0;
    const int64_t room = size + before + after - extent + (round_up ? stride - 1 : 0);
    require(room >= 0, "input ", input, " is smaller than kernel ", Shape(kernel));
    // Rounding up never adds a window that starts past the input.
    window.output.push_back(room / stride +
                            (round_up && room / stride * stride >= size + before ? 0 : 1));
  }
  return window;
}

std::vector<int32_t> tap_positions(ir::Graph& graph, const Window& window, size_t axis,
                                   int64_t size) {
  check_shape({window.kernel[axis], window.output[axis]});
  graph.budget.spend_on_table(window.kernel[axis] * window.output[axis]);
  std::vector<int32_t> positions;
  for (int64_t tap = 0; tap < window.kernel[axis]; ++tap) {
    for (int64_t i = 0; i < window.output[axis]; ++i) {
      const int64_t at =
          i * window.strides[axis] + tap * window.dilations[axis] - window.pads[axis];
      positions.push_back(at >= 0 && at < size ? static_cast<int32_t>(at) : -1);
    }
  }
  return positions;
}

ValueId unfold(ir::Graph& graph, ValueId x, const Window& window, std::optional<uint64_t> fill) {
  const Shape in = graph[x].shape;
  const int axes = in.rank() - 2;
  std::vector<std::vector<int32_t>> sources(2);
  Shape split = in.part(0, 2);
  for (int axis = 0; axis < axes; ++axis) {
    auto& table = sources.emplace_back(tap_positions(graph, window, axis, in[axis + 2]));
    const int64_t windows = window.output[axis];
    split.append({window.kernel[axis], windows});
    if (fill) continue;
    for (int64_t i = windows; i < std::ssize(table); ++i) {
      if (table[i] < 0) table[i] = table[i - windows];
    }
    for (int64_t i = std::ssize(table) - windows - 1; i >= 0; --i) {
      if (table[i] < 0) table[i] = table[i + windows];
    }
  }
  Shape order{0, 1};
  for (int i = 0; i < 2 * axes; ++i) order.push_back(2 + i % axes * 2 + i / axes);
  x = ir::reshape(graph, ir::remap(graph, x, sources, fill.value_or(0)), split);
  return ir::reshape(graph, ir::transpose(graph, x, order),
                     {in[0], in[1], Shape(window.kernel).count(), Shape(window.output).count()});
}

ValueId numbered(ir::Graph& graph, const Shape& shape) {
  check_shape(shape);
  graph.budget.spend_on_table(shape.count());
  Integers numbers(shape.count());
  std::iota(numbers.begin(), numbers.end(), 0);
  return ir::constant(graph, shape, numbers);
}

Window as_row(const Window& window) {
  return {{1, window.kernel[0]},
          {1, window.strides[0]},
          {1, window.dilations[0]},
          {0, window.pads[0], 0, window.pads[1]},
          {1, window.output[0]}};
}

ValueId as_row(ir::Graph& graph, ValueId x) {
  const Shape& shape = graph[x].shape;
  return ir::reshape(graph, x, {shape[0], shape[1], 1, shape[2]});
}

ValueId from_row(ir::Graph& graph, ValueId x) {
  const Shape& shape = graph[x].shape;
  return ir::reshape(graph, x, {shape[0], shape[1], shape[3]});
}

}  // namespace knap::ops
