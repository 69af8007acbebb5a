#include <fmt/core.h>

#include <CLI/CLI.hpp>
#include <algorithm>
#include <cerrno>
#include <cmath>
#include <csignal>
#include <cstring>
#include <fstream>
#include <opencv2/core/utility.hpp>

#include "apps/yolov5/console.hpp"
#include "apps/yolov5/detector.hpp"
#include "apps/yolov5/files.hpp"
#include "apps/yolov5/labels.hpp"
#include "apps/yolov5/lanes.hpp"
#include "apps/yolov5/library_logs.hpp"
#include "apps/yolov5/memory.hpp"
#include "apps/yolov5/report.hpp"
#include "apps/yolov5/search.hpp"
#include "support/descriptor.h"
#include "support/pictures.h"

namespace yolov5 {
namespace {

constexpr int kExitFailed = 1;
constexpr int kExitUsage = 2;
// Average precision rewards even unlikely guesses, so scoring keeps far more boxes.
constexpr float kScoringMinScore = 0.001f;
constexpr float kScoringMaxIou = 0.6f;

struct Arguments {
  std::string model, source, output, labels, dataset, detections;
  bool json = false;
  bool anchors_given = false;
  unsigned jobs = 0;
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
  CLI::Option* source = app.add_option(
      "SOURCE", arguments.source,
      "A picture, a folder of pictures, a video file, or a camera such as 0 or /dev/video0");
  CLI::Option* output =
      app.add_option("-o,--output", arguments.output,
                     "Draw the boxes into this picture, folder or video (.mp4, .mov, .mkv, .avi)");
  CLI::Option* eval =
      app.add_option(
             "--eval", arguments.dataset,
             "Score a folder of YOLO-labelled pictures, by default with --conf 0.001 --iou 0.6")
          ->type_name("DIR")
          ->excludes(source, output);
  app.add_option("--detections", arguments.detections,
                 "Write the scored boxes, one line of JSON for each picture")
      ->type_name("FILE")
      ->needs(eval);
  app.add_flag("--json", arguments.json, "Print one line of JSON for each picture or frame");
  app.add_option("--conf", detector.decode.min_score, "The lowest score to report")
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
    arguments.detector.decode.anchors = to_anchors(numbers);
    arguments.anchors_given = true;
  };
  app.add_option_function<std::vector<float>>(
         "--anchors", set_anchors,
         "For raw YOLOv5 heads: nine anchors in pixels, finest head first")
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
  app.add_option("--jobs", arguments.jobs,
                 "Frames in flight; 0 is one for each NPU core, or one on a CPU")
      ->check(CLI::Range(0, 64).description(""))
      ->capture_default_str()
      ->excludes(eval);
  app.add_option("--threads", detector.threads, "Threads for each frame; 0 chooses by the cores")
      ->check(CLI::Range(0, 256).description(""))
      ->capture_default_str();
}

void settle_mode(const CLI::App& app, Arguments& arguments) {
  if (arguments.dataset.empty()) {
    if (app.count("SOURCE") == 0) throw CLI::RequiredError("SOURCE or --eval DIR");
    return;
  }
  arguments.detector.decode.classes = Classes::kEvery;
  if (app.count("--conf") == 0) arguments.detector.decode.min_score = kScoringMinScore;
  if (app.count("--iou") == 0) arguments.detector.max_iou = kScoringMaxIou;
}

// Empty if neither the user nor the model names the classes.
std::vector<std::string> given_names(const knapper::Model& model, const Arguments& arguments) {
  if (!arguments.labels.empty()) return read_labels(arguments.labels);
  const char* metadata = model.metadata("names");
  if (metadata == nullptr) return {};
  std::vector<std::string> names = parse_names(metadata);
  if (names.empty()) {
    print_message(fmt::format("warning: {}: its class names can't be read; give them with --labels",
                              arguments.model));
  }
  return names;
}

std::vector<std::string> fitting_names(std::vector<std::string> given, size_t classes,
                                       const Arguments& arguments) {
  if (given.empty()) return default_labels(classes);
  if (given.size() == classes) return given;
  if (!arguments.labels.empty()) {
    throw std::runtime_error(fmt::format(
        "{}: the number of names is {}, but the model needs {}; write one class name a line",
        arguments.labels, given.size(), classes));
  }
  throw std::runtime_error(fmt::format(
      "{}: it names {} class(es) but gives {} values for each box, as models for poses, masks and "
      "rotated boxes do; use a plain detector, or correct the names with --labels",
      arguments.model, given.size(), classes));
}

std::vector<Detector> make_detectors(const knapper::Model& model, const Arguments& arguments,
                                     unsigned lanes, size_t named_classes) {
  DetectorOptions options = arguments.detector;
  options.named_classes = static_cast<int>(named_classes);
  try {
    return make_lanes(lanes, options.threads, cv::getNumberOfCPUs(), [&](unsigned threads) {
      options.threads = threads;
      return Detector(model, options);
    });
  } catch (const std::runtime_error& error) {
    throw std::runtime_error(fmt::format("{}: {}", arguments.model, error.what()));
  }
}

void evaluate(Detector& detector, const Arguments& arguments, std::span<const std::string> names,
              knap::io::FileGuard files) {
  const auto dataset = read_dataset(arguments.dataset, detector.layout().classes);
  for (const LabelledPicture& picture : dataset) {
    files.protect(picture.path);
    files.protect(picture.label_path);
  }
  files.claim(arguments.detections, "--detections");
  std::ofstream saved;
  const auto check_saved = [&] {
    if (saved) return;
    throw std::runtime_error(fmt::format("{}: {}; give --detections a file that can be written",
                                         arguments.detections, std::strerror(errno)));
  };
  if (!arguments.detections.empty()) saved.open(arguments.detections);
  check_saved();
  Scorer scorer;
  for (const auto& [path, objects, label_path] : dataset) {
    const cv::Mat picture = read_image(path);
    const std::vector<Detection> found =
        within_memory(path, [&] { return detector.detect(picture); });
    scorer.add(picture.size(), objects, found);
    if (saved.is_open()) saved << to_json_line({path, picture.size(), found, names}) << std::flush;
    check_saved();
  }
  for (const std::string& warning : detector.warnings()) print_message("warning: " + warning);
  const Score score = scorer.score();
  print_result(arguments.json ? to_json_line(score, names) : to_listing(score, names));
}

void run(const Arguments& arguments) {
  knap::io::FileGuard files;
  files.protect(arguments.model);
  files.protect(arguments.labels);
  const auto model = knapper::Model::from_file(arguments.model);
  std::optional<Source> source;
  if (arguments.dataset.empty()) source = identify_source(arguments.source);
  const bool streams = source && source->kind != Source::Kind::kPicture;
  std::vector<std::string> names = given_names(model, arguments);
  std::vector<Detector> detectors =
      make_detectors(model, arguments, streams ? arguments.jobs : 1, names.size());
  const Layout& layout = detectors[0].layout();
  names = fitting_names(std::move(names), layout.classes, arguments);
  if (arguments.anchors_given && layout.form != BoxForm::kV5Raw) {
    print_message(fmt::format("warning: --anchors has no effect, as {} has no raw YOLOv5 heads",
                              arguments.model));
  }
  if (!source) return evaluate(detectors[0], arguments, names, files);
  run_search({*source, arguments.output, arguments.json, std::move(names), files}, detectors);
}

}  // namespace
}  // namespace yolov5

int main(int argc, char** argv) {
  knap::occupy_closed_streams();
  yolov5::quieten_libraries();
  std::signal(SIGXFSZ, SIG_IGN);  // a file past the size limit fails as on a full disk
  std::signal(SIGPIPE, SIG_IGN);  // so does a pipe whose reader has left
  const knap::io::PixelLimit limit;
  cv::setNumThreads(0);  // its pool would compete with the runtime's
  CLI::App app("Finds objects in pictures and video with YOLOv5, YOLOv8 or YOLO11.",
               "knapper-yolov5");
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
    yolov5::print_message(fmt::format("error: {}; see 'knapper-yolov5 --help'", error.what()));
    return yolov5::kExitUsage;
  } catch (const std::exception& error) {
    yolov5::print_message(yolov5::caught_lack_of_memory()
                              ? "error: out of memory; free some, or lower --jobs"
                              : fmt::format("error: {}", error.what()));
    return yolov5::kExitFailed;
  }
}
