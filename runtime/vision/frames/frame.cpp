#include "runtime/vision/frames/frame.h"

#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cstring>

#include "runtime/core/error.h"

namespace knap::vision {
namespace {

constexpr int32_t kLongestSide = 1 << 27;

// From linux/dma-buf.h, which older toolchains lack.
constexpr auto kSyncBuffer = _IOW('b', 0, uint64_t);
constexpr uint64_t kStartReading = 1, kEndReading = 5;

// Other files need none.
bool sync_buffer(int descriptor, uint64_t flags) {
  while (ioctl(descriptor, kSyncBuffer, &flags) != 0) {
    if (errno != EINTR && errno != EAGAIN) return errno == ENOTTY || errno == ENOSYS;
  }
  return true;
}

}  // namespace

const FrameFormat* frame_format(uint32_t format) {
  static constexpr FrameFormat kFormats[] = {
      {"nv12", true, {{{0, 0, 1}, {1, 0, 2, 1, 1}, {1, 1, 2, 1, 1}}}},
      {"nv21", true, {{{0, 0, 1}, {1, 1, 2, 1, 1}, {1, 0, 2, 1, 1}}}},
      {"nv16", true, {{{0, 0, 1}, {1, 0, 2, 1}, {1, 1, 2, 1}}}},
      {"yuyv", true, {{{0, 0, 2}, {0, 1, 4, 1}, {0, 3, 4, 1}}}},
      {"rgb", false, {{{0, 0, 3}, {0, 1, 3}, {0, 2, 3}}}},
      {"bgr", false, {{{0, 2, 3}, {0, 1, 3}, {0, 0, 3}}}},
      {"rgba", false, {{{0, 0, 4}, {0, 1, 4}, {0, 2, 4}}}},
      {"gray", false, {{{0, 0, 1}, {0, 0, 1}, {0, 0, 1}}}},
  };
  return format >= 1 && format <= std::size(kFormats) ? &kFormats[format - 1] : nullptr;
}

std::span<const uint8_t> MappedBuffer::open(int descriptor) {
  const auto refuse = [&](const char* cause) {
    fail(KNAP_ERROR_ARGUMENT, "the frame's descriptor ", descriptor, " cannot be read (", cause,
         "); give that of a DMA buffer, or the pixels in memory");
  };
  struct stat file {};
  if (fstat(descriptor, &file) != 0) refuse(std::strerror(errno));
  // Before Linux 5.3 a DMA buffer tells its size only so.
  const off_t size = file.st_size > 0 ? file.st_size : lseek(descriptor, 0, SEEK_END);
  if (size <= 0 || size > PTRDIFF_MAX) refuse("it has no size");
  void* start = mmap(nullptr, size, PROT_READ, MAP_SHARED, descriptor, 0);
  if (start == MAP_FAILED) refuse(std::strerror(errno));
  bytes_ = {static_cast<uint8_t*>(start), static_cast<size_t>(size)};
  if (!sync_buffer(descriptor, kStartReading)) refuse(std::strerror(errno));
  descriptor_ = descriptor;
  return bytes_;
}

MappedBuffer::~MappedBuffer() {
  if (descriptor_ >= 0) sync_buffer(descriptor_, kEndReading);
  if (!bytes_.empty()) munmap(bytes_.data(), bytes_.size());
}

Frame::Frame(const knap_frame& source) : source_(source) {
  check_numbers();
  const knap_plane &pixels = source.pixels, &chroma = source.chroma;
  std::span<const uint8_t> buffer = buffer_of(pixels, 0);
  planes_[0] =
      plane_in(buffer, pixels.offset, pixels.stride != 0 ? pixels.stride : row_bytes(0), 0);
  if (format().components[1].plane == 0) return;
  size_t offset = chroma.offset;
  if (chroma.data != nullptr || chroma.descriptor >= 0) {
    buffer = buffer_of(chroma, 1);
  } else if (offset == 0) {
    offset = pixels.offset + planes_[0].stride * source.height;
  }
  planes_[1] =
      plane_in(buffer, offset,
               chroma.stride != 0 ? chroma.stride : std::max(planes_[0].stride, row_bytes(1)), 1);
}

void Frame::check_numbers() {
  const int32_t width = source_.width, height = source_.height;
  if (frame_format(source_.format) == nullptr)
    fail(KNAP_ERROR_ARGUMENT, source_.format, " is not a knap_frame_format");
  if (source_.matrix > KNAP_BT709)
    fail(KNAP_ERROR_ARGUMENT, source_.matrix, " is not a knap_matrix");
  if (std::min(width, height) < 1 || std::max(width, height) > kLongestSide)
    fail(KNAP_ERROR_ARGUMENT, "a frame cannot be ", width, "x", height, "; each side is from 1 to ",
         kLongestSide);
  knap_rect& crop = source_.crop;
  if (crop.x == 0 && crop.y == 0 && crop.width == 0 && crop.height == 0)
    crop = {0, 0, width, height};
  if (std::min(crop.x, crop.y) < 0 || std::min(crop.width, crop.height) < 1 ||
      crop.width > width - crop.x || crop.height > height - crop.y) {
    fail(KNAP_ERROR_ARGUMENT, "the crop of ", crop.width, "x", crop.height, " at (", crop.x, ", ",
         crop.y, ") is empty, or not inside the frame of ", width, "x", height, "; clip it first");
  }
}

std::span<const uint8_t> Frame::buffer_of(const knap_plane& plane, int index) {
  if (plane.data != nullptr)
    return {static_cast<const uint8_t*>(plane.data), std::min<size_t>(plane.bytes, PTRDIFF_MAX)};
  if (plane.descriptor < 0)
    fail(KNAP_ERROR_ARGUMENT, "the frame has neither data nor a descriptor");
  return mapped_[index].open(plane.descriptor);
}

size_t Frame::row_bytes(int index) const {
  const Component& last =
      format().components[index == 0 && format().components[2].plane == 1 ? 0 : 2];
  return static_cast<size_t>(((source_.width - 1) >> last.x_shift) + 1) * last.step;
}

Frame::Plane Frame::plane_in(std::span<const uint8_t> buffer, size_t offset, size_t stride,
                             int index) const {
  const size_t row = row_bytes(index),
               later_rows = (source_.height - 1) >> format().components[index].y_shift;
  const auto what = [&] {
    return join_text(index == 0 ? "" : "the chroma of ", "a frame of ", source_.width, "x",
                     source_.height, " in ", format().name);
  };
  if (stride < row)
    fail(KNAP_ERROR_ARGUMENT, "a stride of ", stride, " is too short for ", what(),
         ", whose rows have ", row, " bytes; give it in bytes");
  // In this order, nothing overflows.
  if (offset > buffer.size() || row > buffer.size() - offset || stride > buffer.size() ||
      later_rows > (buffer.size() - offset - row) / stride) {
    fail(KNAP_ERROR_ARGUMENT, what(), ", with a stride of ", stride, " from byte ", offset,
         " on, does not fit its buffer of ", buffer.size(),
         " bytes; check the size, format and stride");
  }
  return {buffer.data() + offset, stride, row};
}

}  // namespace knap::vision
