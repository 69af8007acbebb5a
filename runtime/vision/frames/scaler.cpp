#include "runtime/vision/frames/scaler.h"

#include <algorithm>
#include <cmath>
#include <cstring>
#include <tuple>
#include <utility>

#include "runtime/core/shape.h"

namespace knap::vision {
namespace {

constexpr uint8_t kLetterboxGrey = 114, kNoByte = 128;
constexpr int32_t kVector = 16;

struct Between {
  int32_t first;
  uint32_t weight;  // of the next
};

// Pixel centres line up, and the edges repeat.
Between between(int32_t position, int32_t from, int32_t to, int bits) {
  const double place = std::clamp((position + 0.5) * from / to - 0.5, 0.0, from - 1.0);
  const auto fixed = static_cast<int64_t>(std::llround(std::ldexp(place, bits)));
  return {static_cast<int32_t>(fixed >> bits), static_cast<uint32_t>(fixed & ((1 << bits) - 1))};
}

kernels::YuvMatrix matrix_for(const knap_frame& frame) {
  const bool is_709 = frame.matrix == KNAP_BT709, is_full = frame.full_range != 0;
  const double red = is_709 ? 0.2126 : 0.299, blue = is_709 ? 0.0722 : 0.114,
               green = 1 - red - blue;
  const auto fixed = [&](double gain) {
    return static_cast<int16_t>(std::lround(2 * 64 * gain * (is_full ? 1 : 255.0 / 224)));
  };
  return {static_cast<uint8_t>(is_full ? 0 : 16),
          static_cast<uint8_t>(is_full ? 128 : 128 * 255 / 219),
          fixed(1 - red),
          fixed(-(1 - blue) * blue / green),
          fixed(-(1 - red) * red / green),
          fixed(1 - blue)};
}

}  // namespace

knap_rect fitted_area(const knap_rect& crop, const ImageForm& form) {
  if (form.resize == KNAP_RESIZE_STRETCH) return {0, 0, form.width, form.height};
  const double ratio = std::min(static_cast<double>(form.width) / crop.width,
                                static_cast<double>(form.height) / crop.height);
  const auto scaled = [&](int32_t side) {
    return std::max(1, static_cast<int32_t>(std::lround(side * ratio)));
  };
  const int32_t width = scaled(crop.width), height = scaled(crop.height);
  return {(form.width - width) / 2, (form.height - height) / 2, width, height};
}

bool Scaler::fits_as_it_is(const Frame& frame) const {
  constexpr uint32_t kByColor[] = {0, KNAP_FRAME_RGB, KNAP_FRAME_BGR, KNAP_FRAME_GRAY};
  const knap_rect& crop = frame.crop();
  return frame.source().format == kByColor[form_.color] && crop.x == 0 && crop.y == 0 &&
         crop.width == form_.width && crop.height == form_.height &&
         frame.plane(0).stride == form_.channels() * form_.width;
}

// `places` rise. No piece reaches past the row, or past 16 bytes if that is shorter.
Scaler::Gather Scaler::gather_of(std::span<const int32_t> places, size_t row_bytes) {
  const int32_t last_start = std::max(static_cast<int32_t>(row_bytes) - kVector, 0);
  const auto for_bytes = [&](auto take) {
    for (size_t group = 0; group < places.size() / kVector; ++group) {
      for (int32_t lane = 0, pick = -1, start = 0; lane < kVector; ++lane) {
        const int32_t place = places[group * kVector + lane];
        if (lane == 0 || place >= start + kVector)
          std::tie(pick, start) = std::pair(pick + 1, std::min(place, last_start));
        take(group, pick, start, lane, place - start);
      }
    }
  };
  Gather gather;
  for_bytes(
      [&](size_t, int32_t pick, auto...) { gather.picks = std::max(gather.picks, pick + 1); });
  gather.starts.resize(places.size() / kVector * gather.picks);
  gather.indices.resize(gather.starts.size() * kVector, kNoByte);
  for_bytes([&](size_t group, int32_t pick, int32_t start, int32_t lane, int32_t index) {
    gather.starts[group * gather.picks + pick] = start;
    gather.indices[(group * gather.picks + pick) * kVector + lane] = static_cast<uint8_t>(index);
  });
  return gather;
}

void Scaler::plan(const Frame& frame) {
  const knap_rect& crop = frame.crop();
  area_ = fitted_area(crop, form_);
  matrix_ = matrix_for(frame.source());
  mixed_rows_ = {-1, -1};
  const std::array<int64_t, 5> wanted{frame.source().format, frame.source().width, crop.x,
                                      crop.width, area_.width};
  if (std::exchange(planned_for_, {}) != wanted) {
    pitch_ = static_cast<ptrdiff_t>(round_up(area_.width, kVector));
    weights_.resize(pitch_);
    colours_.resize(6 * pitch_);
    mixed_.resize(6 * pitch_);
    std::vector<int32_t> columns(pitch_), places(pitch_);
    for (int32_t x = 0; x < pitch_; ++x) {
      const auto [first, weight] =
          between(std::min(x, area_.width - 1), crop.width, area_.width, 8);
      columns[x] = first;
      weights_[x] = static_cast<uint8_t>(weight);
    }
    mixes_columns_ = std::ranges::max(weights_) > 0;
    for (int side = 0; side < (mixes_columns_ ? 2 : 1); ++side) {
      for (size_t c = 0; c < 3; ++c) {
        const Component& part = frame.format().components[c];
        std::ranges::transform(columns, places.begin(), [&](int32_t column) {
          return part.offset +
                 part.step * ((crop.x + std::min(column + side, crop.width - 1)) >> part.x_shift);
        });
        gathers_[side][c] = gather_of(places, frame.plane(part.plane).row_bytes);
      }
    }
  }
  planned_for_ = wanted;
}

// Red, green and blue of the left or right neighbours in a row of the crop.
uint8_t* Scaler::colours_of(const Frame& frame, int32_t y, int side) {
  uint8_t* colours = colours_.data() + 3 * pitch_ * side;
  for (ptrdiff_t c = 0; c < 3; ++c) {
    const Component& part = frame.format().components[c];
    const Frame::Plane& plane = frame.plane(part.plane);
    const uint8_t* row = plane.first + plane.stride * ((frame.crop().y + y) >> part.y_shift);
    std::array<uint8_t, kVector> short_row{};
    if (plane.row_bytes < kVector)
      row = static_cast<uint8_t*>(std::memcpy(short_row.data(), row, plane.row_bytes));
    const Gather& gather = gathers_[side][c];
    kernels_.gather(row, gather.starts.data(), gather.indices.data(), gather.picks,
                    colours + c * pitch_, pitch_);
  }
  if (frame.format().is_yuv)
    kernels_.yuv_to_rgb(matrix_, colours, colours + pitch_, colours + 2 * pitch_, pitch_);
  return colours;
}

const uint16_t* Scaler::mixed_row(const Frame& frame, int32_t y) {
  uint16_t* mixed = mixed_.data() + 3 * pitch_ * (y % 2);
  if (std::exchange(mixed_rows_[y % 2], y) == y) return mixed;
  const uint8_t* left = colours_of(frame, y, 0);
  const uint8_t* right = mixes_columns_ ? colours_of(frame, y, 1) : left;
  for (ptrdiff_t at = 0; at < 3 * pitch_; at += pitch_)
    kernels_.mix_columns(left + at, right + at, weights_.data(), mixed + at, pitch_);
  return mixed;
}

void Scaler::write_row(const uint8_t* colours, uint8_t* pixels) const {
  const uint8_t *red = colours, *green = red + pitch_, *blue = green + pitch_;
  if (form_.color == KNAP_COLOR_BGR) std::swap(red, blue);
  if (form_.color != KNAP_COLOR_GRAY)
    return kernels_.interleave(red, green, blue, pixels, area_.width);
  for (int32_t x = 0; x < area_.width; ++x)
    pixels[x] =
        static_cast<uint8_t>((9798 * red[x] + 19235 * green[x] + 3735 * blue[x] + 16384) >> 15);
}

void Scaler::run(const Frame& frame, uint8_t* pixels) {
  plan(frame);
  const size_t channels = form_.channels();
  uint8_t* done = pixels;
  for (int32_t y = 0; y < area_.height; ++y) {
    const auto [first, weight] = between(y, frame.crop().height, area_.height, 16);
    if (weight == 0 && !mixes_columns_) {
      colours_of(frame, first, 0);
    } else {
      const uint16_t* upper = mixed_row(frame, first);
      const uint16_t* lower = weight == 0 ? upper : mixed_row(frame, first + 1);
      kernels_.mix_rows(upper, lower, static_cast<uint16_t>(std::max(weight, 1U)), colours_.data(),
                        3 * pitch_);
    }
    uint8_t* row = pixels + channels * (static_cast<size_t>(area_.y + y) * form_.width + area_.x);
    std::fill(done, row, kLetterboxGrey);
    write_row(colours_.data(), row);
    done = row + channels * area_.width;
  }
  std::fill(done, pixels + form_.bytes(), kLetterboxGrey);
}

}  // namespace knap::vision
