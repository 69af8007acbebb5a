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

Normalization for_channels(const Normalization& given, int64_t channels) {
  Normalization result{per_channel(given.mean, 0, channels, "--mean"),
                       per_channel(given.deviation, 1, channels, "--std")};
  require(std::ranges::all_of(result.deviation, [](float value) { return value > 0; }),
          "--std must be above 0: it divides each pixel, as in --std 255,255,255");
  return result;
}

ir::ValueId add_image(ir::Graph& graph, ir::Port port, const TensorType& type,
                      const Normalization& given, const ImageOptions& options) {
  const Shape& shape = type.shape;
  const bool channels_last = picture_channel_axis(type) == 3;
  const Shape pixels = channels_last ? shape : Shape{shape[0], shape[2], shape[3], shape[1]};
  const Normalization numbers = for_channels(given, pixels[3]);
  const fb::ImageT op{.type = Type::F32,
                      .mean = numbers.mean,
                      .deviation = numbers.deviation,
                      .pads = {0, 0, 0, 0}};
  port.color = color_for(options, pixels[3]);
  port.fit = options.fit;
  const ir::ValueId image = graph.add(op, {graph.add_input(port, {Type::U8, pixels})});
  return channels_last ? ir::transpose(graph, image, {0, 2, 3, 1}) : image;
}

ir::ValueId normalized(ir::Graph& graph, ir::ValueId x, const Normalization& given, int axis) {
  const TensorType type = graph[x];
  require(is_float(type.type), "it is ", type,
          ", and only floating-point inputs can be normalised; give it mean 0 and std 1");
  const int64_t channels = axis < type.shape.rank() ? type.shape[axis] : 1;
  const Normalization numbers = for_channels(given, channels);
  Shape shape;
  for (int i = 0; i < type.shape.rank(); ++i) shape.push_back(i == axis ? channels : 1);
  x = ir::cast(graph, x, Type::F32);
  x = ir::binary(graph, fb::BinaryKind::Sub, x, ir::constant(graph, shape, numbers.mean));
  return ir::binary(graph, fb::BinaryKind::Div, x, ir::constant(graph, shape, numbers.deviation));
}

// An input that has an entry of its own. Its channels are on axis 1, unless it is an NHWC picture.
ir::ValueId add_own(ir::Graph& graph, const ir::Port& port, const TensorType& type,
                    const Normalization& given, const ImageOptions& options) {
  const std::optional<int> picture_axis = picture_channel_axis(type);
  const int64_t count = std::max(std::ssize(given.mean), std::ssize(given.deviation));
  const bool is_picture = picture_axis && (picture_axis == 1 || count != type.shape[1]);
  if (is_picture && given.takes_pixels) return add_image(graph, port, type, given, options);
  const ir::ValueId input = graph.add_input(port, type);
  if (!given.changes_values()) return input;
  return normalized(graph, input, given,
                    is_picture ? *picture_axis : (type.shape.rank() > 1 ? 1 : 0));
}

}  // namespace

bool Normalization::changes_values() const {
  return std::ranges::count(mean, 0.F) < std::ssize(mean) ||
         std::ranges::count(deviation, 1.F) < std::ssize(deviation);
}

std::optional<int> picture_channel_axis(const TensorType& type) {
  if (!is_float(type.type) || type.shape.rank() != 4 || type.shape.count() == 0)
    return std::nullopt;
  for (const int axis : {1, 3}) {
    if (type.shape[axis] == 1 || type.shape[axis] == 3) return axis;
  }
  return std::nullopt;
}

fb::Color color_for(const ImageOptions& options, int64_t channels) {
  const fb::Color color =
      options.color.value_or(channels == 1 ? fb::Color::Gray : options.channel_order);
  require((color == fb::Color::Gray) == (channels == 1), "it has ", channels,
          " channel(s), which does not fit --color; use ", channels == 1 ? "gray" : "rgb or bgr");
  return color;
}

void make_image_inputs(ir::Graph& graph, const ImageOptions& options) {
  if (!options.normalizes() && options.by_input.empty()) return;
  ir::Rebuilder to(graph, false);
  std::vector<std::string> others;
  const auto add_input = [&](const ir::Port& port) {
    const TensorType& type = graph[port.value];
    to.graph.set_origin({port.name, 0});
    if (const auto own = options.by_input.find(port.name); own != options.by_input.end())
      return add_own(to.graph, port, type, own->second, options);
    if (options.normalizes() && picture_channel_axis(type))
      return add_image(to.graph, port, type, {options.mean, options.deviation}, options);
    others.push_back(join_text("'", port.name, "' is ", type));
    return to.graph.add_input(port, type);
  };
  for (const ir::Port& port : graph.inputs()) {
    to.bind(port.value, in_context([&] { return join_text("input '", port.name, "'"); },
                                   [&] { return add_input(port); }));
  }
  require(
      !options.normalizes() || others.size() < graph.inputs().size(),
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
