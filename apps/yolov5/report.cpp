#include "apps/yolov5/report.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <nlohmann/json.hpp>

#include "apps/yolov5/labels.hpp"
#include "support/printable.h"

namespace yolov5 {
namespace {

using Json = nlohmann::ordered_json;

// Paths and labels need not be UTF-8. In ASCII, none of them can steer a terminal.
std::string line_of(const Json& json) {
  return json.dump(-1, ' ', true, Json::error_handler_t::replace) + '\n';
}

double rounded(double value, int decimals) {
  const double scale = std::pow(10, decimals);
  return std::round(value * scale) / scale;
}

// COCO's: column by column, starting with the background.
std::vector<int64_t> run_lengths(const cv::Mat& mask, cv::Rect area, cv::Size picture) {
  std::vector<int64_t> counts{0};
  const auto add = [&](bool on, int64_t count) {
    if (count == 0) return;
    if (on != (counts.size() % 2 == 0)) counts.push_back(0);
    counts.back() += count;
  };
  add(false, int64_t{area.x} * picture.height);
  for (int x = 0; x < area.width; ++x) {
    add(false, area.y);
    for (int y = 0; y < area.height; ++y) add(mask.at<uint8_t>(y, x) != 0, 1);
    add(false, picture.height - area.br().y);
  }
  add(false, int64_t{picture.width - area.br().x} * picture.height);
  return counts;
}

Json to_json(const Detection& detection, const Report& report) {
  const Box& box = detection.box;
  Json json = {
      {"class", detection.class_id},
      {"label", name_of(report.names, detection.class_id)},
      {"score", rounded(detection.score, 5)},
      {"box",
       {rounded(box.left, 2), rounded(box.top, 2), rounded(box.right, 2), rounded(box.bottom, 2)}}};
  for (const auto& [x, y, score] : detection.keypoints)
    json["keypoints"].push_back({rounded(x, 2), rounded(y, 2), rounded(score, 5)});
  if (detection.rotated) {
    const auto [x, y, width, height, angle] = *detection.rotated;
    json["rotated"] = {rounded(x, 2), rounded(y, 2), rounded(width, 2), rounded(height, 2),
                       rounded(angle, 5)};
  }
  if (detection.mask_area)
    json["mask"] = {{"size", {report.size.height, report.size.width}},
                    {"counts", run_lengths(detection.mask, *detection.mask_area, report.size)}};
  return json;
}

}  // namespace

std::string to_listing(const Report& report) {
  const size_t count = report.detections.size();
  const std::string frame = report.moment ? fmt::format(", frame {}", report.moment->frame) : "";
  std::string text =
      fmt::format("{}{} ({}x{}): {} object{}\n", knap::printable(report.image), frame,
                  report.size.width, report.size.height, count, count == 1 ? "" : "s");
  size_t name_width = 0;
  for (const Detection& detection : report.detections) {
    name_width =
        std::max(name_width, knap::printable(name_of(report.names, detection.class_id)).size());
  }
  for (const Detection& each : report.detections) {
    text += fmt::format("  {:<{}}  {:.2f}  ({:.0f}, {:.0f}) to ({:.0f}, {:.0f})\n",
                        knap::printable(name_of(report.names, each.class_id)), name_width,
                        each.score, each.box.left, each.box.top, each.box.right, each.box.bottom);
  }
  return text;
}

std::string to_json_line(const Report& report) {
  Json detections = Json::array();
  for (const Detection& detection : report.detections)
    detections.push_back(to_json(detection, report));
  Json line = {{"image", report.image}};
  if (report.moment) {
    line["frame"] = report.moment->frame;
    line["time"] = rounded(report.moment->seconds, 3);
  }
  line["width"] = report.size.width;
  line["height"] = report.size.height;
  line["detections"] = std::move(detections);
  return line_of(line);
}

std::string to_listing(const Score& score, std::span<const std::string> names) {
  std::string text = "objects  AP@0.5  AP@0.5:0.95  class\n";
  for (const auto& [id, objects, precision] : score.classes) {
    text += fmt::format("{:>7}  {:6.3f}  {:11.3f}  {}\n", objects, precision.at_50,
                        precision.at_50_to_95, knap::printable(name_of(names, id)));
  }
  return text + fmt::format("\n{} picture(s), {} object(s): mAP@0.5 {:.4f}, mAP@0.5:0.95 {:.4f}\n",
                            score.pictures, score.objects, score.mean.at_50,
                            score.mean.at_50_to_95);
}

std::string to_json_line(const Score& score, std::span<const std::string> names) {
  Json classes = Json::array();
  for (const auto& [id, objects, precision] : score.classes) {
    classes.push_back({{"class", id},
                       {"label", name_of(names, id)},
                       {"objects", objects},
                       {"ap50", rounded(precision.at_50, 6)},
                       {"ap50_95", rounded(precision.at_50_to_95, 6)}});
  }
  return line_of({{"images", score.pictures},
                  {"objects", score.objects},
                  {"map50", rounded(score.mean.at_50, 6)},
                  {"map50_95", rounded(score.mean.at_50_to_95, 6)},
                  {"classes", classes}});
}

}  // namespace yolov5
