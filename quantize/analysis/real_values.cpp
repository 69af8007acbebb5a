#include "quantize/analysis/real_values.h"

#include <cmath>

#include "runtime/core/half.h"

namespace knap::quantize {
namespace {

// Calls `body(plain index, stored index, channel)` for each element.
template <class Body>
void for_elements(const View& view, const Body& body) {
  const Shape& shape = view.shape;
  if (shape.count() == 0) return;
  const int64_t images = shape.rank() < 2 ? 1 : shape[0];
  const int64_t channels = shape.rank() < 2 ? 1 : shape[1];
  const int64_t pixels = shape.count() / (images * channels);
  const int64_t lanes = std::max(view.lanes, 1);
  for (int64_t image = 0; image < images; ++image) {
    for (int64_t channel = 0; channel < channels; ++channel) {
      const int64_t plain = (image * channels + channel) * pixels;
      const int64_t block = image * ceil_div(channels, lanes) + channel / lanes;
      const int64_t stored = block * pixels * lanes + channel % lanes;
      for (int64_t pixel = 0; pixel < pixels; ++pixel)
        body(plain + pixel, stored + pixel * lanes, channel);
    }
  }
}

float stored_float(float real, const ir::Quant& quant, int64_t channel) {
  return quant.empty() ? real : real / quant.scale(channel) + quant.zero(channel);
}

}  // namespace

bool holds_reals(const ir::Value& value) {
  if (value.type != Type::I8) return value.type == Type::F32 || value.type == Type::F16;
  const int64_t scales = std::ssize(value.quant.scales);
  return scales == 1 || (scales > 1 && value.shape.rank() > 1 && scales == value.shape[1]);
}

std::vector<float> read_reals(const View& view, const ir::Quant& quant) {
  std::vector<float> reals(view.shape.count());
  for_elements(view, [&](int64_t plain, int64_t stored, int64_t channel) {
    if (view.type == Type::I8) {
      reals[plain] = (static_cast<float>(view.as<int8_t>()[stored]) - quant.zero(channel)) *
                     quant.scale(channel);
    } else {
      reals[plain] = view.type == Type::F16 ? half_to_float(view.as<uint16_t>()[stored])
                                            : view.as<float>()[stored];
      if (!quant.empty())
        reals[plain] = (reals[plain] - quant.zero(channel)) * quant.scale(channel);
    }
  });
  return reals;
}

void write_reals(std::span<const float> reals, const View& view, const ir::Quant& quant) {
  for_elements(view, [&](int64_t plain, int64_t stored, int64_t channel) {
    if (view.type == Type::I8) {
      const float level = reals[plain] / quant.scale(channel) + quant.zero(channel);
      // In this order a NaN ends as -128.
      view.as<int8_t>()[stored] =
          static_cast<int8_t>(std::rint(std::min(std::max(-128.F, level), 127.F)));
    } else if (view.type == Type::F16) {
      view.as<uint16_t>()[stored] = float_to_half(stored_float(reals[plain], quant, channel));
    } else {
      view.as<float>()[stored] = stored_float(reals[plain], quant, channel);
    }
  });
}

}  // namespace knap::quantize
