// A caller's frame, checked against its buffers and made readable.
#pragma once

#include <array>
#include <span>

#include "knapper/vision.h"

namespace knap::vision {

// Where a format keeps one of Y, U and V, or of R, G and B.
struct Component {
  int plane, offset, step;       // in bytes along a row
  int x_shift = 0, y_shift = 0;  // 1 where two pixels share it
};

struct FrameFormat {
  const char* name;
  bool is_yuv;
  std::array<Component, 3> components;
};

// Null for a number that is no format.
const FrameFormat* frame_format(uint32_t format);

// A DMA buffer, or any file that can be mapped, while the CPU reads it.
class MappedBuffer {
 public:
  MappedBuffer() = default;
  MappedBuffer(const MappedBuffer&) = delete;
  MappedBuffer& operator=(const MappedBuffer&) = delete;
  ~MappedBuffer();

  std::span<const uint8_t> open(int descriptor);

 private:
  int descriptor_ = -1;
  std::span<uint8_t> bytes_;
};

class Frame {
 public:
  struct Plane {
    const uint8_t* first = nullptr;
    size_t stride = 0, row_bytes = 0;
  };

  // Refuses a frame whose rows would leave its buffers.
  explicit Frame(const knap_frame& source);

  const knap_frame& source() const { return source_; }
  const FrameFormat& format() const { return *frame_format(source_.format); }
  const knap_rect& crop() const { return source_.crop; }
  const Plane& plane(int index) const { return planes_[index]; }

 private:
  void check_numbers();
  std::span<const uint8_t> buffer_of(const knap_plane& plane, int index);
  Plane plane_in(std::span<const uint8_t> buffer, size_t offset, size_t stride, int index) const;
  size_t row_bytes(int index) const;

  knap_frame source_;
  std::array<MappedBuffer, 2> mapped_;
  std::array<Plane, 2> planes_;
};

}  // namespace knap::vision
