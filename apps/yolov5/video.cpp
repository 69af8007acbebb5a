#include "apps/yolov5/video.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include <cerrno>
#include <cstring>
#include <future>
#include <opencv2/core.hpp>
#include <opencv2/imgproc.hpp>
#include <opencv2/videoio/registry.hpp>
#include <thread>

#include "apps/yolov5/files.hpp"
#include "apps/yolov5/interrupt.hpp"
#include "apps/yolov5/library_logs.hpp"
#include "apps/yolov5/memory.hpp"
#include "apps/yolov5/pace.hpp"
#include "support/file_error.h"
#include "support/paths.h"
#include "support/pictures.h"

namespace yolov5 {
namespace {

constexpr double kUsualFrameRate = 30, kMaxFrameRate = 600;
// A failed read may be one bad frame, or the end; only further reads tell.
constexpr int kCameraTries = 3, kReadsPastEnd = 256;
// Milliseconds for a pipeline or a network camera to answer.
constexpr int kPatience = 10'000;
// What the muxer holds back, and its index.
constexpr uint64_t kBytesToFinish = 2 << 20, kIndexBytesPerFrame = 64;

// The wheels' OpenCV has neither FFmpeg nor GStreamer.
void require_backend(cv::VideoCaptureAPIs backend, const std::string& path) {
  if (cv::videoio_registry::hasBackend(backend)) return;
  throw std::runtime_error(fmt::format(
      "{}: as a video it needs {}, which this build lacks; use pictures, or build Knapper from "
      "source with an OpenCV that has it",
      path, backend == cv::CAP_FFMPEG ? "FFmpeg" : "GStreamer"));
}

// Given a name, FFmpeg looks in it for protocols and patterns, and plays a .txt file as a video.
// Returns 0, or why the file could not be opened.
int open_by_content(cv::VideoCapture& capture, const std::string& path) {
  const int file = open(path.c_str(), O_RDONLY);
  if (file < 0) return errno;
  capture.open(fmt::format("/proc/self/fd/{}", file), cv::CAP_FFMPEG);
  close(file);
  return 0;
}

// Clockwise, in degrees. OpenCV 4.6 alone has the direction wrong.
int rotation_of(const cv::VideoCapture& capture) {
  constexpr int kDirection = CV_VERSION_MAJOR == 4 && CV_VERSION_MINOR == 6 ? -1 : 1;
  return (kDirection * cvRound(capture.get(cv::CAP_PROP_ORIENTATION_META)) + 360) % 360;
}

void turn(cv::Mat& bgr, int degrees) {
  if (degrees == 90) cv::rotate(bgr, bgr, cv::ROTATE_90_CLOCKWISE);
  if (degrees == 180) cv::rotate(bgr, bgr, cv::ROTATE_180);
  if (degrees == 270) cv::rotate(bgr, bgr, cv::ROTATE_90_COUNTERCLOCKWISE);
}

// 0 if there is none. MPEG-4 takes a fraction of the time that H.264 would take from the model.
int codec_for(const std::string& path) {
  const std::string extension = knap::io::extension_of(path);
  if (extension == ".avi") return cv::VideoWriter::fourcc('M', 'J', 'P', 'G');
  const bool known = extension == ".mp4" || extension == ".mov" || extension == ".mkv";
  return known ? cv::VideoWriter::fourcc('m', 'p', '4', 'v') : 0;
}

int codec_to_write(const std::string& path) {
  const int codec = codec_for(path);
  if (codec == 0) {
    throw std::runtime_error(
        path +
        ": the extension names no video format; use .mp4, .mov, .mkv or .avi, or print --json");
  }
  require_backend(cv::CAP_FFMPEG, path);
  check_replaceable(path);
  return codec;
}

bool has_room(const std::string& path, uint64_t bytes) {
  struct statvfs disk {};
  if (statvfs(path.c_str(), &disk) != 0 || disk.f_blocks == 0) return true;  // it doesn't say
  return (geteuid() == 0 ? disk.f_bfree : disk.f_bavail) * disk.f_frsize >= bytes;
}

// Whatever cut a file short, such as a quota or a size limit, also keeps one more byte out.
bool can_grow(int file) {
  const off_t size = lseek(file, 0, SEEK_END);
  return write(file, "", 1) == 1 && ftruncate(file, size) == 0;
}

size_t count_packets(const std::string& path) {
  cv::VideoCapture capture;
  open_by_content(capture, path);
  if (!capture.isOpened()) return 0;
  capture.set(cv::CAP_PROP_FORMAT, -1);  // no decoding
  size_t packets = 0;
  while (capture.grab()) ++packets;
  return packets;
}

}  // namespace

VideoReader::VideoReader(const Source& source)
    : path_(source.name()), kind_(source.kind), live_(kind_ != Source::Kind::kVideo) {
  if (kind_ == Source::Kind::kCamera) open_camera();
  if (kind_ == Source::Kind::kVideo) open_file();
  if (kind_ == Source::Kind::kPipeline) open_pipeline(source.path);
  if (kind_ == Source::Kind::kRtsp) open_address(source.path);
  size_ = {cvRound(capture_.get(cv::CAP_PROP_FRAME_WIDTH)),
           cvRound(capture_.get(cv::CAP_PROP_FRAME_HEIGHT))};
  knap::io::check_picture_size(size_);
  const double stated = capture_.get(cv::CAP_PROP_FPS);
  frame_rate_ = stated >= 0.01 && stated <= kMaxFrameRate ? stated : kUsualFrameRate;
}

void VideoReader::open_camera() {
  if (access(path_.c_str(), R_OK | W_OK) != 0) {
    throw failure(errno == ENOENT ? "there is no such camera; 'ls /dev/video*' lists them"
                                  : fmt::format("{}; join the device's group, usually 'video'",
                                                std::strerror(errno)));
  }
  errno = 0;
  if (!capture_.open(path_, cv::CAP_V4L2)) {
    if (errno == ENOMEM) throw std::bad_alloc();
    throw failure(
        "not a camera that OpenCV can read, or one in use; close other programs, or try another "
        "of /dev/video*");
  }
}

void VideoReader::open_pipeline(const std::string& pipeline) {
  require_backend(cv::CAP_GSTREAMER, path_);
  constexpr const char* kSink = " ! videoconvert ! video/x-raw,format=BGR ! appsink sync=false";
  const bool has_sink = pipeline.find("appsink") != std::string::npos;
  // OpenCV waits for ever for a pipeline that lacks an element, so that is left to a thread.
  std::packaged_task<cv::VideoCapture()> open([whole = pipeline + (has_sink ? "" : kSink)] {
    return cv::VideoCapture(whole, cv::CAP_GSTREAMER);
  });
  std::future<cv::VideoCapture> opened = open.get_future();
  std::thread(std::move(open)).detach();
  if (opened.wait_for(std::chrono::milliseconds(kPatience)) == std::future_status::ready)
    capture_ = opened.get();
  if (!capture_.isOpened())
    throw failure(
        "it did not start; try it with gst-launch-1.0 and '! fakesink', and install any plug-in "
        "that it lacks");
  // One that has a length ends by itself, and can wait.
  live_ = capture_.get(cv::CAP_PROP_FRAME_COUNT) <= 0 &&
          pipeline.find("num-buffers") == std::string::npos;
}

void VideoReader::open_address(const std::string& address) {
  require_backend(cv::CAP_FFMPEG, path_);
  if (!capture_.open(
          address, cv::CAP_FFMPEG,
          {cv::CAP_PROP_OPEN_TIMEOUT_MSEC, kPatience, cv::CAP_PROP_READ_TIMEOUT_MSEC, kPatience}))
    throw failure(
        "it gives no video; check the address, the user and the password, and that the camera can "
        "be reached");
}

void VideoReader::open_file() {
  errno = 0;
  if (const int error = open_by_content(capture_, path_))
    throw failure(fmt::format("{}; give a file that you can read", std::strerror(error)));
  memory_was_short_ = errno == ENOMEM || memory_is_short({});
  if (!capture_.isOpened()) {
    if (memory_was_short_) throw std::bad_alloc();
    require_backend(cv::CAP_FFMPEG, path_);
    throw failure(
        "not a picture or a video, or one that is damaged or cut short; give a whole file such as "
        "a JPEG, PNG or MP4");
  }
  capture_.set(cv::CAP_PROP_ORIENTATION_AUTO, 0);
  rotation_ = rotation_of(capture_);
}

std::optional<Moment> VideoReader::read(cv::Mat& bgr) {
  for (int tries = live_ ? kCameraTries : 1; tries > 0; --tries) {
    if (interruption != 0) return std::nullopt;
    const bool read = capture_.read(bgr);
    memory_was_short_ |= memory_is_short(size_);
    if (read) {
      if (bgr.type() != CV_8UC3)
        throw failure("its frames are not BGR; leave out its appsink, and one is added");
      turn(bgr, rotation_);
      last_time_ = time_of_frame();
      return Moment{frames_++, last_time_};
    }
  }
  if (interruption == 0) check_end();
  return std::nullopt;
}

double VideoReader::time_of_frame() {
  const double stamp = live_ ? steady_seconds() : capture_.get(cv::CAP_PROP_POS_MSEC) / 1000;
  if (frames_ == 0) {
    first_time_ = stamp;
    return 0;
  }
  // A frame without a stamp reads as 0.
  return stamp - first_time_ > last_time_ ? stamp - first_time_ : last_time_ + 1 / frame_rate_;
}

void VideoReader::check_end() {
  const auto stop = [&](const char* what, const char* advice) {
    return failure(fmt::format("{} after {} frame(s); {}", what, frames_, advice));
  };
  if (kind_ == Source::Kind::kPipeline && frames_ > 0 &&
      (live_ || frames_ + 1 >= capture_.get(cv::CAP_PROP_FRAME_COUNT)))
    return;
  if (kind_ == Source::Kind::kPipeline)
    throw stop("it stopped", "try it with gst-launch-1.0 and '! fakesink'");
  if (live_) throw stop("the camera stopped", "check its cable, and that nothing else uses it");
  // OpenCV often derives the count from the duration, so that only the time tells. Intact files
  // fall short too, if they are trimmed, their rate varies or their sound goes on.
  const double stated = capture_.get(cv::CAP_PROP_FRAME_COUNT);
  const bool falls_short = frames_ < stated || last_time_ * frame_rate_ + 2 < stated;
  bool damaged = falls_short && ffmpeg_reported_error();
  for (int read = 0; read < kReadsPastEnd && !damaged; ++read) damaged = capture_.grab();
  if (!damaged && frames_ > 0) return;
  if (memory_was_short_) throw std::bad_alloc();
  throw stop("the video is damaged or cut short: reading ended", "copy it again, or re-encode it");
}

std::runtime_error VideoReader::failure(const std::string& text) const {
  return std::runtime_error(path_ + ": " + text);
}

bool has_video_extension(const std::string& path) { return codec_for(path) != 0; }

// MPEG-4 holds a rate as a fraction of 16-bit numbers.
VideoWriter::VideoWriter(const std::string& path, double frame_rate)
    : path_(path),
      codec_(codec_to_write(path)),
      frame_rate_(frame_rate < 65 ? frame_rate : std::round(frame_rate * 100) / 100),
      file_(path, knap::io::TemporaryFile::IfKilled::kStays) {}

void VideoWriter::write(const cv::Mat& bgr) {
  if (!has_room(file_.name(), kBytesToFinish + kIndexBytesPerFrame * frames_))
    throw failure(fmt::format("the disk is full after {} frame(s)", frames_));
  if (frames_ == 0) {
    size_ = bgr.size();
    errno = 0;
    if (!writer_.open(file_.name(), cv::CAP_FFMPEG, codec_, frame_rate_, size_)) {
      if (errno == ENOMEM || memory_is_short(size_)) throw std::bad_alloc();
      throw failure(
          fmt::format("a video of {}x{} could not be started", size_.width, size_.height));
    }
  }
  cv::Mat fitted;
  if (bgr.size() != size_) cv::resize(bgr, fitted, size_);
  writer_.write(fitted.empty() ? bgr : fitted);
  ++frames_;
  memory_was_short_ |= memory_is_short(size_);
}

void VideoWriter::finish() {
  if (frames_ == 0) return;
  writer_.release();
  // OpenCV reports no failed write.
  if (!can_grow(file_.descriptor())) knap::io::fail_to_write(path_, errno);
  if (count_packets(file_.name()) != frames_) {
    if (memory_was_short_) throw std::bad_alloc();
    throw failure("the video could not be written whole");
  }
  file_.commit();
}

std::runtime_error VideoWriter::failure(const std::string& cause) const {
  return std::runtime_error(path_ + ": " + cause +
                            "; name a file that you can write, on a disk with room");
}

}  // namespace yolov5
