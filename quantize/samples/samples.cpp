#include "quantize/samples/samples.h"

#include <cmath>
#include <opencv2/imgproc.hpp>

#include "quantize/samples/pictures.h"
#include "quantize/samples/sample_list.h"
#include "runtime/io/npy.h"
#include "runtime/ops/strided.h"

namespace knap::quantize {
namespace {

constexpr int kLetterboxGrey = 114;

cv::Mat fit(const cv::Mat& picture, cv::Size size, fb::Fit how) {
  cv::Mat fitted(size, picture.type(), cv::Scalar::all(kLetterboxGrey));
  cv::Size inner = size;
  if (how == fb::Fit::Letterbox) {
    const double scale =
        std::min(1.0 * size.width / picture.cols, 1.0 * size.height / picture.rows);
    inner = {std::max(cvRound(picture.cols * scale), 1),
             std::max(cvRound(picture.rows * scale), 1)};
  }
  cv::resize(
      picture,
      fitted(cv::Rect({(size.width - inner.width) / 2, (size.height - inner.height) / 2}, inner)),
      inner);
  return fitted;
}

cv::Mat read_fitted(const std::string& path, fb::Color color, cv::Size size, fb::Fit how) try {
  cv::Mat picture = decode_picture(path);
  if (color == fb::Color::Gray) cv::cvtColor(picture, picture, cv::COLOR_BGR2GRAY);
  picture = fit(picture, size, how);
  if (color == fb::Color::Rgb) cv::cvtColor(picture, picture, cv::COLOR_BGR2RGB);
  return picture;
} catch (const cv::Exception& error) {
  if (error.code == cv::Error::StsNoMem) fail_for_picture_memory();
  throw;
}

// Into one place of the batch.
void read_picture(const std::string& path, const fb::PortT& port, const Calibration& data,
                  std::span<std::byte> place) {
  const std::string key = join_text(path, '\0', port.name);
  if (data.pictures->read(key, place)) return;
  const std::optional<int> channel_axis = picture_axis(port);
  require(channel_axis.has_value(), "it is a picture, but input '", port.name, "' is ",
          port_type(port), "; calibrate with .npy files of that shape");
  Shape shape = port.shape;
  shape[0] = 1;
  const bool channels_last = channel_axis == 3;
  const int64_t channels = shape[*channel_axis];
  const int64_t width = shape[channels_last ? 2 : 3];
  const cv::Size size(static_cast<int>(width), static_cast<int>(shape[channels_last ? 1 : 2]));
  const cv::Mat picture =
      read_fitted(path, import::color_for(data.image, channels), size, data.image.fit);
  View source = View::dense({Type::U8, shape}, picture.data);
  source.strides = channels_last ? Shape{0, width * channels, channels, 1}
                                 : Shape{0, 1, width * channels, channels};
  ThreadPool pool(1);
  copy_view(source, View::dense({Type::U8, shape}, place.data()), pool);
  data.pictures->keep(key, place);
}

io::Array read_pictures(const std::vector<std::string>& paths, const fb::PortT& port,
                        const Calibration& data) {
  io::Array array({Type::U8, port.shape});
  const int64_t batch = picture_axis(port) ? port.shape[0] : 1, size = array.data.size() / batch;
  for (int64_t n = 0; n < batch; ++n) {
    const std::string& path = paths[n % paths.size()];
    in_context(
        [&] { return path; },
        [&] {
          read_picture(path, port, data, {array.data.data() + n * size, static_cast<size_t>(size)});
        });
  }
  return io::converted(std::move(array), port.type);
}

// Whole numbers past 1 are pixels already. Anything else is taken as the ONNX model's own input.
void undo_normalization(std::span<float> values, size_t channels,
                        const import::ImageOptions& options) {
  const auto is_pixel = [](float x) { return x >= 0 && x <= 255 && x == std::nearbyint(x); };
  if (std::ranges::all_of(values, is_pixel) && std::ranges::max(values) > 1) return;
  const auto of_channel = [&](const std::vector<float>& numbers, size_t i, float fallback) {
    return numbers.empty() ? fallback : numbers[i % channels % numbers.size()];
  };
  for (size_t i = 0; i < values.size(); ++i) {
    values[i] = std::nearbyint(values[i] * of_channel(options.deviation, i, 1) +
                               of_channel(options.mean, i, 0));
    require(is_pixel(values[i]),
            "it holds neither pixels of 0..255 nor pixels normalised by this --mean and --std; "
            "save one of those, or leave both flags out");
  }
}

// For an input of uint8 NHWC pixels. The file may be NCHW, and may be normalised.
io::Array read_pixels(io::Array array, const fb::PortT& port, const import::ImageOptions& options) {
  const Shape shape = port.shape;
  const Shape planar{shape[0], shape[3], shape[1], shape[2]};
  const auto has_shape = [&](const Shape& wanted) {
    return array.type.shape == wanted || (wanted[0] == 1 && array.type.shape == wanted.part(1, 4));
  };
  require(has_shape(shape) || has_shape(planar), "it is ", array.type, ", but input '", port.name,
          "' is ", port_type(port), "; save the picture in that shape, or with its channels first");
  io::Array pixels({array.type.type, shape});
  View source = View::dense(pixels.type, array.data.data());
  if (!has_shape(shape)) source.strides = {shape.count(1, 4), shape[2], 1, shape.count(1, 3)};
  ThreadPool pool(1);
  copy_view(source, pixels.view(), pool);
  if (is_float(pixels.type.type)) {
    pixels = io::converted(std::move(pixels), Type::F32);
    undo_normalization({pixels.view().as<float>(), static_cast<size_t>(shape.count())}, shape[3],
                       options);
  }
  return io::converted(std::move(pixels), port.type);
}

io::Array read_array(const std::string& path, const fb::PortT& port,
                     const import::ImageOptions& options) {
  if (port.color == fb::Color::None) return io::read_input(path, port);
  io::Array array = io::read_npy(path);
  return in_context([&] { return path; },
                    [&] { return read_pixels(std::move(array), port, options); });
}

}  // namespace

std::optional<int> picture_axis(const fb::PortT& port) {
  if (port.color != fb::Color::None) return 3;
  // A model may take bytes, and scale them itself.
  return import::picture_channel_axis({port.type == Type::U8 ? Type::F32 : port.type, port.shape});
}

std::vector<io::Array> read_inputs(const Calibration& data, const std::vector<std::string>& files,
                                   const std::vector<std::unique_ptr<fb::PortT>>& ports) {
  std::vector<io::Array> inputs;
  for (const auto& port : ports) {
    std::vector<std::string> own;
    for (size_t i = inputs.size(); i < files.size(); i += ports.size()) own.push_back(files[i]);
    inputs.push_back(is_npy(own[0]) ? read_array(own[0], *port, data.image)
                                    : read_pictures(own, *port, data));
  }
  return inputs;
}

std::vector<std::unique_ptr<fb::PortT>> input_ports(const ir::Graph& graph) {
  std::vector<std::unique_ptr<fb::PortT>> ports;
  for (const ir::Port& input : graph.inputs()) {
    ports.push_back(
        std::make_unique<fb::PortT>(fb::PortT{.name = input.name,
                                              .type = graph[input.value].type,
                                              .shape = graph[input.value].shape.vector(),
                                              .color = input.color}));
  }
  return ports;
}

}  // namespace knap::quantize
