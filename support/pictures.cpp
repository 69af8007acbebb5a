#include "support/pictures.h"

#include <cerrno>
#include <climits>
#include <stdexcept>
#include <string>

namespace knap::io {
namespace {

constexpr int64_t kMaxPixels = int64_t{1} << 27;

[[noreturn]] void fail_for_size(const std::string& size) {
  throw std::length_error("the picture is " + size + "past the limit of " +
                          std::to_string(kMaxPixels) +
                          " pixels (134 megapixels) and 1048576 a side; scale it down");
}

}  // namespace

void check_picture_size(cv::Size size) {
  if (int64_t{size.width} * size.height > kMaxPixels)
    fail_for_size(std::to_string(size.width) + "x" + std::to_string(size.height) + ", which is ");
}

cv::UMatData* PixelLimit::allocate(int rank, const int* sizes, int type, void* data, size_t* steps,
                                   cv::AccessFlag access, cv::UMatUsageFlags usage) const {
  // A single row is a decoder's copy of the file.
  if (rank == 2 && sizes[0] > 1) check_picture_size({sizes[1], sizes[0]});
  return usual_->allocate(rank, sizes, type, data, steps, access, usage);
}

bool is_cut_jpeg(std::string_view bytes) {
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

cv::Mat decode_picture(std::string_view bytes, Decoder* decode) {
  cv::Mat picture;
  if (bytes.empty() || bytes.size() > INT_MAX) return picture;
  // A decoder that runs out of memory gives no picture and no reason, but malloc leaves one.
  errno = 0;
  try {
    decode(reinterpret_cast<const uchar*>(bytes.data()), static_cast<int>(bytes.size()), picture);
  } catch (const cv::Exception& error) {
    if (error.code == cv::Error::StsNoMem) throw std::bad_alloc();
    if (error.err.find("CV_IO_MAX_IMAGE") != std::string::npos) fail_for_size("");
  }
  if (picture.empty() && errno == ENOMEM) throw std::bad_alloc();
  return picture;
}

}  // namespace knap::io
