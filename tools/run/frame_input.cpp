#include "tools/run/frame_input.h"

#include <cmath>

#include "runtime/core/mapped_file.h"
#include "runtime/vision/frames/scaler.h"
#include "tools/common/arguments.h"
#include "tools/common/console.h"

namespace knap::tools {
namespace {

std::vector<int32_t> whole_numbers(const std::string& flag, std::string text,
                                   const std::string& form, size_t count) {
  std::ranges::replace(text, 'x', ',');
  const std::vector<double> numbers = parse_numbers(flag, text);
  const auto is_whole = [](double number) {
    return std::abs(number) <= INT32_MAX && number == std::floor(number);
  };
  if (numbers.size() != count || !std::ranges::all_of(numbers, is_whole))
    throw UsageError(flag + " needs whole numbers, as " + form);
  return {numbers.begin(), numbers.end()};
}

knap_frame frame_in(std::span<const std::byte> bytes, const FrameOptions& options) {
  const std::vector<std::string> names = frame_format_names();
  const auto format =
      static_cast<knap_frame_format>(std::ranges::find(names, options.format) - names.begin() + 1);
  const std::vector<int32_t> size = whole_numbers("--frame-size", options.size, "WxH", 2);
  require(!bytes.empty(), "it is empty; give the raw bytes of one frame");
  knap_frame frame = knap_frame_in_memory(format, size[0], size[1], bytes.data(), bytes.size());
  frame.pixels.stride = options.stride;
  frame.matrix = options.is_bt709 ? KNAP_BT709 : KNAP_BT601;
  frame.full_range = options.is_full_range ? 1 : 0;
  if (options.crop.empty()) return frame;
  const std::vector<int32_t> crop = whole_numbers("--crop", options.crop, "X,Y,W,H", 4);
  require(crop[2] > 0 && crop[3] > 0, "the crop is empty; give it a width and a height");
  frame.crop = {crop[0], crop[1], crop[2], crop[3]};
  return frame;
}

// A file that is too long has another size, stride or format than was said, and would give a wrong
// result.
void check_length(const vision::Frame& frame, std::span<const std::byte> bytes) {
  const vision::Component& last = frame.format().components[2];
  const vision::Frame::Plane& plane = frame.plane(last.plane);
  const size_t needed = (plane.first - frame.plane(0).first) +
                        plane.stride * (((frame.source().height - 1) >> last.y_shift) + 1);
  require(bytes.size() <= needed, "it has ", bytes.size(), " bytes, but such a frame has ", needed,
          "; check --frame-size, --frame-format and --frame-stride, and give one frame");
}

}  // namespace

std::vector<std::string> frame_format_names() {
  std::vector<std::string> names;
  while (const vision::FrameFormat* format = vision::frame_format(names.size() + 1))
    names.emplace_back(format->name);
  return names;
}

io::Array read_frame(const FrameOptions& options, const fb::PlanT& plan) {
  const fb::PortT* port = plan.inputs.size() == 1 ? plan.inputs[0].get() : nullptr;
  require(port != nullptr && port->color != fb::Color::None && port->shape[0] == 1 &&
              port_type(*port).bytes() > 0 &&
              port->shape[3] == (port->color == fb::Color::Gray ? 1 : 3),
          "--frame is for a model that takes one picture; compile it with its --mean and --std, or "
          "give .npy files");
  io::Array input(port_type(*port));
  in_context(
      [&] { return options.file; },
      [&] {
        const MappedFile file(options.file);
        const vision::Frame frame(frame_in(file.bytes(), options));
        check_length(frame, file.bytes());
        vision::Scaler({static_cast<int32_t>(port->shape[2]), static_cast<int32_t>(port->shape[1]),
                        static_cast<knap_color>(port->color), static_cast<knap_resize>(port->fit)})
            .run(frame, input.data.as<uint8_t>());
      });
  return input;
}

}  // namespace knap::tools
