#include "apps/yolov5/draw.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <opencv2/imgproc.hpp>

#include "apps/yolov5/labels.hpp"

namespace yolov5 {
namespace {

constexpr int kFont = cv::FONT_HERSHEY_SIMPLEX;

// Light enough for black text.
cv::Scalar class_color(int class_id) {
  // OpenCV has 180 hues. A step near their golden section keeps neighbouring classes apart.
  const cv::Mat hsv(1, 1, CV_8UC3, cv::Scalar((20 + class_id * 67) % 180, 150, 255));
  cv::Mat bgr;
  cv::cvtColor(hsv, bgr, cv::COLOR_HSV2BGR);
  return bgr.at<cv::Vec3b>(0);
}

// Above the box's corner, moved into the picture where it would stick out.
void draw_label(cv::Mat& bgr, const std::string& text, cv::Point corner, const cv::Scalar& color,
                int line_width) {
  const double font_scale = 0.2 + 0.17 * line_width;
  const int stroke = std::max(1, line_width / 2);
  int descent = 0;
  const cv::Size text_size = cv::getTextSize(text, kFont, font_scale, stroke, &descent);
  const cv::Size size = text_size + cv::Size(2 * line_width, descent + 2 * line_width);
  const cv::Point origin(std::max(0, std::min(corner.x - line_width / 2, bgr.cols - size.width)),
                         std::max(0, corner.y - size.height));
  cv::rectangle(bgr, cv::Rect(origin, size), color, cv::FILLED);
  cv::putText(bgr, text, origin + cv::Point(line_width, line_width + text_size.height), kFont,
              font_scale, cv::Scalar::all(0), stroke, cv::LINE_AA);
}

int line_width_for(const cv::Mat& bgr) { return std::max(1, (bgr.cols + bgr.rows) / 600); }

// The font has only ASCII.
std::string drawable_name(std::span<const std::string> names, int class_id) {
  const std::string name = name_of(names, class_id);
  const bool ascii = std::ranges::all_of(name, [](char c) { return c >= ' ' && c <= '~'; });
  return ascii ? name : fmt::format("#{}", class_id);
}

void tint(cv::Mat area, const cv::Mat& mask, const cv::Scalar& color) {
  const cv::Mat tinted = 0.5 * area + 0.5 * color;
  tinted.copyTo(area, mask);
}

void draw_rotated(cv::Mat& bgr, const std::array<float, 5>& box, const cv::Scalar& color,
                  int line_width) {
  std::array<cv::Point2f, 4> corners;
  cv::RotatedRect({box[0], box[1]}, cv::Size2f(box[2], box[3]),
                  static_cast<float>(box[4] * 180 / CV_PI))
      .points(corners.data());
  for (size_t i = 0; i < corners.size(); ++i)
    cv::line(bgr, corners[i], corners[(i + 1) % corners.size()], color, line_width, cv::LINE_AA);
}

void draw_keypoints(cv::Mat& bgr, std::span<const knap_keypoint> points, const cv::Scalar& color,
                    int line_width) {
  constexpr float kSeen = 0.5f;
  constexpr size_t kCocoPoints = 17;
  constexpr std::array<size_t, 2> kLimbs[] = {
      {0, 1},  {0, 2},  {1, 3},  {2, 4},   {5, 6},   {5, 7},   {7, 9},   {6, 8},
      {8, 10}, {5, 11}, {6, 12}, {11, 12}, {11, 13}, {13, 15}, {12, 14}, {14, 16}};
  const auto place = [](const knap_keypoint& point) { return cv::Point2f(point.x, point.y); };
  for (const auto& [from, to] : kLimbs) {
    if (points.size() == kCocoPoints && std::min(points[from].score, points[to].score) >= kSeen)
      cv::line(bgr, place(points[from]), place(points[to]), color, line_width, cv::LINE_AA);
  }
  for (const knap_keypoint& point : points) {
    if (point.score >= kSeen)
      cv::circle(bgr, place(point), line_width + 2, color, cv::FILLED, cv::LINE_AA);
  }
}

}  // namespace

void draw_detections(cv::Mat& bgr, std::span<const Detection> detections,
                     std::span<const std::string> names) {
  const int line_width = line_width_for(bgr);
  for (auto each = detections.rbegin(); each != detections.rend(); ++each) {
    const cv::Scalar color = class_color(each->class_id);
    const cv::Point corner(cvRound(each->box.left), cvRound(each->box.top));
    const cv::Point opposite(cvRound(each->box.right), cvRound(each->box.bottom));
    if (const auto& area = each->mask_area; area && !area->empty())
      tint(bgr(*area), each->mask, color);
    if (const auto& rotated = each->rotated) {
      draw_rotated(bgr, *rotated, color, line_width);
    } else {
      cv::rectangle(bgr, cv::Rect(corner, opposite), color, line_width);
    }
    draw_keypoints(bgr, each->keypoints, color, line_width);
    draw_label(bgr, fmt::format("{} {:.2f}", drawable_name(names, each->class_id), each->score),
               corner, color, line_width);
  }
}

void draw_caption(cv::Mat& bgr, const std::string& text) {
  draw_label(bgr, text, {0, 0}, cv::Scalar::all(255), line_width_for(bgr) + 1);
}

}  // namespace yolov5
