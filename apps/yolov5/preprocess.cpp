#include "apps/yolov5/preprocess.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <opencv2/imgproc.hpp>
#include <stdexcept>

#include "apps/yolov5/tensor_text.hpp"

namespace yolov5 {
namespace {

constexpr int kLetterboxGrey = 114;

cv::Mat to_planar_float(const cv::Mat& pixels) {
  std::vector<cv::Mat> planes;
  cv::split(pixels, planes);
  cv::Mat stacked;
  cv::vconcat(planes, stacked);
  stacked.convertTo(stacked, CV_32F, 1.0 / 255);
  return stacked;
}

}  // namespace

Box Placement::to_image(const Box& box) const {
  const auto map = [](float position, int start, int extent, int image_extent) {
    return std::clamp((position - start) / extent, 0.0f, 1.0f) * image_extent;
  };
  const auto map_x = [&](float x) { return map(x, area.x, area.width, image.width); };
  const auto map_y = [&](float y) { return map(y, area.y, area.height, image.height); };
  return {map_x(box.left), map_y(box.top), map_x(box.right), map_y(box.bottom)};
}

InputFormat input_format(const knap_tensor_info& input) {
  const int64_t* shape = input.shape;
  if (input.rank == 4 && shape[0] == 1 && input.bytes > 0) {
    if (input.color != KNAP_COLOR_NONE) {
      return {cv::Size(shape[2], shape[1]), input.color, input.resize, false};
    }
    if (input.type == KNAP_FLOAT32 && (shape[1] == 3 || shape[1] == 1)) {
      const knap_color color = shape[1] == 3 ? KNAP_COLOR_RGB : KNAP_COLOR_GRAY;
      return {cv::Size(shape[3], shape[2]), color, KNAP_RESIZE_LETTERBOX, true};
    }
  }
  throw std::runtime_error(fmt::format(
      "the input {} is not a single picture; compile a YOLO export of batch size 1 with "
      "--mean 0,0,0 --std 255,255,255 --resize letterbox",
      describe(input)));
}

Placement place(cv::Size image, const InputFormat& format) {
  const cv::Size input = format.size;
  if (format.resize == KNAP_RESIZE_STRETCH) return {image, {{0, 0}, input}};
  const double ratio = std::min(static_cast<double>(input.width) / image.width,
                                static_cast<double>(input.height) / image.height);
  const int width = std::max<int>(1, std::lround(image.width * ratio));
  const int height = std::max<int>(1, std::lround(image.height * ratio));
  return {image, {(input.width - width) / 2, (input.height - height) / 2, width, height}};
}

cv::Mat make_input(const cv::Mat& bgr, const InputFormat& format) {
  const cv::Rect area = place(bgr.size(), format).area;
  cv::Mat pixels(format.size, CV_8UC3, cv::Scalar::all(kLetterboxGrey));
  cv::resize(bgr, pixels(area), area.size(), 0, 0, cv::INTER_LINEAR);
  if (format.color == KNAP_COLOR_RGB) cv::cvtColor(pixels, pixels, cv::COLOR_BGR2RGB);
  if (format.color == KNAP_COLOR_GRAY) cv::cvtColor(pixels, pixels, cv::COLOR_BGR2GRAY);
  return format.planar_float ? to_planar_float(pixels) : pixels;
}

}  // namespace yolov5
