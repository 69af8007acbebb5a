#include "examples/yolov5/report.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <nlohmann/json.hpp>

namespace yolov5 {
namespace {

double rounded(double value, int decimals) {
  const double scale = std::pow(10, decimals);
  return std::round(value * scale) / scale;
}

}  // namespace

std::string to_listing(const Report& report) {
  const size_t count = report.detections.size();
  std::string text = fmt::format("{} ({}x{}): {} object{}\n", report.image, report.size.width,
                                 report.size.height, count, count == 1 ? "" : "s");
  size_t name_width = 0;
  for (const Detection& detection : report.detections) {
    name_width = std::max(name_width, report.names[detection.class_id].size());
  }
  for (const auto& [box, score, class_id] : report.detections) {
    text += fmt::format("  {:<{}}  {:.2f}  ({:.0f}, {:.0f}) to ({:.0f}, {:.0f})\n",
                        report.names[class_id], name_width, score, box.left, box.top, box.right,
                        box.bottom);
  }
  return text;
}

std::string to_json_line(const Report& report) {
  using Json = nlohmann::ordered_json;
  Json detections = Json::array();
  for (const auto& [box, score, class_id] : report.detections) {
    const Json corners = {rounded(box.left, 2), rounded(box.top, 2), rounded(box.right, 2),
                          rounded(box.bottom, 2)};
    detections.push_back({{"class", class_id},
                          {"label", report.names[class_id]},
                          {"score", rounded(score, 5)},
                          {"box", corners}});
  }
  const Json line = {{"image", report.image},
                     {"width", report.size.width},
                     {"height", report.size.height},
                     {"detections", detections}};
  // Paths and labels need not be UTF-8.
  return line.dump(-1, ' ', false, Json::error_handler_t::replace) + '\n';
}

}  // namespace yolov5
