#include <cmath>

#include "runtime/ops/half_blocks.h"
#include "runtime/ops/strided.h"

namespace knap {
namespace {

class Softmax : public Kernel {
 public:
  static bool takes_blocks(const fb::SoftmaxT& op, const Types& in) {
    return in[0].type == Type::F16 && in[0].lanes == kernels::kHalfBlock && op.axis == 1 &&
           !op.logarithm;
  }

  static Types infer(const fb::SoftmaxT& op, const Types& in) {
    require_inputs(in, 1);
    require_type(in[0], {in[0].lanes == 0 ? Type::F32 : Type::F16});
    require_axis(in[0], op.axis);
    return in;
  }

  Softmax(const fb::SoftmaxT& op, const Setup& setup)
      : logarithm_(op.logarithm),
        nan_to_zero_(op.nan_to_zero),
        size_(setup.in[0].shape[op.axis]),
        step_(setup.in[0].shape.count(op.axis + 1, setup.in[0].shape.rank())),
        together_(std::clamp<int64_t>(kCachedValues / std::max<int64_t>(size_, 1), 4, kMostLines)) {
    together_ = std::clamp<int64_t>(step_, 1, together_);
  }

  int64_t scratch_bytes() const override {
    return round_up(size_, kernels::kHalfBlock) * together_ * int64_t{sizeof(float)};
  }

  void run(const Call& call) const override {
    const int64_t groups = ceil_div(step_, together_);
    for_ranges(call.pool, call.in[0].shape.count() / (size_ * step_) * groups,
               4 * size_ * together_, [&](int64_t first, int64_t end, int worker) {
                 auto* scratch = reinterpret_cast<float*>(call.scratch(worker));
                 for (int64_t item = first; item < end; ++item) {
                   const int64_t line = item % groups * together_;
                   run_lines(call, item / groups, line, std::min(together_, step_ - line), scratch);
                 }
               });
  }

 private:
  static constexpr int64_t kCachedValues = 8192, kMostLines = 64;

  void run_lines(const Call& call, int64_t outer, int64_t line, int64_t lines,
                 float* scratch) const {
    if (call.in[0].lanes != 0) return over_channels(call, outer, line, lines, scratch);
    const float* in = call.in[0].as<float>() + outer * size_ * step_ + line;
    float* out = call.out[0].as<float>() + outer * size_ * step_ + line;
    step_ == 1 && !logarithm_ ? call.kernels.softmax(in, out, size_)
                              : side_by_side(call, in, out, lines, scratch);
    for (int64_t j = 0; j < lines; ++j) clear_if_nan(out + j, step_);
  }

  // One NaN spreads over its whole line.
  void clear_if_nan(float* line, int64_t step) const {
    if (!nan_to_zero_ || !std::isnan(line[0])) return;
    for (int64_t i = 0; i < size_; ++i) line[i * step] = 0;
  }

  void over_channels(const Call& call, int64_t image, int64_t pixel, int64_t pixels,
                     float* rows) const {
    const View& out = call.out[0];
    const int64_t pitch = round_up(size_, out.lanes);
    load_rows(call, call.in[0], image, pixel, pixels, rows, pitch);
    for (float* row = rows; row < rows + pixels * pitch; row += pitch) {
      call.kernels.softmax(row, row, size_);
      clear_if_nan(row, 1);
      std::fill(row + size_, row + pitch, 0.F);
    }
    for (int64_t c = 0; c < size_; c += out.lanes) {
      const int64_t first = image * out.strides[0] + c / out.lanes * out.strides[1];
      store_pixels(call, rows + c, pitch, out, first + pixel * out.lanes, pixels);
    }
  }

  // Neighbouring lines share each vector.
  void side_by_side(const Call& call, const float* in, float* out, int64_t lines,
                    float* powers) const {
    std::array<float, kMostLines> highest, factors;
    std::array<double, kMostLines> sums{};
    const auto each = [&](auto body) {
      for (int64_t i = 0; i < size_; ++i) {
        for (int64_t j = 0; j < lines; ++j) body(j, i * step_ + j, powers[i * lines + j]);
      }
    };
    std::copy_n(in, lines, highest.begin());
    each([&](int64_t j, int64_t at, float) { highest[j] = std::max(highest[j], in[at]); });
    each([&](int64_t j, int64_t at, float& power) { power = in[at] - highest[j]; });
    call.kernels.activate({kernels::Curve::kExp}, powers, powers, size_ * lines);
    each([&](int64_t j, int64_t, float power) { sums[j] += power; });
    for (int64_t j = 0; j < lines; ++j)
      factors[j] = static_cast<float>(logarithm_ ? std::log(sums[j]) : 1 / sums[j]);
    if (logarithm_) {
      each([&](int64_t j, int64_t at, float) { out[at] = in[at] - highest[j] - factors[j]; });
    } else {
      each([&](int64_t j, int64_t at, float power) { out[at] = power * factors[j]; });
    }
  }

  bool logarithm_, nan_to_zero_;
  int64_t size_;
  int64_t step_;
  int64_t together_;  // lines that are worked on at once
};

}  // namespace

extern const OpDef kSoftmaxOp = define_op<fb::SoftmaxT, Softmax>(kBlocked);

}  // namespace knap
