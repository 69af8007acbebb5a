#include "quantize/samples.h"

#include <opencv2/imgcodecs.hpp>
#include <opencv2/imgproc.hpp>

#include "quantize/sample_list.h"
#include "runtime/core/mapped_file.h"
#include "runtime/io/npy.h"
#include "runtime/ops/strided.h"

namespace knap::quantize {
namespace {

constexpr int kLetterboxGrey = 114;

// OpenCV would fill in the missing part without a word. The last scan must be followed by the end
// marker; compressed data cannot contain either.
bool is_cut_jpeg(std::string_view bytes) {
  return bytes.starts_with("\xff\xd8") &&
         bytes.find("\xff\xd9", bytes.rfind("\xff\xda")) == std::string_view::npos &&
         bytes.find("ftyp") ==
             std::string_view::npos;  // a motion photo has a video after its picture
}

cv::Mat decode(const std::string& path, fb::Color color) {
  const MappedFile file(path);
  const std::string_view bytes(reinterpret_cast<const char*>(file.bytes().data()),
                               file.bytes().size());
  const char* const unreadable =
      "it is not a picture that can be read, or is truncated; replace it or take it out";
  require(!bytes.empty() && bytes.size() <= INT_MAX && !is_cut_jpeg(bytes), unreadable);
  cv::Mat picture;
  try {
    picture = cv::imdecode({bytes.data(), static_cast<int>(bytes.size())}, cv::IMREAD_COLOR);
  } catch (const cv::Exception&) {
    fail(KNAP_ERROR_MODEL, unreadable);
  }
  require(!picture.empty(), unreadable);
  if (color != fb::Color::Bgr)
    cv::cvtColor(picture, picture,
                 color == fb::Color::Gray ? cv::COLOR_BGR2GRAY : cv::COLOR_BGR2RGB);
  return picture;
}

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

io::Array read_picture(const std::string& path, const fb::PortT& port,
                       const import::ImageOptions& options) {
  const Shape shape = port.shape;
  const auto channel_axis =
      port.color != fb::Color::None ? 3 : import::picture_channel_axis(port_type(port));
  require(channel_axis.has_value(), "it is a picture, but input '", port.name, "' is ",
          port_type(port), "; calibrate with .npy files of that shape");
  const bool channels_last = channel_axis == 3;
  const int64_t channels = shape[*channel_axis];
  const int64_t width = shape[channels_last ? 2 : 3];
  const cv::Size size(static_cast<int>(width), static_cast<int>(shape[channels_last ? 1 : 2]));
  const cv::Mat picture =
      fit(decode(path, import::color_for(options, channels)), size, options.fit);

  io::Array array({Type::U8, shape});
  View source = View::dense(array.type, picture.data);
  source.strides = channels_last ? Shape{0, width * channels, channels, 1}
                                 : Shape{0, 1, width * channels, channels};
  ThreadPool pool(1);
  copy_view(source, array.view(), pool);
  return io::converted(std::move(array), port.type);
}

}  // namespace

io::Array read_sample(const std::string& path, const fb::PortT& port,
                      const import::ImageOptions& options) {
  if (is_npy(path)) return io::read_input(path, port);
  return in_context([&] { return path; }, [&] { return read_picture(path, port, options); });
}

}  // namespace knap::quantize
