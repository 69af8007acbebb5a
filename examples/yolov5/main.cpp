#include <fmt/core.h>

#include <CLI/CLI.hpp>
#include <algorithm>
#include <cerrno>
#include <cmath>
#include <cstdio>
#include <cstring>
#include <fstream>

#include "examples/yolov5/detector.hpp"
#include "examples/yolov5/draw.hpp"
#include "examples/yolov5/files.hpp"
#include "examples/yolov5/labels.hpp"
#include "examples/yolov5/report.hpp"

namespace yolov5 {
namespace {

constexpr int kExitFailed = 1;
constexpr int kExitUsage = 2;
// Average precision rewards even unlikely guesses, so scoring keeps far more boxes.
constexpr float kScoringMinScore = 0.001f;
constexpr float kScoringMaxIou = 0.6f;

struct Arguments {
  std::string model, image, output, labels, dataset, detections;
  bool json = false;
  bool anchors_given = false;
  DetectorOptions detector;
};

Anchors to_anchors(const std::vector<float>& numbers) {
  Anchors anchors;
  const auto is_length = [](float number) { return std::isfinite(number) && number > 0; };
  if (numbers.size() != anchors.size() || !std::ranges::all_of(numbers, is_length)) {
    throw CLI::ValidationError("--anchors",
                               "give 18 positive numbers: the width and height of three anchors "
                               "for each head, finest head first");
  }
  std::ranges::copy(numbers, anchors.begin());
  return anchors;
}

knap_device to_device(const std::string& name) {
  if (name == "auto") return KNAP_DEVICE_AUTO;
  if (name == "npu") return KNAP_DEVICE_NPU;
  if (name == "cpu") return KNAP_DEVICE_CPU;
  throw CLI::ValidationError("--device", fmt::format("'{}' is not auto, npu or cpu", name));
}

// CLI::Range lets "nan" through, and words its message for doubles.
std::string check_fraction(const std::string& text) {
  char* end = nullptr;
  const float value = std::strtof(text.c_str(), &end);
  const bool valid = !text.empty() && *end == '\0' && value >= 0 && value <= 1;
  return valid ? "" : fmt::format("'{}' is not a number from 0 to 1", text);
}

void declare_arguments(CLI::App& app, Arguments& arguments) {
  DetectorOptions& detector = arguments.detector;
  app.add_option("MODEL", arguments.model, "A .knap file from 'knapper compile'")->required();
  CLI::Option* image = app.add_option("IMAGE", arguments.image, "The picture to search");
  CLI::Option* output =
      app.add_option("-o,--output", arguments.output, "Write the picture with its boxes drawn");
  CLI::Option* eval =
      app.add_option(
             "--eval", arguments.dataset,
             "Score a folder of YOLO-labelled pictures, by default with --conf 0.001 --iou 0.6")
          ->type_name("DIR")
          ->excludes(image, output);
  app.add_option("--detections", arguments.detections,
                 "Write the scored boxes, one line of JSON for each picture")
      ->type_name("FILE")
      ->needs(eval);
  app.add_flag("--json", arguments.json, "Print one line of JSON in place of the listing");
  app.add_option("--conf", detector.min_score, "The lowest score to report")
      ->check(check_fraction)
      ->capture_default_str();
  app.add_option("--iou", detector.max_iou, "The most that two boxes of one class may overlap")
      ->check(check_fraction)
      ->capture_default_str();
  app.add_option("--max-boxes", detector.max_boxes, "The most boxes to report")
      ->check(CLI::Range(1, 100'000).description(""))
      ->capture_default_str();
  app.add_option("--labels", arguments.labels, "A text file with one class name a line");
  const auto set_anchors = [&arguments](const std::vector<float>& numbers) {
    arguments.detector.anchors = to_anchors(numbers);
    arguments.anchors_given = true;
  };
  app.add_option_function<std::vector<float>>(
         "--anchors", set_anchors, "For raw heads: nine anchors in pixels, finest head first")
      ->type_name("W,H,...")
      ->delimiter(',')
      ->allow_extra_args(false);
  const auto set_device = [&detector](const std::string& name) {
    detector.device = to_device(name);
  };
  app.add_option_function<std::string>(
         "--device", set_device,
         "auto (default): the NPU where it works, else the CPU; npu: fail instead")
      ->type_name("auto|npu|cpu");
  app.add_flag("--skip-npu-check", detector.skip_npu_check,
               "Do not compare the NPU with the CPU at load");
  app.add_option("--threads", detector.threads, "Threads to run on; 0 chooses by the cores")
      ->check(CLI::Range(0, 256).description(""))
      ->capture_default_str();
}

void settle_mode(const CLI::App& app, Arguments& arguments) {
  if (arguments.dataset.empty()) {
    if (app.count("IMAGE") == 0) throw CLI::RequiredError("IMAGE or --eval DIR");
    return;
  }
  arguments.detector.classes = Classes::kEvery;
  if (app.count("--conf") == 0) arguments.detector.min_score = kScoringMinScore;
  if (app.count("--iou") == 0) arguments.detector.max_iou = kScoringMaxIou;
}

Detector make_detector(const knapper::Model& model, const Arguments& arguments) {
  try {
    return Detector(model, arguments.detector);
  } catch (const std::runtime_error& error) {
    throw std::runtime_error(fmt::format("{}: {}", arguments.model, error.what()));
  }
}

void print_result(const std::string& text) {
  if (std::fputs(text.c_str(), stdout) == EOF || std::fflush(stdout) != 0) {
    throw std::runtime_error(fmt::format("cannot print the result: {}", std::strerror(errno)));
  }
}

void print_warnings(const Detector& detector) {
  for (const std::string& warning : detector.warnings())
    fmt::print(stderr, "warning: {}\n", warning);
}

void evaluate(Detector& detector, const Arguments& arguments, std::span<const std::string> names) {
  const auto dataset = read_dataset(arguments.dataset, detector.decoder().class_count());
  std::ofstream saved;
  const auto check_saved = [&] {
    if (saved) return;
    throw std::runtime_error(fmt::format("{}: {}; give --detections a file that can be written",
                                         arguments.detections, std::strerror(errno)));
  };
  if (!arguments.detections.empty()) saved.open(arguments.detections);
  check_saved();
  Scorer scorer;
  for (const auto& [path, objects] : dataset) {
    const cv::Mat picture = read_image(path);
    const std::vector<Detection> found = detector.detect(picture);
    scorer.add(picture.size(), objects, found);
    if (saved.is_open()) saved << to_json_line({path, picture.size(), found, names}) << std::flush;
    check_saved();
  }
  print_warnings(detector);
  const Score score = scorer.score();
  print_result(arguments.json ? to_json_line(score, names) : to_listing(score, names));
}

void run(const Arguments& arguments) {
  const auto model = knapper::Model::from_file(arguments.model);
  Detector detector = make_detector(model, arguments);
  if (arguments.anchors_given && !detector.decoder().uses_anchors()) {
    fmt::print(stderr, "warning: --anchors has no effect, as {} decodes its own boxes\n",
               arguments.model);
  }
  const size_t class_count = detector.decoder().class_count();
  const std::vector<std::string> names = arguments.labels.empty()
                                             ? default_labels(model.metadata("names"), class_count)
                                             : read_labels(arguments.labels, class_count);
  if (!arguments.dataset.empty()) return evaluate(detector, arguments, names);

  cv::Mat picture = read_image(arguments.image);
  const std::vector<Detection> detections = detector.detect(picture);
  print_warnings(detector);
  if (!arguments.output.empty()) {
    draw_detections(picture, detections, names);
    write_image(arguments.output, picture);
  }
  const Report report{arguments.image, picture.size(), detections, names};
  print_result(arguments.json ? to_json_line(report) : to_listing(report));
}

}  // namespace
}  // namespace yolov5

int main(int argc, char** argv) {
  CLI::App app("Finds objects in a picture with a YOLOv5 model.", "knapper-yolov5");
  yolov5::Arguments arguments;
  try {
    yolov5::declare_arguments(app, arguments);
    app.parse(argc, argv);
    yolov5::settle_mode(app, arguments);
    yolov5::run(arguments);
    return 0;
  } catch (const CLI::Success& request) {
    return app.exit(request);
  } catch (const CLI::ParseError& error) {
    fmt::print(stderr, "error: {}; see 'knapper-yolov5 --help'\n", error.what());
    return yolov5::kExitUsage;
  } catch (const std::exception& error) {
    fmt::print(stderr, "error: {}\n", error.what());
    return yolov5::kExitFailed;
  }
}
