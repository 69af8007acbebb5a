// The convolution's rule, and its float and INT8 forms on the shared driver.
#include <cmath>
#include <cstring>

#include "runtime/ops/conv_driver.h"
#include "runtime/ops/depthwise.h"
#include "runtime/ops/unary.h"
#include "runtime/ops/window.h"
#include "runtime/ops/winograd.h"
#include "runtime/ops/winograd_i8.h"

namespace knap {
namespace {

void check_requant(const fb::RequantT& requant, int64_t channels) {
  // Inside these bounds the tiles' 16-bit steps are exact.
  constexpr int kMaxZero = 16384;
  const bool has_table = !requant.table.empty();
  const auto tame = [](float value) { return std::abs(value) < 1e20F; };
  require(std::ssize(requant.scales) == channels && std::ranges::all_of(requant.scales, tame) &&
              tame(requant.gain) && tame(requant.residual_gain) && tame(requant.residual_offset) &&
              requant.zero >= -kMaxZero && requant.zero <= kMaxZero &&
              std::ssize(requant.table) <= kernels::kTableSize && requant.low <= requant.high &&
              requant.low >= (has_table ? 0 : -128) &&
              requant.high < (has_table ? std::ssize(requant.table) : 128),
          "its requantisation is malformed");
}

const kernels::ConvKernel& int8_kernel(const fb::ConvT& op, const Setup& setup) {
  const kernels::Kernels& kernels = setup.kernels;
  const View& weights = setup.in[1];
  if (is_depthwise(op, weights.shape)) {
    const bool slides = weights.shape.part(2, 4) == Shape{3, 3} &&
                        Shape(op.dilations) == Shape{1, 1} && op.strides.at(1) <= 2;
    return slides && kernels.depthwise_3x3.run != nullptr ? kernels.depthwise_3x3
                                                          : kernels.depthwise_i8;
  }
  // Its steps take whole blocks, which is too many for a few channels.
  const int64_t channels = weights.shape[1];
  const bool pairs = kernels.paired_i8.run != nullptr && weights.data != nullptr &&
                     (op.groups > 1 || (5 * channels >= 4 * round_up(channels, kLanes) &&
                                        weights.shape.count(1, 4) > 2 * kLanes)) &&
                     std::memchr(weights.data, 0x80, weights.bytes()) == nullptr;
  return pairs ? kernels.paired_i8 : kernels.conv_i8;
}

class Conv : public Kernel {
 public:
  static Types infer(const fb::ConvT& op, const Types& in) {
    require(op.residual <= fb::Residual::MAX, "its residual is unknown");
    require_inputs(in, op.residual == fb::Residual::None ? 3 : 4);
    const Shape& x = in[0].shape;
    const Shape& w = in[1].shape;
    require_type(in[0], {Type::F32, Type::F16, Type::I8});
    require(
        x.rank() == 4 && w.rank() == 4 && w.count() > 0 && op.groups > 0 && w[0] % op.groups == 0 &&
            x[1] == w[1] * op.groups &&
            (in[1].type == in[0].type || (in[1].type == Type::F16 && in[0].type == Type::F32)) &&
            in[1].lanes == 0,
        "weights ", in[1], " in ", op.groups, " group(s) do not fit input ", in[0]);
    require(in[2] == TensorType{in[0].type == Type::I8 ? Type::I32 : Type::F32, {w[0]}}, "bias ",
            in[2], " does not fit weights ", in[1]);
    require_window(op.strides, 2, 1, "strides");
    require_window(op.dilations, 2, 1, "dilations");
    require_window(op.pads, 4, 0, "pads");
    require(in[0].lanes != kPlanar || (in[0].type == Type::F32 && op.groups == 1),
            "it cannot read planes");
    TensorType out{in[0].type, {x[0], w[0]}, in[0].lanes == kPlanar ? kLanes : in[0].lanes};
    for (int axis = 0; axis < 2; ++axis) {
      const int64_t room = x[axis + 2] + op.pads[axis] + op.pads[axis + 2] -
                           window_extent(w[axis + 2], op.dilations[axis]);
      require(room >= 0, "input ", x, " is smaller than kernel ", w.part(2, 4));
      out.shape.push_back(room / op.strides[axis] + 1);
    }
    require(op.slopes.empty() || std::ssize(op.slopes) == w[0], "its slopes do not fit weights ",
            w);
    require(in.size() == 3 || in[3] == out, "its residual does not fit its output");
    return {out};
  }

  Conv(const fb::ConvT& op, const Setup& setup) {
    if (Winograd::suits(op, setup)) {
      winograd_.emplace(op, setup);
    } else if (WinogradInt8::suits(op, setup)) {
      winograd_i8_.emplace(op, setup);
    } else if (Depthwise::suits(op, setup)) {
      depthwise_.emplace(op, setup);
    } else {
      driver_.emplace(op, setup, choose(op, setup));
    }
    require(op.activation.kind() <= fb::UnaryKind::MAX, "its activation is unknown");
    if (setup.in[0].type == Type::F16) return;  // the driver finishes its sums
    epilogue_.residual = static_cast<kernels::Residual>(op.residual);
    if (setup.in[0].type == Type::F32) {
      const auto activation = as_activation(op.activation);
      require(activation && !has_half_stages(op), "its activation cannot be fused");
      epilogue_.activation = *activation;
      return;
    }
    require((op.requant == nullptr) != (op.npu_requant == nullptr), "it needs one requantisation");
    const int64_t channels = setup.out[0].shape[1];
    scales_ = Buffer(round_up(channels, kLanes) * int64_t{sizeof(float)});
    op.requant != nullptr ? use(*op.requant, channels) : use(*op.npu_requant, channels);
  }

  int64_t scratch_bytes() const override {
    if (depthwise_) return 0;
    if (winograd_i8_) return winograd_i8_->scratch_bytes();
    return driver_ ? driver_->scratch_bytes() : winograd_->scratch_bytes();
  }

  void run(const Call& call) const override {
    if (depthwise_) return depthwise_->run(call, epilogue_.activation);
    if (winograd_i8_) return winograd_i8_->run(call, epilogue_, scales_.as<float>());
    driver_ ? driver_->run(call, epilogue_, scales_.as<float>()) : winograd_->run(call, epilogue_);
  }

 private:
  void use(const fb::RequantT& requant, int64_t channels) {
    check_requant(requant, channels);
    std::ranges::copy(requant.scales, scales_.as<float>());
    if (!requant.table.empty()) {
      table_ = Buffer(kernels::kTableSize);
      epilogue_.table = table_.as<int8_t>();
      std::ranges::copy(requant.table, table_.as<int8_t>());
    }
    epilogue_.zero = requant.zero;
    epilogue_.low = requant.low;
    epilogue_.high = requant.high;
    epilogue_.gain = requant.gain;
    epilogue_.residual_gain = requant.residual_gain;
    epilogue_.residual_offset = requant.residual_offset;
  }

  void use(const fb::NpuRequantT& requant, int64_t channels) {
    const bool table_fits = std::ssize(requant.table) == int64_t{requant.high} - requant.low + 1 &&
                            epilogue_.residual == kernels::Residual::kNone;
    require(std::ssize(requant.multipliers) == channels && requant.shift < 64 &&
                requant.low <= requant.high && (requant.table.empty() || table_fits) &&
                epilogue_.residual != kernels::Residual::kAfter,
            "its requantisation is malformed");
    std::ranges::transform(requant.multipliers, scales_.as<float>(), [&](float multiplier) {
      return std::ldexp(multiplier, -requant.shift);
    });
    epilogue_.like_npu = true;
    epilogue_.table = requant.table.empty() ? nullptr : requant.table.data();
    epilogue_.low = requant.low;
    epilogue_.high = requant.high;
    epilogue_.zero = int32_t{requant.residual_zero};
    epilogue_.residual_gain = requant.residual_gain;
    epilogue_.npu_output = npu_output(requant.output);
  }

  static const kernels::ConvKernel& choose(const fb::ConvT& op, const Setup& setup) {
    const bool depthwise = is_depthwise(op, setup.in[1].shape);
    if (setup.in[0].type == Type::I8) return int8_kernel(op, setup);
    // FP16 weights for an FP32 input allow FP16 arithmetic.
    if (setup.in[0].type != setup.in[1].type && setup.in[0].lanes == kLanes && op.groups == 1 &&
        setup.kernels.conv_f16.run != nullptr)
      return setup.kernels.conv_f16;
    return depthwise ? setup.kernels.depthwise_f32 : setup.kernels.conv_f32;
  }

  // Exactly one of these.
  std::optional<ConvDriver> driver_;
  std::optional<Depthwise> depthwise_;
  std::optional<Winograd> winograd_;
  std::optional<WinogradInt8> winograd_i8_;
  kernels::Epilogue epilogue_{};
  Buffer scales_;
  Buffer table_;
};

}  // namespace

extern const OpDef kConvOp = define_op<fb::ConvT, Conv>(kBlockedOnly | kGaps);

}  // namespace knap
