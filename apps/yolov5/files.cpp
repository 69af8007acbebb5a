#include "apps/yolov5/files.hpp"

#include <fmt/core.h>

#include <cerrno>
#include <cstdio>
#include <cstring>
#include <memory>
#include <opencv2/imgcodecs.hpp>
#include <stdexcept>
#include <vector>

#include "apps/yolov5/memory.hpp"
#include "apps/yolov5/paths.hpp"
#include "apps/yolov5/pending_file.hpp"

namespace yolov5 {
namespace {

constexpr size_t kMaxFileBytes = size_t{256} << 20;  // keeps a video or a device out of memory

struct FileCloser {
  void operator()(std::FILE* file) const { std::fclose(file); }
};
using File = std::unique_ptr<std::FILE, FileCloser>;

// OpenCV fills in the missing part of such a file without a word, and objects turn up in the fill.
bool is_truncated_jpeg(std::string_view bytes) {
  constexpr std::string_view kStartOfImage = "\xFF\xD8", kEndOfImage = "\xFF\xD9";
  constexpr uchar kMarker = 0xFF, kStartOfScan = 0xDA;
  if (!bytes.starts_with(kStartOfImage)) return false;
  const auto byte = [&](size_t at) { return static_cast<uchar>(bytes[at]); };
  // Skip the header's segments, as a thumbnail among them has an end marker of its own.
  size_t at = kStartOfImage.size();
  while (at + 4 <= bytes.size() && byte(at) == kMarker && byte(at + 1) != kStartOfScan) {
    at += byte(at + 1) == kMarker ? 1 : 2 + (byte(at + 2) << 8 | byte(at + 3));
  }
  return bytes.find(kEndOfImage, at) == std::string_view::npos;
}

// OpenCV reports a failure in either of two ways. Of a codec's failed allocation only errno tells.
bool codec_succeeds(const auto& codec) {
  errno = 0;
  try {
    if (codec()) return true;
  } catch (const cv::Exception&) {
    if (caught_lack_of_memory() || caught_picture_too_large()) throw;
  }
  if (errno == ENOMEM) throw std::bad_alloc();
  return false;
}

// Empty on failure.
cv::Mat decode_image(const std::string& bytes) {
  cv::Mat bgr;
  codec_succeeds([&] {
    // The WebP decoder refuses signed bytes.
    const auto* data = reinterpret_cast<const uchar*>(bytes.data());
    bgr = cv::imdecode({data, static_cast<int>(bytes.size())}, cv::IMREAD_COLOR);
    return !bgr.empty();
  });
  return bgr;
}

std::vector<uchar> encode_image(const std::string& extension, const cv::Mat& bgr) {
  std::vector<uchar> bytes;
  if (!codec_succeeds([&] { return cv::imencode(extension, bgr, bytes); })) bytes.clear();
  return bytes;
}

}  // namespace

std::string read_file(const std::string& path, std::string_view wanted) {
  const auto failure = [&](const char* cause) {
    return std::runtime_error(fmt::format("{}: {}; give the path of {}", path, cause, wanted));
  };
  const File file(std::fopen(path.c_str(), "rb"));
  if (!file) throw failure(std::strerror(errno));
  std::string bytes;
  char chunk[1 << 16];
  while (const size_t count = std::fread(chunk, 1, sizeof chunk, file.get())) {
    if (bytes.size() + count > kMaxFileBytes) throw failure("the file is too large");
    bytes.append(chunk, count);
  }
  if (std::ferror(file.get())) throw failure(std::strerror(errno));
  if (bytes.empty()) throw failure("the file is empty");
  return bytes;
}

bool is_picture_file(const std::string& path) {
  // A Motion JPEG stream starts as a picture does.
  const std::string extension = extension_of(path);
  if (extension == ".mjpg" || extension == ".mjpeg") return false;
  return has_picture_extension(path) || cv::haveImageReader(path);
}

cv::Mat read_image(const std::string& path) {
  const std::string bytes =
      within_memory(path, [&] { return read_file(path, "a picture, such as a JPEG or PNG file"); });
  if (is_truncated_jpeg(bytes)) {
    throw std::runtime_error(fmt::format("{}: the JPEG file is cut short; copy it again", path));
  }
  cv::Mat bgr = within_memory(path, [&] { return decode_image(bytes); });
  if (bgr.empty()) {
    throw std::runtime_error(
        fmt::format("{}: not a picture, or a damaged one; give a JPEG or PNG file", path));
  }
  return bgr;
}

void write_image(const std::string& path, const cv::Mat& bgr) {
  const std::vector<uchar> bytes =
      within_memory(path, [&] { return encode_image(extension_of(path), bgr); });
  if (bytes.empty()) {
    throw std::runtime_error(fmt::format(
        "{}: the extension names no format that can hold this picture; use .jpg or .png", path));
  }
  PendingFile pending(path, PendingFile::IfKilled::kVanishes);
  File file(std::fopen(pending.path().c_str(), "wb"));
  if (!file || std::fwrite(bytes.data(), 1, bytes.size(), file.get()) != bytes.size() ||
      std::fclose(file.release()) != 0) {
    throw pending.failure(std::strerror(errno));
  }
  pending.commit();
}

}  // namespace yolov5
