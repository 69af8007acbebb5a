// Pools each region of a feature map to a fixed size, from bilinear samples.
#include <cmath>

#include "runtime/ops/strided.h"

namespace knap {
namespace {

// For each bin and axis. It keeps a wild box from taking forever.
constexpr int kMaxSamples = 1024;

// Outside the map both weights are zero.
struct Sample {
  int64_t low = 0, high = 0;
  float low_weight = 0, high_weight = 0;
};

class RegionAxis {
 public:
  RegionAxis(const fb::RoiAlignT& op, float from, float to, int64_t bins, int64_t size)
      : size_(size), start_(from * op.scale - (op.half_pixel ? 0.5F : 0.F)) {
    const float length = to * op.scale - from * op.scale;
    bin_ = (op.half_pixel ? length : std::max(length, 1.F)) / static_cast<float>(bins);
    const float wanted = op.samples > 0 ? static_cast<float>(op.samples) : std::ceil(bin_);
    if (wanted > kMaxSamples)
      fail(KNAP_ERROR_INPUT, "a region needs over ", kMaxSamples, " samples across one bin");
    samples_ = wanted > 0 ? static_cast<int>(wanted) : 0;
  }

  int samples() const { return samples_; }

  Sample sample(int64_t bin, int index) const {
    float at = start_ + static_cast<float>(bin) * bin_ +
               (static_cast<float>(index) + 0.5F) * bin_ / static_cast<float>(samples_);
    if (!(at >= -1 && at <= static_cast<float>(size_))) return {};
    at = std::max(at, 0.F);
    const auto low = static_cast<int64_t>(at);
    if (low >= size_ - 1) return {size_ - 1, size_ - 1, 1, 0};
    const float fraction = at - static_cast<float>(low);
    return {low, low + 1, 1 - fraction, fraction};
  }

 private:
  int64_t size_;
  float start_;
  float bin_;
  int samples_;
};

struct RoiAlign {
  static Types infer(const fb::RoiAlignT& op, const Types& in) {
    require_inputs(in, 3);
    require_type(in[0], {Type::F32});
    const Shape& x = in[0].shape;
    const int64_t regions = in[2].shape.count();
    require(x.rank() == 4 && x.count(2, 4) > 0 && in[1] == TensorType{Type::F32, {regions, 4}} &&
                in[2].type == Type::I64,
            "regions ", in[1], " and batch indices ", in[2], " do not fit input ", x);
    require(op.samples >= 0 && op.samples <= kMaxSamples, "its sampling ratio is outside 0..",
            kMaxSamples);
    return {{Type::F32, {regions, x[1], op.height, op.width}}};
  }

  static void run(const fb::RoiAlignT& op, const Call& call) {
    const Shape& shape = call.out[0].shape;
    for_ranges(call.pool, shape[0], 32 * shape.count(1, 4), [&](int64_t first, int64_t end, int) {
      for (int64_t region = first; region < end; ++region) pool_region(op, call, region);
    });
  }

  static void pool_region(const fb::RoiAlignT& op, const Call& call, int64_t region) {
    const Shape& shape = call.in[0].shape;
    const int64_t batch = call.in[2].as<int64_t>()[region];
    if (batch < 0 || batch >= shape[0])
      fail(KNAP_ERROR_INPUT, "batch index ", batch, " is outside a batch of ", shape[0]);
    const float* box = call.in[1].as<float>() + 4 * region;
    const RegionAxis rows(op, box[1], box[3], op.height, shape[2]);
    const RegionAxis columns(op, box[0], box[2], op.width, shape[3]);
    const int samples = rows.samples() * columns.samples();
    const int64_t bins = op.height * op.width;
    const int64_t plane = shape[2] * shape[3];
    float* out = call.out[0].as<float>() + region * shape[1] * bins;
    std::fill_n(out, shape[1] * bins, 0.F);
    for (int64_t bin = 0; bin < bins; ++bin) {
      for (int i = 0; i < samples; ++i) {
        const Sample y = rows.sample(bin / op.width, i / columns.samples());
        const Sample x = columns.sample(bin % op.width, i % columns.samples());
        const float* in = call.in[0].as<float>() + batch * shape[1] * plane;
        for (int64_t channel = 0; channel < shape[1]; ++channel, in += plane) {
          const float a = y.low_weight * x.low_weight * in[y.low * shape[3] + x.low];
          const float b = y.low_weight * x.high_weight * in[y.low * shape[3] + x.high];
          const float c = y.high_weight * x.low_weight * in[y.high * shape[3] + x.low];
          const float d = y.high_weight * x.high_weight * in[y.high * shape[3] + x.high];
          float& result = out[channel * bins + bin];
          // ONNX's maximum is over the weighted corners, not over their sum.
          result = op.maximum ? std::max({a, b, c, d, i == 0 ? a : result})
                              : result + (a + b + c + d) / static_cast<float>(samples);
        }
      }
    }
  }
};

}  // namespace

extern const OpDef kRoiAlignOp = define_op<fb::RoiAlignT, RoiAlign>(kDenseOnly);

}  // namespace knap
