// Reads an image or a volume at coordinates that are data.
#include <cmath>

#include "runtime/ops/strided.h"

namespace knap {
namespace {

// The positions that one coordinate reads on one axis. All lie inside the tensor.
struct Taps {
  int count = 1;
  std::array<int64_t, 4> positions{};
  std::array<float, 4> weights{1};
};

float cubic_weight(float distance) {
  constexpr float kA = -0.75F;
  return distance <= 1 ? ((kA + 2) * distance - (kA + 3)) * distance * distance + 1
                       : kA * (((distance - 5) * distance + 8) * distance - 4);
}

float within_border(const fb::GridSampleT& op, float at, float size) {
  if (op.border == fb::Border::Zeros) return at;
  if (op.border == fb::Border::Reflect) {
    const float low = op.align_corners ? 0 : -0.5F;
    const float span = op.align_corners ? size - 1 : size;
    if (at < low || at > low + span)
      at = span > 0 ? low + std::abs(std::remainder(at - low, 2 * span)) : 0;
  }
  return std::clamp(at, 0.F, size - 1);
}

Taps taps_at(const fb::GridSampleT& op, float coordinate, int64_t length) {
  const auto size = static_cast<float>(length);
  float at =
      op.align_corners ? (coordinate + 1) / 2 * (size - 1) : ((coordinate + 1) * size - 1) / 2;
  int count = 4;
  if (op.sampling == fb::Sampling::Nearest) {
    at = std::nearbyint(at);
    count = 1;
  } else if (op.sampling == fb::Sampling::Linear) {
    at = within_border(op, at, size);
    count = 2;
  }
  Taps taps{.count = 0};
  const float first = std::floor(at) - (count == 4 ? 1.F : 0.F);
  for (int i = 0; i < count; ++i) {
    const float tap = first + static_cast<float>(i);
    const float position = within_border(op, tap, size);
    if (!(position >= 0 && position < size)) continue;  // NaN too
    const float distance = std::abs(at - tap);
    taps.positions[taps.count] = std::min(static_cast<int64_t>(position), length - 1);
    taps.weights[taps.count++] = count == 4 ? cubic_weight(distance) : 1 - distance;
  }
  return taps;
}

struct GridSample {
  static Types infer(const fb::GridSampleT& op, const Types& in) {
    require_inputs(in, 2);
    for (const TensorType& input : in) require_type(input, {Type::F32});
    const Shape& x = in[0].shape;
    const Shape& grid = in[1].shape;
    require(op.sampling <= fb::Sampling::MAX && op.border <= fb::Border::MAX,
            "its mode is unknown");
    require(x.rank() >= 3 && x.rank() <= 5 && grid.rank() == x.rank() && grid[0] == x[0] &&
                grid.back() == x.rank() - 2 && x.count(2, x.rank()) > 0,
            "grid ", grid, " does not fit input ", x, ", or has more than three axes");
    Shape shape = x.part(0, 2);
    shape.append(grid.part(1, grid.rank() - 1));
    return {{Type::F32, shape}};
  }

  static void run(const fb::GridSampleT& op, const Call& call) {
    const Shape& x = call.in[0].shape;
    const int axes = x.rank() - 2;
    const int64_t plane = x.count(2, x.rank());
    const int64_t points = call.out[0].shape.count(2, x.rank());
    for_ranges(call.pool, x[0] * points, 64 + 8 * x[1], [&](int64_t first, int64_t end, int) {
      std::array<int64_t, 64> offsets;
      std::array<float, 64> weights;
      for (int64_t point = first; point < end; ++point) {
        std::array<Taps, 3> taps;  // innermost first, as in the grid
        for (int i = 0; i < axes; ++i)
          taps[i] = taps_at(op, call.in[1].as<float>()[point * axes + i], x[axes + 1 - i]);
        int count = 0;
        for (int k = 0; k < taps[2].count; ++k) {
          for (int j = 0; j < taps[1].count; ++j) {
            const int64_t row = taps[2].positions[k] * x[axes] + taps[1].positions[j];
            for (int i = 0; i < taps[0].count; ++i, ++count) {
              offsets[count] = row * x.back() + taps[0].positions[i];
              weights[count] = taps[2].weights[k] * taps[1].weights[j] * taps[0].weights[i];
            }
          }
        }
        const float* in = call.in[0].as<float>() + point / points * x[1] * plane;
        float* out = call.out[0].as<float>() + point / points * x[1] * points + point % points;
        for (int64_t channel = 0; channel < x[1]; ++channel) {
          float sum = 0;
          for (int i = 0; i < count; ++i) sum += in[channel * plane + offsets[i]] * weights[i];
          out[channel * points] = sum;
        }
      }
    });
  }
};

}  // namespace

extern const OpDef kGridSampleOp = define_op<fb::GridSampleT, GridSample>(kDenseOnly);

}  // namespace knap
