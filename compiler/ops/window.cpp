#include "compiler/ops/window.h"

#include "runtime/ops/window.h"

namespace knap::ops {

Window read_window(const SourceNode& node, const Shape& input, const Integers& kernel) {
  require(input.rank() >= 3, "its input has shape ", input, ", without a spatial axis");
  const size_t axes = input.rank() - 2;
  Window window{kernel, node.integers("strides", Integers(axes, 1)),
                node.integers("dilations", Integers(axes, 1)),
                node.integers("pads", Integers(2 * axes, 0))};
  require_window(window.kernel, axes, 1, "kernel sizes");
  require_window(window.strides, axes, 1, "strides");
  require_window(window.dilations, axes, 1, "dilations");
  require_window(window.pads, 2 * axes, 0, "pads");
  const std::string auto_pad = node.text("auto_pad", "NOTSET");
  for (size_t i = 0; i < axes; ++i) {
    const int64_t size = input[static_cast<int>(i) + 2];
    const int64_t stride = window.strides[i];
    const int64_t extent = window_extent(kernel[i], window.dilations[i]);
    int64_t& before = window.pads[i];
    int64_t& after = window.pads[i + axes];
    if (auto_pad == "SAME_UPPER" || auto_pad == "SAME_LOWER") {
      const int64_t total =
          std::max<int64_t>((ceil_div(size, stride) - 1) * stride + extent - size, 0);
      before = auto_pad == "SAME_UPPER" ? total / 2 : total - total / 2;
      after = total - before;
    } else if (auto_pad == "VALID") {
      before = after = 0;
    } else {
      require(auto_pad == "NOTSET" || auto_pad.empty(), "its auto_pad '", auto_pad, "' is unknown");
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

}  // namespace knap::ops
