#include "compiler/import/image_inputs.h"

#include <cmath>

#include "compiler/ir/builder.h"
#include "compiler/ir/rewrite.h"
#include "compiler/text.h"

namespace knap::import {
namespace {

std::vector<float> per_channel(std::vector<float> values, float fallback, int64_t channels,
                               const char* flag) {
  if (values.size() <= 1) values.assign(channels, values.empty() ? fallback : values[0]);
  require(std::ssize(values) == channels, flag, " has ", values.size(),
          " numbers, but the input has ", channels,
          " channel(s); give one number, or one for each channel");
  require(std::ranges::all_of(values, [](float value) { return std::isfinite(value); }), flag,
          " must be finite numbers");
  return values;
}

ir::ValueId add_image(ir::Graph& graph, ir::Port port, const TensorType& type,
                      const ImageOptions& options) {
  const Shape& shape = type.shape;
  const bool channels_last = picture_channel_axis(type) == 3;
  const Shape pixels = channels_last ? shape : Shape{shape[0], shape[2], shape[3], shape[1]};
  const fb::ImageT op{.type = Type::F32,
                      .mean = per_channel(options.mean, 0, pixels[3], "--mean"),
                      .deviation = per_channel(options.deviation, 1, pixels[3], "--std"),
                      .pads = {0, 0, 0, 0}};
  require(std::ranges::min(op.deviation) > 0,
          "--std must be above 0: it divides each pixel, as in --std 255,255,255");
  port.color = color_for(options, pixels[3]);
  port.fit = options.fit;
  graph.set_origin({port.name, 0});
  const ir::ValueId image = graph.add(op, {graph.add_input(port, {Type::U8, pixels})});
  return channels_last ? ir::transpose(graph, image, {0, 2, 3, 1}) : image;
}

}  // namespace

std::optional<int> picture_channel_axis(const TensorType& type) {
  if (!is_float(type.type) || type.shape.rank() != 4 || type.shape.count() == 0)
    return std::nullopt;
  for (const int axis : {1, 3}) {
    if (type.shape[axis] == 1 || type.shape[axis] == 3) return axis;
  }
  return std::nullopt;
}

fb::Color color_for(const ImageOptions& options, int64_t channels) {
  const fb::Color color = options.color.value_or(channels == 1 ? fb::Color::Gray : fb::Color::Rgb);
  require((color == fb::Color::Gray) == (channels == 1), "it has ", channels,
          " channel(s), which does not fit --color; use ", channels == 1 ? "gray" : "rgb or bgr");
  return color;
}

void make_image_inputs(ir::Graph& graph, const ImageOptions& options) {
  if (!options.normalizes()) return;
  ir::Rebuilder to(graph, false);
  std::vector<std::string> others;
  for (const ir::Port& port : graph.inputs()) {
    const TensorType& type = graph[port.value];
    if (picture_channel_axis(type)) {
      to.bind(port.value, in_context([&] { return join_text("input '", port.name, "'"); },
                                     [&] { return add_image(to.graph, port, type, options); }));
    } else {
      to.bind(port.value, to.graph.add_input(port, type));
      others.push_back(join_text("'", port.name, "' is ", type));
    }
  }
  require(
      others.size() < graph.inputs().size(),
      "--mean and --std need a floating-point input of four dimensions with 1 or 3 channels, but ",
      others.empty() ? "the model has no inputs" : joined(others, ", "), "; leave them out");
  for (const ir::NodeId id : graph.order()) {
    const ir::Node& node = graph[id];
    // An FP16 input's conversion to FP32 has nothing left to do.
    const auto* cast = node.as<fb::CastT>();
    cast != nullptr&& to.graph[to(node.inputs[0])].type == cast->to
        ? to.bind(node.outputs[0], to(node.inputs[0]))
        : to.copy(node);
  }
  graph = to.finish();
}

}  // namespace knap::import
