// Frames against the definitions, in doubles, with each instruction set's kernels.
#include <gmock/gmock.h>
#include <sys/mman.h>
#include <unistd.h>

#include <cmath>
#include <random>

#include "runtime/core/error.h"
#include "runtime/vision/frames/scaler.h"

namespace knap::vision {
namespace {

// Its last byte is the last before a page that cannot be read.
class GuardedBytes {
 public:
  explicit GuardedBytes(size_t count)
      : count_(count),
        page_(sysconf(_SC_PAGESIZE)),
        mapped_((count / page_ + 2) * page_),
        start_(static_cast<uint8_t*>(
            mmap(nullptr, mapped_, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0))) {
    mprotect(start_ + mapped_ - page_, page_, PROT_NONE);
  }
  GuardedBytes(const GuardedBytes&) = delete;
  GuardedBytes& operator=(const GuardedBytes&) = delete;
  ~GuardedBytes() { munmap(start_, mapped_); }

  std::span<uint8_t> bytes() const { return {start_ + mapped_ - page_ - count_, count_}; }

 private:
  size_t count_, page_, mapped_;
  uint8_t* start_;
};

using Colour = std::array<double, 3>;

Colour colour_at(const knap_frame& frame, size_t x, size_t y) {
  const auto* bytes = static_cast<const uint8_t*>(frame.pixels.data);
  const uint8_t* row = bytes + y * frame.pixels.stride;
  const auto three = [](int a, int b, int c) { return Colour{1.0 * a, 1.0 * b, 1.0 * c}; };
  if (frame.format == KNAP_FRAME_GRAY) return three(row[x], row[x], row[x]);
  if (frame.format == KNAP_FRAME_RGB) return three(row[3 * x], row[3 * x + 1], row[3 * x + 2]);
  if (frame.format == KNAP_FRAME_BGR) return three(row[3 * x + 2], row[3 * x + 1], row[3 * x]);
  if (frame.format == KNAP_FRAME_RGBA) return three(row[4 * x], row[4 * x + 1], row[4 * x + 2]);
  Colour yuv;
  if (frame.format == KNAP_FRAME_YUYV) {
    yuv = three(row[2 * x], row[x / 2 * 4 + 1], row[x / 2 * 4 + 3]);
  } else {
    const uint8_t* pair =
        bytes +
        (frame.height + (frame.format == KNAP_FRAME_NV16 ? y : y / 2)) * frame.pixels.stride +
        x / 2 * 2;
    yuv = frame.format == KNAP_FRAME_NV21 ? three(row[x], pair[1], pair[0])
                                          : three(row[x], pair[0], pair[1]);
  }
  const double luma = frame.full_range != 0 ? yuv[0] : std::max(yuv[0] - 16, 0.0) * 255 / 219,
               gain = frame.full_range != 0 ? 1 : 255.0 / 224;
  const double u = (yuv[1] - 128) * gain, v = (yuv[2] - 128) * gain;
  Colour rgb = frame.matrix == KNAP_BT709
                   ? Colour{luma + 1.5748 * v, luma - 0.1873 * u - 0.4681 * v, luma + 1.8556 * u}
                   : Colour{luma + 1.402 * v, luma - 0.3441 * u - 0.7141 * v, luma + 1.772 * u};
  for (double& level : rgb) level = std::clamp(level, 0.0, 255.0);
  return rgb;
}

double level_at(const knap_frame& frame, const ImageForm& form, int x, int y, size_t channel) {
  const knap_rect area = fitted_area(frame.crop, form), &crop = frame.crop;
  if (x < area.x || y < area.y || x >= area.x + area.width || y >= area.y + area.height) return 114;
  const double across =
      std::clamp((x - area.x + 0.5) * crop.width / area.width - 0.5, 0.0, crop.width - 1.0);
  const double down =
      std::clamp((y - area.y + 0.5) * crop.height / area.height - 0.5, 0.0, crop.height - 1.0);
  double sum = 0;
  for (int corner = 0; corner < 4; ++corner) {
    const int column = static_cast<int>(across) + corner % 2,
              row = static_cast<int>(down) + corner / 2;
    const double weight = (1 - std::abs(across - column)) * (1 - std::abs(down - row));
    if (weight <= 0) continue;
    const Colour rgb = colour_at(frame, crop.x + column, crop.y + row);
    sum += weight * (form.color == KNAP_COLOR_GRAY
                         ? 0.299 * rgb[0] + 0.587 * rgb[1] + 0.114 * rgb[2]
                         : rgb[form.color == KNAP_COLOR_BGR ? 2 - channel : channel]);
  }
  return sum;
}

TEST(Frames, EveryFormatFollowsItsDefinitionAndStaysInItsBuffer) {
  std::minstd_rand random(1);
  const auto up_to = [&](int most) { return static_cast<int>(random() % (most + 1)); };
  for (uint32_t trial = 0; trial < 160; ++trial) {
    const auto format = static_cast<knap_frame_format>(1 + trial % 8);
    const ImageForm form{1 + up_to(40), 1 + up_to(8), static_cast<knap_color>(1 + up_to(2)),
                         static_cast<knap_resize>(up_to(1))};
    const int ratio = trial % 5 == 0 ? 1 + up_to(4) : 0;
    const int width = ratio > 0 ? ratio * form.width : 1 + up_to(trial % 3 == 0 ? 12 : 400),
              height = ratio > 0 ? ratio * form.height : 1 + up_to(20);
    const size_t
        even = width + width % 2,
        row = std::array<size_t, 8>{even,       even,       even,       2 * even,
                                    3U * width, 3U * width, 4U * width, 1U * width}[format - 1];
    const size_t stride = row + up_to(1) * up_to(9),
                 rows = height + (format == KNAP_FRAME_NV16  ? height
                                  : format < KNAP_FRAME_NV16 ? (height + 1) / 2
                                                             : 0);
    const GuardedBytes source(stride * (rows - 1) + row), result(form.bytes());
    std::ranges::generate(source.bytes(), [&] { return random() >> 8; });
    knap_frame frame =
        knap_frame_in_memory(format, width, height, source.bytes().data(), source.bytes().size());
    frame.pixels.stride = stride;
    frame.matrix = up_to(1);
    frame.full_range = up_to(1);
    frame.crop = {0, 0, width, height};
    if (trial % 7 > 3)
      frame.crop = {up_to(width / 2), up_to((height - 1) / 2), (width + 1) / 2, (height + 1) / 2};
    for (const kernels::Kernels* kernels : kernels::supported()) {
      Scaler(form, *kernels).run(Frame(frame), result.bytes().data());
      double worst = 0;
      for (size_t at = 0; at < form.bytes(); ++at) {
        const auto pixel = static_cast<int>(at / form.channels());
        worst = std::max(worst, std::abs(result.bytes()[at] -
                                         level_at(frame, form, pixel % form.width,
                                                  pixel / form.width, at % form.channels())));
      }
      ASSERT_LT(worst, 2) << "trial " << trial << " with " << kernels->name;
    }
    --frame.pixels.bytes;
    ASSERT_THROW(Frame{frame}, Error);
  }
}

TEST(Frames, WrongNumbersAreNamed) {
  const std::vector<uint8_t> bytes(96);
  const auto refusal = [&](auto change) {
    knap_frame frame = knap_frame_in_memory(KNAP_FRAME_NV12, 8, 8, bytes.data(), bytes.size());
    change(frame);
    try {
      const Frame checked(frame);
    } catch (const Error& error) {
      return std::string(error.what());
    }
    return std::string();
  };
  using testing::HasSubstr;
  EXPECT_EQ(refusal([](knap_frame&) {}), "");
  EXPECT_THAT(refusal([](knap_frame& frame) { frame.format = 9; }), HasSubstr("knap_frame_format"));
  EXPECT_THAT(refusal([](knap_frame& frame) { frame.width = -8; }), HasSubstr("cannot be -8x8"));
  EXPECT_THAT(refusal([](knap_frame& frame) { frame.height = 9; }),
              HasSubstr("the chroma of a frame of 8x9"));
  EXPECT_THAT(refusal([](knap_frame& frame) { frame.pixels.stride = 7; }), HasSubstr("too short"));
  EXPECT_THAT(refusal([](knap_frame& frame) { frame.pixels.stride = SIZE_MAX / 7 + 1; }),
              HasSubstr("does not fit"));
  EXPECT_THAT(refusal([](knap_frame& frame) { frame.chroma.offset = SIZE_MAX; }),
              HasSubstr("does not fit"));
  EXPECT_THAT(refusal([](knap_frame& frame) {
                frame.crop = {4, 0, INT32_MAX, 1};
              }),
              HasSubstr("not inside"));
  EXPECT_THAT(refusal([](knap_frame& frame) { frame.crop = {1, 1, 0, 0}; }), HasSubstr("is empty"));
  EXPECT_THAT(refusal([](knap_frame& frame) { frame.pixels.data = nullptr; }),
              HasSubstr("neither data nor"));
  EXPECT_THAT(refusal([](knap_frame& frame) { frame.chroma.descriptor = 9999; }),
              HasSubstr("descriptor 9999"));
}

}  // namespace
}  // namespace knap::vision
