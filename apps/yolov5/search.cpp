#include "apps/yolov5/search.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <filesystem>
#include <set>

#include "apps/yolov5/console.hpp"
#include "apps/yolov5/draw.hpp"
#include "apps/yolov5/files.hpp"
#include "apps/yolov5/interrupt.hpp"
#include "apps/yolov5/memory.hpp"
#include "apps/yolov5/pace.hpp"
#include "apps/yolov5/pipeline.hpp"
#include "apps/yolov5/report.hpp"
#include "apps/yolov5/video.hpp"

namespace yolov5 {
namespace {

namespace fs = std::filesystem;

struct Frame {
  std::string path;
  std::string output;            // for a picture
  std::optional<Moment> moment;  // for a video
  cv::Mat bgr;                   // empty if it could not be read
  std::vector<Detection> detections;
  std::vector<std::string> warnings;
};

void check_outputs(const Search& search, std::span<const std::string> sources,
                   std::span<const std::string> outputs) {
  knap::io::FileGuard files = search.files;
  for (const std::string& source : sources) files.protect(source);
  for (const std::string& output : outputs) files.claim(output, "-o");
}

void print_once(const std::vector<std::string>& warnings) {
  static std::set<std::string> printed;
  for (const std::string& warning : warnings) {
    if (printed.insert(warning).second) print_message("warning: " + warning);
  }
}

void infer(Frame& frame, Detector& detector) {
  if (frame.bgr.empty()) return;
  frame.detections = within_memory(frame.path, [&] { return detector.detect(frame.bgr); });
  frame.warnings = detector.warnings();
}

void print_frame(const Search& search, const Frame& frame) {
  const Report report{frame.path, frame.bgr.size(), frame.detections, search.names, frame.moment};
  print_result(search.json ? to_json_line(report) : to_listing(report));
}

void deliver_picture(const Search& search, Frame& frame) {
  if (!frame.output.empty()) {
    draw_detections(frame.bgr, frame.detections, search.names);
    write_image(frame.output, frame.bgr);
  }
  print_frame(search, frame);
}

// Runs the stages with the detectors as their inference, and keeps the user posted.
void stream(Stages<Frame> stages, std::span<Detector> detectors, FpsMeter& meter) {
  size_t dropped = 0;
  const auto status = [&](double fps) {
    return fmt::format("{} frame(s), {:.1f} FPS{}", meter.frames(), fps,
                       stages.live ? fmt::format(", {} dropped", dropped) : "");
  };
  stages.lanes = detectors.size();
  stages.infer = [&](Frame& frame, size_t lane) { infer(frame, detectors[lane]); };
  stages.deliver = [&, deliver = stages.deliver](Frame& frame) {
    print_once(frame.warnings);
    if (frame.bgr.empty()) return;
    if (frame.moment) dropped = frame.moment->frame - meter.frames();
    meter.count_frame(steady_seconds());
    deliver(frame);
    show_status(status(meter.recent()));
  };
  Pipeline<Frame>::run(stages);
  print_message(fmt::format("{}{}, {} in flight on the {}", interruption ? "stopped after " : "",
                            status(meter.overall()), detectors.size(),
                            detectors[0].on_npu() ? "NPU" : "CPU"));
}

void search_picture(const Search& search, Detector& detector) {
  Frame frame{search.source.path, search.output};
  check_outputs(search, {&frame.path, 1}, {&frame.output, 1});
  frame.bgr = read_image(frame.path);
  infer(frame, detector);
  print_once(frame.warnings);
  deliver_picture(search, frame);
}

std::vector<std::string> pictures_in(const std::string& folder) {
  std::string cause = folder + ": it holds no pictures";
  try {
    if (auto pictures = list_pictures(folder); !pictures.empty()) return pictures;
  } catch (const fs::filesystem_error& error) {
    cause = folder + ": " + error.code().message();
  }
  throw std::runtime_error(cause +
                           "; give a readable folder of JPEG, PNG, BMP, WebP or TIFF files");
}

// The output folder mirrors the input. Empty names without one.
std::vector<std::string> prepare_outputs(const Search& search, std::span<const std::string> paths) {
  if (search.output.empty()) return std::vector<std::string>(paths.size());
  const auto failure = [](const std::string& path, const std::string& cause) {
    return std::runtime_error(
        fmt::format("{}: {}; for a folder of pictures, -o names a folder", path, cause));
  };
  if (has_video_extension(search.output) || has_picture_extension(search.output))
    throw failure(search.output, "this is a file's name");
  std::vector<std::string> outputs;
  for (const fs::path path : paths)
    outputs.push_back(search.output / path.lexically_relative(search.source.path));
  check_outputs(search, paths, outputs);
  for (const fs::path output : outputs) {
    std::error_code error;
    fs::create_directories(output.parent_path(), error);
    if (error) throw failure(output.parent_path(), error.message());
  }
  return outputs;
}

void search_folder(const Search& search, std::span<Detector> detectors) {
  const std::vector<std::string> paths = pictures_in(search.source.path);
  const std::vector<std::string> outputs = prepare_outputs(search, paths);
  size_t next = 0, unreadable = 0;
  const auto capture = [&]() -> std::optional<Frame> {
    if (next == paths.size() || interruption != 0) return std::nullopt;
    Frame frame{paths[next], outputs[next]};
    ++next;
    try {
      frame.bgr = read_image(frame.path);
    } catch (const std::runtime_error& error) {
      frame.warnings = {error.what()};
      ++unreadable;
    }
    return frame;
  };
  FpsMeter meter(steady_seconds());
  stream({.capture = capture, .deliver = [&](Frame& frame) { deliver_picture(search, frame); }},
         detectors, meter);
  if (unreadable > 0) {
    throw std::runtime_error(
        fmt::format("{}: {} of its pictures could not be read; see the warnings above",
                    search.source.path, unreadable));
  }
}

// True if the source was live.
bool search_video(const Search& search, std::span<Detector> detectors) {
  check_outputs(search, {&search.source.path, search.source.is_file() ? 1u : 0u},
                {&search.output, 1});
  VideoReader reader(search.source);
  const bool live = reader.is_live();
  std::optional<VideoWriter> writer;
  if (!search.output.empty()) writer.emplace(search.output, reader.frame_rate());
  GapFiller filler(reader.frame_rate());
  FpsMeter meter(steady_seconds());

  const auto capture = [&]() -> std::optional<Frame> {
    Frame frame{search.source.name()};
    frame.moment = reader.read(frame.bgr);
    if (!frame.moment) return std::nullopt;
    return frame;
  };
  const auto deliver = [&](Frame& frame) {
    if (writer) {
      draw_detections(frame.bgr, frame.detections, search.names);
      draw_caption(frame.bgr, fmt::format("{:.1f} FPS", meter.recent()));
      const auto write = [&] { writer->write(frame.bgr); };
      live ? filler.write_frame(frame.moment->seconds, write, steady_seconds) : write();
    }
    print_frame(search, frame);
  };
  // Whatever goes wrong, the frames before it make a video that plays.
  std::exception_ptr failure;
  try {
    stream({.capture = capture, .deliver = deliver, .live = live}, detectors, meter);
  } catch (...) {
    failure = std::current_exception();
  }
  if (writer) writer->finish();
  if (failure) std::rethrow_exception(failure);
  return live;
}

}  // namespace

void run_search(const Search& search, std::span<Detector> detectors) {
  if (search.source.kind == Source::Kind::kPicture) return search_picture(search, detectors[0]);
  catch_interruptions();
  if (search.source.kind == Source::Kind::kFolder) {
    search_folder(search, detectors);
  } else if (within_memory(search.source.name(), [&] { return search_video(search, detectors); })) {
    return;  // a camera has no other end than an interruption
  }
  pass_on_interruption();
}

}  // namespace yolov5
