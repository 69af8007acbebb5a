// Converts a frame's crop and fits it to a model's input, in one pass that reads only the pixels it
// needs.
#pragma once

#include <vector>

#include "runtime/kernels/dispatch.h"
#include "runtime/vision/frames/frame.h"

namespace knap::vision {

struct ImageForm {
  int32_t width, height;
  knap_color color;
  knap_resize resize;

  size_t channels() const { return color == KNAP_COLOR_GRAY ? 1 : 3; }
  size_t bytes() const { return channels() * width * height; }
};

// Where a crop of this size lies in the input.
knap_rect fitted_area(const knap_rect& crop, const ImageForm& form);

class Scaler {
 public:
  explicit Scaler(const ImageForm& form, const kernels::Kernels& kernels = kernels::chosen())
      : form_(form), kernels_(kernels.pixels) {}

  // Whether the frame's own bytes are the input.
  bool fits_as_it_is(const Frame& frame) const;
  void run(const Frame& frame, uint8_t* pixels);

 private:
  // Which bytes of a row one component of one of the two neighbours comes from.
  struct Gather {
    std::vector<int32_t> starts;
    std::vector<uint8_t> indices;
    int picks = 0;
  };

  void plan(const Frame& frame);
  static Gather gather_of(std::span<const int32_t> places, size_t row_bytes);
  uint8_t* colours_of(const Frame& frame, int32_t y, int side);
  const uint16_t* mixed_row(const Frame& frame, int32_t y);
  void write_row(const uint8_t* colours, uint8_t* pixels) const;

  ImageForm form_;
  const kernels::PixelKernels& kernels_;
  std::array<int64_t, 5> planned_for_{};
  knap_rect area_{};
  ptrdiff_t pitch_ = 0;  // of a plane: the area's width, in whole vectors
  kernels::YuvMatrix matrix_{};
  bool mixes_columns_ = false;
  std::array<std::array<Gather, 3>, 2> gathers_;  // left and right
  std::vector<uint8_t> weights_, colours_;
  std::vector<uint16_t> mixed_;  // an even row and an odd one
  std::array<int32_t, 2> mixed_rows_{};
};

}  // namespace knap::vision
