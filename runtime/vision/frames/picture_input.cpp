#include "runtime/vision/frames/picture_input.h"

#include "runtime/core/error.h"
#include "runtime/core/half.h"
#include "runtime/core/tensor.h"

namespace knap::vision {
namespace {

ImageForm with_order(ImageForm form, bool bgr) {
  if (bgr && form.color == KNAP_COLOR_RGB) form.color = KNAP_COLOR_BGR;
  return form;
}

}  // namespace

std::string describe(const knap_tensor_info& tensor) {
  const TensorType type{static_cast<Type>(tensor.type),
                        std::vector(tensor.shape, tensor.shape + tensor.rank)};
  return join_text("'", tensor.name, "' (", type, ")");
}

ImageForm form_of(const knap_tensor_info& input) {
  if (input.rank == 4 && input.shape[0] == 1 && input.bytes > 0) {
    const auto size = [&](int axis) { return static_cast<int32_t>(input.shape[axis]); };
    if (input.color != KNAP_COLOR_NONE && size(3) == (input.color == KNAP_COLOR_GRAY ? 1 : 3))
      return {size(2), size(1), input.color, input.resize};
    if ((input.type == KNAP_FLOAT32 || input.type == KNAP_FLOAT16) &&
        (size(1) == 3 || size(1) == 1))
      return {size(3), size(2), size(1) == 3 ? KNAP_COLOR_RGB : KNAP_COLOR_GRAY,
              KNAP_RESIZE_LETTERBOX};
  }
  fail(KNAP_ERROR_MODEL, "the input ", describe(input),
       " is not a single picture; compile a YOLO export of batch size 1 with "
       "--mean 0,0,0 --std 255,255,255 --resize letterbox");
}

PictureInput::PictureInput(const knap_tensor_info& input, bool raw_bgr)
    : form_(with_order(form_of(input), raw_bgr && input.type != KNAP_UINT8)),
      type_(input.type),
      divisor_(raw_bgr ? 1 : 255),
      scaler_(form_),
      pixels_(static_cast<int64_t>(form_.bytes())),
      planes_(type_ == KNAP_UINT8 ? 0 : static_cast<int64_t>(input.bytes)) {}

template <class T>
void PictureInput::write_planes(const uint8_t* pixels, T (*convert)(float)) {
  std::array<T, 256> levels;
  for (size_t level = 0; level < levels.size(); ++level)
    levels[level] = convert(static_cast<float>(level) / divisor_);
  const size_t channels = form_.channels(), bytes = form_.bytes();
  T* next = planes_.as<T>();
  for (size_t c = 0; c < channels; ++c) {
    for (size_t at = c; at < bytes; at += channels) *next++ = levels[pixels[at]];
  }
}

knap_input PictureInput::fill(const Frame& frame) {
  const uint8_t* pixels = frame.plane(0).first;
  if (!scaler_.fits_as_it_is(frame)) {
    scaler_.run(frame, pixels_.as<uint8_t>());
    pixels = pixels_.as<uint8_t>();
  }
  if (type_ == KNAP_UINT8) return {pixels, form_.bytes()};
  type_ == KNAP_FLOAT16 ? write_planes<uint16_t>(pixels, float_to_half)
                        : write_planes<float>(pixels, [](float value) { return value; });
  return {planes_.data(), static_cast<size_t>(planes_.size())};
}

}  // namespace knap::vision
