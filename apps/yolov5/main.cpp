#include <fmt/core.h>

#include <CLI/CLI.hpp>
#include <algorithm>
#include <cerrno>
#include <climits>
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
  std::string pipeline, address;
  unsigned jobs = 0;
  std::vector<float> anchors;
  knap_detector_options detector = KNAP_DETECTOR_OPTIONS_INIT;
  knap_options runtime = KNAP_OPTIONS_INIT;
};

void check_anchors(const std::vector<float>& numbers) {
  constexpr size_t kForEachHead = 6;
  const auto is_length = [](float number) { return std::isfinite(number) && number > 0; };
  if (numbers.size() % kForEachHead == 0 && std::ranges::all_of(numbers, is_length)) return;
  throw CLI::ValidationError("--anchors",
                             "give 6 positive numbers for each head, so usually 18: the width and "
                             "height of its three anchors, finest head first");
}

knap_task to_task(const std::string& name) {
  constexpr std::array kNames = {"auto", "detect", "segment", "pose", "obb"};
  const auto* found = std::ranges::find(kNames, name);
  if (found == kNames.end())
    throw CLI::ValidationError("--task",
                               fmt::format("'{}' is not detect, segment, pose or obb", name));
  return static_cast<knap_task>(found - kNames.begin());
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
  knap_detector_options& detector = arguments.detector;
  knap_options& runtime = arguments.runtime;
  app.add_option("MODEL", arguments.model, "A .knap file from 'knapper compile'")->required();
  CLI::Option* source = app.add_option(
      "SOURCE", arguments.source,
      "A picture, a folder of pictures, a video file, or a camera such as 0 or /dev/video0");
  CLI::Option* pipeline =
      app.add_option("--gstreamer", arguments.pipeline,
                     "In place of SOURCE: a GStreamer pipeline that gives video")
          ->type_name("PIPELINE")
          ->excludes(source);
  CLI::Option* address =
      app.add_option("--rtsp", arguments.address, "In place of SOURCE: a network camera")
          ->type_name("rtsp://...")
          ->excludes(source, pipeline);
  CLI::Option* output =
      app.add_option("-o,--output", arguments.output,
                     "Draw the boxes into this picture, folder or video (.mp4, .mov, .mkv, .avi)");
  CLI::Option* eval =
      app.add_option(
             "--eval", arguments.dataset,
             "Score a folder of YOLO-labelled pictures, by default with --conf 0.001 --iou 0.6")
          ->type_name("DIR")
          ->excludes(source, pipeline, address, output);
  app.add_option("--detections", arguments.detections,
                 "Write the scored boxes, one line of JSON for each picture")
      ->type_name("FILE")
      ->needs(eval);
  app.add_flag("--json", arguments.json, "Print one line of JSON for each picture or frame");
  app.add_option("--conf", detector.min_score, "The lowest score to report")
      ->check(check_fraction)
      ->capture_default_str();
  app.add_option("--iou", detector.max_overlap, "The most that two boxes of one class may overlap")
      ->check(check_fraction)
      ->capture_default_str();
  app.add_option("--max-boxes", detector.max_count, "The most boxes to report")
      ->check(CLI::Range(1, 100'000).description(""))
      ->capture_default_str();
  app.add_option("--labels", arguments.labels, "A text file with one class name a line");
  const auto set_anchors = [&arguments](const std::vector<float>& numbers) {
    check_anchors(numbers);
    arguments.anchors = numbers;
  };
  app.add_option_function<std::vector<float>>(
         "--anchors", set_anchors,
         "For raw YOLOv5 heads: three anchors for each, in pixels, finest head first")
      ->type_name("W,H,...")
      ->delimiter(',')
      ->allow_extra_args(false);
  app.add_option_function<std::string>(
         "--task", [&detector](const std::string& name) { detector.task = to_task(name); },
         "What the model is for, where its shapes and metadata leave that open")
      ->type_name("detect|segment|pose|obb");
  const auto set_device = [&runtime](const std::string& name) { runtime.device = to_device(name); };
  app.add_option_function<std::string>(
         "--device", set_device,
         "auto (default): the NPU where it works, else the CPU; npu: fail instead")
      ->type_name("auto|npu|cpu");
  app.add_flag_callback(
      "--skip-npu-check", [&runtime] { runtime.skip_npu_check = 1; },
      "Do not compare the NPU with the CPU at load");
  app.add_option("--jobs", arguments.jobs,
                 "Frames in flight; 0 is three on an NPU, or one on a CPU")
      ->check(CLI::Range(0, 64).description(""))
      ->capture_default_str()
      ->excludes(eval);
  app.add_option("--threads", runtime.threads, "Threads for each frame; 0 chooses by the cores")
      ->check(CLI::Range(0, 256).description(""))
      ->capture_default_str();
}

void settle_mode(const CLI::App& app, Arguments& arguments) {
  if (arguments.dataset.empty()) {
    if (app.count("--rtsp") > 0 && !arguments.address.starts_with("rtsp://") &&
        !arguments.address.starts_with("rtsps://"))
      throw CLI::ValidationError("--rtsp", "the address has to start with rtsp:// or rtsps://");
    if (app.count("SOURCE") == 0 && arguments.pipeline.empty() && arguments.address.empty())
      throw CLI::RequiredError("SOURCE or --eval DIR");
    return;
  }
  arguments.detector.every_class = 1;
  if (app.count("--conf") == 0) arguments.detector.min_score = kScoringMinScore;
  if (app.count("--iou") == 0) arguments.detector.max_overlap = kScoringMaxIou;
}

std::vector<Detector> make_detectors(const knapper::Model& model, const Arguments& arguments,
                                     unsigned lanes, size_t named_classes) {
  knap_detector_options options = arguments.detector;
  options.classes = named_classes;
  options.anchor_count = arguments.anchors.size();
  options.anchors = arguments.anchors.data();
  knap_options runtime = arguments.runtime;
  try {
    return make_lanes(lanes, runtime.threads, cv::getNumberOfCPUs(), [&](unsigned threads) {
      runtime.threads = threads;
      return Detector(model, options, runtime);
    });
  } catch (const std::runtime_error& error) {
    throw std::runtime_error(fmt::format("{}: {}", arguments.model, error.what()));
  }
}

Source source_of(const Arguments& arguments) {
  if (!arguments.pipeline.empty()) return {Source::Kind::kPipeline, arguments.pipeline};
  if (!arguments.address.empty()) return {Source::Kind::kRtsp, arguments.address};
  return identify_source(arguments.source);
}

void evaluate(Detector& detector, const Arguments& arguments, std::span<const std::string> names,
              knap::io::FileGuard files) {
  const auto dataset =
      read_dataset(arguments.dataset,
                   detector.class_count() > 0 ? static_cast<int>(detector.class_count()) : INT_MAX);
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
  if (arguments.dataset.empty()) source = source_of(arguments);
  const bool streams = source && source->kind != Source::Kind::kPicture;
  std::vector<std::string> names;
  if (!arguments.labels.empty()) names = read_labels(arguments.labels);
  std::vector<Detector> detectors =
      make_detectors(model, arguments, streams ? arguments.jobs : 1, names.size());
  while (const char* label = arguments.labels.empty() ? detectors[0].label(names.size()) : nullptr)
    names.emplace_back(label);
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
  CLI::App app("Finds objects in pictures and video with a YOLO model.", "knapper-yolov5");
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
