// Maximum and average over windows of one to three axes.
#include <cmath>
#include <cstring>
#include <limits>

#include "runtime/ops/strided.h"
#include "runtime/ops/window.h"

namespace knap {
namespace {

// Where one output position's window lies on one axis.
struct Reach {
  int64_t first;    // input position of the first tap inside the tensor
  int64_t taps;     // inside the tensor
  int64_t counted;  // what an average divides by
};

struct Axis {
  int64_t in = 1;
  int64_t dilation = 1;
  std::vector<Reach> reaches{{0, 1, 1}};
};

// One pixel, in vectors that every instruction set has. Bytes are held unsigned, for the same
// reason. FP16 comes as int16_t, and is held so that it orders as that.
template <class T, int Lanes>
struct Comparable {
  static constexpr bool kIsByte = sizeof(T) == 1, kIsHalf = sizeof(T) == 2;
  static constexpr size_t kPartBytes = std::min<size_t>(Lanes * sizeof(T), 16);
  static constexpr size_t kParts = Lanes * sizeof(T) / kPartBytes;
  using Element = std::conditional_t<kIsByte, uint8_t, T>;
  using Part [[gnu::vector_size(kPartBytes)]] = Element;

  static Comparable lowest() {
    Comparable pixel{};
    if constexpr (kIsHalf) {
      pixel.parts[0] -= 0x7c01;  // minus infinity
    } else if constexpr (!kIsByte) {
      for (Part& part : pixel.parts) part -= std::numeric_limits<T>::infinity();
    }
    return pixel;
  }
  static Comparable load(const T* from) {
    Comparable pixel;
    std::memcpy(&pixel, from, sizeof pixel);
    pixel.flip();
    return pixel;
  }
  void flip() {
    if constexpr (kIsByte) parts[0] ^= 0x80;
    if constexpr (kIsHalf) parts[0] ^= (parts[0] >> 15) & 0x7fff;
  }
  void store(T* to) {
    flip();
    std::memcpy(to, parts, sizeof parts);
  }
  void raise(const Comparable& other) {
    for (size_t i = 0; i < kParts; ++i) {
      const Part mine = parts[i];
      const Part theirs = other.parts[i];
      parts[i] = mine > theirs ? mine : theirs;
    }
  }

  Part parts[kParts];
};

class Pool : public Kernel {
 public:
  static bool takes_blocks(const fb::PoolT& /*op*/, const Types& in) {
    return in[0].lanes == lanes_of(in[0].type) || in[0].type != Type::F16;
  }

  static Types infer(const fb::PoolT& op, const Types& in) {
    require_inputs(in, 1);
    if (in[0].type != Type::F16 || in[0].lanes == 0 || op.kind != fb::PoolKind::Max)
      require_type(in[0], {Type::F32, Type::I8});
    const Shape& shape = in[0].shape;
    require(op.kind <= fb::PoolKind::MAX && shape.rank() >= 3 && shape.rank() <= 5,
            "it pools one to three axes, which does not fit shape ", shape);
    const size_t axes = shape.rank() - 2;
    require_window(op.kernel, axes, 1, "kernel sizes");
    require_window(op.strides, axes, 1, "strides");
    require_window(op.dilations, axes, 1, "dilations");
    require_window(op.pads, 2 * axes, 0, "pads");
    require_window(op.output, axes, 1, "output sizes");
    TensorType out{in[0].type, shape.part(0, 2), in[0].lanes};
    out.shape.append(op.output);
    return {out};
  }

  Pool(const fb::PoolT& op, const Setup& setup) : is_max_(op.kind == fb::PoolKind::Max) {
    const size_t count = op.kernel.size();
    for (size_t i = 0; i < count; ++i) {
      Axis& axis = axes_[axes_.size() - count + i];
      axis = {setup.in[0].shape[static_cast<int>(i) + 2], op.dilations[i], {}};
      for (int64_t position = 0; position < op.output[i]; ++position) {
        const int64_t start = position * op.strides[i] - op.pads[i];
        const auto taps_before = [&](int64_t limit) {
          return std::min(ceil_div(std::max<int64_t>(limit - start, 0), axis.dilation),
                          op.kernel[i]);
        };
        const int64_t taps = taps_before(axis.in) - taps_before(0);
        const bool count_pads = op.kind == fb::PoolKind::AverageWithPadding;
        axis.reaches.push_back({start + taps_before(0) * axis.dilation, taps,
                                count_pads ? taps_before(axis.in + op.pads[count + i]) : taps});
      }
    }
    if (setup.in[0].type == Type::I8 && !is_max_) {
      from_ = checked_quant(op.from);
      to_ = checked_quant(op.to);
      require(std::isfinite(from_.scale / to_.scale), "its scales are too far apart");
    }
  }

  int64_t scratch_bytes() const override {
    return is_max_ ? axes_[2].in * kLanes * int64_t{sizeof(float)} : 0;
  }

  void run(const Call& call) const override {
    if (call.in[0].type == Type::F16) return run_as<int16_t, kLanes / 2>(call);
    if (call.in[0].lanes == kLanes / 2)
      return call.in[0].type == Type::I8 ? run_as<int8_t, kLanes / 2>(call)
                                         : run_as<float, kLanes / 2>(call);
    const bool blocked = call.in[0].lanes != 0;
    if (call.in[0].type == Type::F32)
      return blocked ? run_as<float, kLanes>(call) : run_as<float, 1>(call);
    blocked ? run_as<int8_t, kLanes>(call) : run_as<int8_t, 1>(call);
  }

 private:
  using Window = std::array<Reach, 3>;

  template <class T, int Lanes>
  void run_as(const Call& call) const {
    const auto& [z, y, x] = axes_;
    const int64_t height = std::ssize(y.reaches);
    const int64_t width = std::ssize(x.reaches);
    const int64_t plane_rows = std::ssize(z.reaches) * height;
    const int64_t planes = call.in[0].stored_shape().count(0, 2);
    const int64_t row_cost = 4 * width * y.reaches[0].taps * x.reaches[0].taps;
    for_ranges(
        call.pool, planes * plane_rows, row_cost, [&](int64_t first, int64_t end, int worker) {
          for (int64_t row = first; row < end; ++row) {
            const T* plane = call.in[0].as<T>() + row / plane_rows * z.in * y.in * x.in * Lanes;
            T* out = call.out[0].as<T>() + row * width * Lanes;
            Window window = {z.reaches[row % plane_rows / height], y.reaches[row % height], {}};
            if (is_max_) {
              maximum<T, Lanes>(plane, window, call.scratch(worker), out);
              continue;
            }
            for (const Reach& reach : x.reaches) {
              window[2] = reach;
              average<T, Lanes>(plane, window, out);
              out += Lanes;
            }
          }
        });
  }

  template <int Lanes, class T, class Visit>
  void visit_taps(const T* plane, const Window& window, Visit visit) const {
    const auto& [z, y, x] = axes_;
    for (int64_t i = 0; i < window[0].taps; ++i) {
      for (int64_t j = 0; j < window[1].taps; ++j) {
        const int64_t row =
            (window[0].first + i * z.dilation) * y.in + window[1].first + j * y.dilation;
        for (int64_t k = 0; k < window[2].taps; ++k) {
          const T* tap = plane + (row * x.in + window[2].first + k * x.dilation) * Lanes;
#pragma GCC unroll 1  // unrolled first, it would not be vectorised
          for (int lane = 0; lane < Lanes; ++lane) visit(lane, tap[lane]);
        }
      }
    }
  }

  // A whole output row: first the maximum of the window's rows, into `line`, then along it.
  template <class T, int Lanes>
  void maximum(const T* plane, const Window& window, std::byte* scratch, T* out) const {
    using Pixel = Comparable<T, Lanes>;
    auto* line = reinterpret_cast<Pixel*>(scratch);
    const auto& [z, y, x] = axes_;
    const int64_t width = x.in;
    const int64_t step = x.dilation;
    std::fill_n(line, width, Pixel::lowest());
    for (int64_t i = 0; i < window[0].taps; ++i) {
      for (int64_t j = 0; j < window[1].taps; ++j) {
        const int64_t row =
            (window[0].first + i * z.dilation) * y.in + window[1].first + j * y.dilation;
        for (int64_t at = 0; at < width; ++at)
          line[at].raise(Pixel::load(plane + (row * width + at) * Lanes));
      }
    }
    for (const Reach reach : x.reaches) {
      Pixel best = Pixel::lowest();
      for (int64_t k = 0; k < reach.taps; ++k) best.raise(line[reach.first + k * step]);
      best.store(out);
      out += Lanes;
    }
  }

  template <class T, int Lanes>
  void average(const T* plane, const Window& window, T* out) const {
    // An integer sum of up to 2^24 bytes is exact; a longer one wraps rather than traps.
    std::array<std::conditional_t<std::is_integral_v<T>, uint32_t, float>, Lanes> sums{};
    visit_taps<Lanes>(plane, window, [&](int lane, T value) { sums[lane] += value; });
    float divisor = 1;
    for (const Reach& reach : window)
      divisor *= static_cast<float>(std::max<int64_t>(reach.counted, 1));
    for (int lane = 0; lane < Lanes; ++lane) {
      if constexpr (std::is_integral_v<T>) {
        const int64_t sum = static_cast<int32_t>(sums[lane]) -
                            window[0].taps * window[1].taps * window[2].taps * from_.zero;
        const float steps =
            std::nearbyint(static_cast<float>(sum) * (from_.scale / (to_.scale * divisor)));
        out[lane] = static_cast<T>(std::clamp(steps + static_cast<float>(to_.zero), -128.F, 127.F));
      } else {
        out[lane] = sums[lane] / divisor;
      }
    }
  }

  bool is_max_;
  std::array<Axis, 3> axes_;
  kernels::Quant from_{}, to_{};
};

}  // namespace

extern const OpDef kPoolOp = define_op<fb::PoolT, Pool>(kBlocked);

}  // namespace knap
