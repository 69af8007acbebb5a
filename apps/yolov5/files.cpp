#include "apps/yolov5/files.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <cstdio>
#include <cstring>
#include <memory>
#include <opencv2/imgcodecs.hpp>
#include <stdexcept>
#include <vector>

#include "apps/yolov5/memory.hpp"
#include "support/paths.h"
#include "support/pictures.h"
#include "support/write_file.h"

namespace yolov5 {
namespace {

namespace fs = std::filesystem;
namespace io = knap::io;

constexpr size_t kMaxFileBytes = size_t{256} << 20;  // keeps a video or a device out of memory

struct FileCloser {
  void operator()(std::FILE* file) const { std::fclose(file); }
};
using File = std::unique_ptr<std::FILE, FileCloser>;

void decode_bgr(const uchar* bytes, int count, cv::Mat& bgr) {
  bgr = cv::imdecode({bytes, count}, cv::IMREAD_COLOR);
}

// Empty on failure. Of a codec's failed allocation only errno tells.
std::vector<uchar> encode_image(const std::string& extension, const cv::Mat& bgr) {
  errno = 0;
  try {
    if (std::vector<uchar> bytes; cv::imencode(extension, bgr, bytes)) return bytes;
  } catch (const cv::Exception&) {
    if (caught_lack_of_memory()) throw;
  }
  if (errno == ENOMEM) throw std::bad_alloc();
  return {};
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

bool has_picture_extension(const std::string& path) {
  constexpr std::array kExtensions = {".jpg", ".jpeg", ".png", ".bmp", ".webp", ".tif", ".tiff"};
  return std::ranges::count(kExtensions, io::extension_of(path)) > 0;
}

bool is_picture_file(const std::string& path) {
  // A Motion JPEG stream starts as a picture does.
  const std::string extension = io::extension_of(path);
  if (extension == ".mjpg" || extension == ".mjpeg") return false;
  return has_picture_extension(path) || cv::haveImageReader(path);
}

std::vector<std::string> list_pictures(const std::string& folder) {
  // Reading a pipe would wait for a writer.
  return io::list_files(folder, [](const fs::path& path) {
    return has_picture_extension(path) && !fs::is_other(path);
  });
}

cv::Mat read_image(const std::string& path) {
  const std::string bytes =
      within_memory(path, [&] { return read_file(path, "a picture, such as a JPEG or PNG file"); });
  if (io::is_cut_jpeg(bytes)) {
    throw std::runtime_error(fmt::format("{}: the JPEG file is cut short; copy it again", path));
  }
  cv::Mat bgr = within_memory(path, [&] { return io::decode_picture(bytes, decode_bgr); });
  if (bgr.empty()) {
    throw std::runtime_error(
        fmt::format("{}: not a picture, or a damaged one; give a JPEG or PNG file", path));
  }
  return bgr;
}

void check_replaceable(const std::string& path) {
  io::check_writable(path);
  if (std::error_code unknown; fs::is_other(path, unknown))
    throw std::runtime_error(path + ": it is not a regular file; name a file that you can write");
}

void write_image(const std::string& path, const cv::Mat& bgr) {
  const std::vector<uchar> bytes =
      within_memory(path, [&] { return encode_image(io::extension_of(path), bgr); });
  if (bytes.empty()) {
    throw std::runtime_error(fmt::format(
        "{}: the extension names no format that can hold this picture; use .jpg or .png", path));
  }
  check_replaceable(path);
  io::write_file(path, {std::as_bytes(std::span(bytes))}, io::Writing::kQuick);
}

}  // namespace yolov5
