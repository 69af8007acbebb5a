#include "runtime/vision/yolo/masks.h"

#include <cmath>
#include <numeric>

namespace knap::vision {

knap_rect MaskMaker::area_of(const knap_detection& detection) {
  const auto next = [](float edge) { return static_cast<int32_t>(std::ceil(edge)); };
  return {next(detection.left), next(detection.top), next(detection.right) - next(detection.left),
          next(detection.bottom) - next(detection.top)};
}

void MaskMaker::fill_places(std::vector<Between>& places, int32_t count, double start, double step,
                            int32_t first, int32_t last) {
  places.resize(count);
  for (int32_t i = 0; i < count; ++i) {
    const double place = std::clamp<double>(start + (i + 0.5) * step - 0.5, first, last);
    places[i] = {static_cast<int32_t>(place), static_cast<float>(place - std::floor(place))};
  }
}

void MaskMaker::paint(Decoder& decoder, const Candidate& candidate, const Placement& placement,
                      int stride, const knap_rect& area, uint8_t* mask) {
  if (area.width == 0 || area.height == 0) return;
  const Prototypes maps = decoder.layout().prototypes.value();
  const double across = 1.0 / placement.scale_x(), down = 1.0 / placement.scale_y();
  // The letterbox's padding has no say.
  const knap_rect& inner = placement.area;
  fill_places(columns_, area.width, (inner.x + (area.x - placement.crop.x) * across) / stride,
              across / stride, inner.x / stride, (inner.x + inner.width - 1) / stride);
  fill_places(rows_, area.height, (inner.y + (area.y - placement.crop.y) * down) / stride,
              down / stride, inner.y / stride, (inner.y + inner.height - 1) / stride);

  const int32_t left = columns_[0].first, top = rows_[0].first;
  const size_t width = columns_.back().first - left + 2, height = rows_.back().first - top + 2;
  const std::span<const float> weights = decoder.extras_of(candidate);
  sums_.resize(width * height);
  for (size_t at = 0; at < sums_.size(); ++at) {
    const size_t x = std::min<size_t>(left + at % width, maps.width - 1),
                 y = std::min<size_t>(top + at / width, maps.height - 1);
    sums_[at] = std::inner_product(weights.begin(), weights.end(),
                                   decoder.prototypes_at(y * maps.width + x).begin(), 0.F);
  }
  line_.resize(width);
  for (const Between& row : rows_) {
    const float* upper = &sums_[(row.first - top) * width];
    for (size_t x = 0; x < width; ++x)
      line_[x] = upper[x] + (upper[width + x] - upper[x]) * row.weight;
    for (const Between& column : columns_) {
      const float* pair = &line_[column.first - left];
      *mask++ = pair[0] + (pair[1] - pair[0]) * column.weight > 0 ? 1 : 0;
    }
  }
}

}  // namespace knap::vision
