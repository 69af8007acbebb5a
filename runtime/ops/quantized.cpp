// Elementwise operators into, out of and within INT8.
#include <cmath>

#include "runtime/core/buffer.h"
#include "runtime/ops/peaks.h"
#include "runtime/ops/strided.h"

namespace knap {
namespace {

TensorType retyped(const Types& in, Type from, Type to) {
  require_inputs(in, 1);
  require_type(in[0], {from});
  return {to, in[0].shape, in[0].lanes};
}

struct Quantize {
  static Types infer(const fb::QuantizeT& op, const Types& in) {
    checked_quant(op.quant);
    return {retyped(in, Type::F32, Type::I8)};
  }

  static void run(const fb::QuantizeT& op, const Call& call) {
    const kernels::Quant quant = checked_quant(op.quant);
    std::atomic<bool> met_nan = false;
    map_elements(call, [&](const void* const* in, void* out, int64_t count) {
      if (call.kernels.quantize(quant, static_cast<const float*>(in[0]), static_cast<int8_t*>(out),
                                count))
        met_nan = true;
    });
    if (met_nan && call.findings != nullptr) call.findings->lost_nan = holds_nan(call.in[0]);
  }
};

struct Dequantize {
  static Types infer(const fb::DequantizeT& op, const Types& in) {
    checked_quant(op.quant);
    return {retyped(in, Type::I8, Type::F32)};
  }

  static void run(const fb::DequantizeT& op, const Call& call) {
    const kernels::Quant quant = checked_quant(op.quant);
    map_elements(call, [&](const void* const* in, void* out, int64_t count) {
      call.kernels.dequantize(quant, static_cast<const int8_t*>(in[0]), static_cast<float*>(out),
                              count);
    });
  }
};

class Lookup : public Kernel {
 public:
  static Types infer(const fb::LookupT& op, const Types& in) {
    require(op.bytes.size() + op.floats.size() == 256 && op.bytes.empty() != op.floats.empty(),
            "it needs one table of 256 entries");
    return {retyped(in, Type::I8, op.bytes.empty() ? Type::F32 : Type::I8)};
  }

  Lookup(const fb::LookupT& op, const Setup& /*setup*/)
      : bytes_(op.bytes), floats_(int64_t{2} * 256 * sizeof(float)) {
    std::ranges::copy(op.floats, floats_.as<float>());
    for (int i = 0; i < 1024; ++i) floats_.data()[1024 + i] = floats_.data()[i % 256 * 4 + i / 256];
  }

  void run(const Call& call) const override {
    map_elements(call, [&](const void* const* in, void* out, int64_t count) {
      const auto* index = static_cast<const int8_t*>(in[0]);
      bytes_.empty()
          ? call.kernels.lookup_f32(floats_.as<float>(), index, static_cast<float*>(out), count)
          : call.kernels.lookup_i8(bytes_.data(), index, static_cast<int8_t*>(out), count);
    });
  }

 private:
  const std::vector<int8_t>& bytes_;
  Buffer floats_;
};

using Kind = fb::BinaryKind;

void require_int8_kind(Kind kind) {
  require(kind <= Kind::Max && kind != Kind::Div, "it has no such function of INT8 tensors");
}

// Rounding keeps the order, so each side of a maximum can be rounded by itself.
class Extreme {
 public:
  // `round(side, byte)` gives the result for that byte.
  template <class Round>
  Extreme(Kind kind, const Round& round) : is_max_(kind == Kind::Max) {
    for (int side = 0; side < 2; ++side) {
      for (int byte = -128; byte < 128; ++byte) tables_[side][byte + 128] = round(side, byte);
    }
  }

  void run(const Call& call) const {
    map_elements(call, [&](const void* const* in, void* out, int64_t count) {
      constexpr int64_t kPiece = 1024;
      std::array<std::array<int8_t, kPiece>, 2> sides;
      for (int64_t at = 0; at < count; at += kPiece) {
        const int64_t taken = std::min(kPiece, count - at);
        for (int side = 0; side < 2; ++side) {
          call.kernels.lookup_i8(tables_[side].data(), static_cast<const int8_t*>(in[side]) + at,
                                 sides[side].data(), taken);
        }
        std::transform(sides[0].begin(), sides[0].begin() + taken, sides[1].begin(),
                       static_cast<int8_t*>(out) + at, [is_max = is_max_](int8_t a, int8_t b) {
                         return is_max ? std::max(a, b) : std::min(a, b);
                       });
      }
    });
  }

 private:
  bool is_max_;
  std::array<std::array<int8_t, 256>, 2> tables_;
};

int8_t to_byte(double level) { return static_cast<int8_t>(std::clamp(level, -128.0, 127.0)); }

struct QuantizedBinary {
  static bool takes_blocks(const fb::QuantizedBinaryT& /*op*/, const Types& in) {
    return layouts_agree(in);
  }

  static Types infer(const fb::QuantizedBinaryT& op, const Types& in) {
    require_inputs(in, 2);
    for (const TensorType& input : in) require_type(input, {Type::I8});
    for (const fb::Quant& quant : {op.a, op.b, op.to}) checked_quant(quant);
    require_int8_kind(op.kind);
    return {elementwise_type(Type::I8, in)};
  }

  static void run(const fb::QuantizedBinaryT& op, const Call& call) {
    if (op.kind >= Kind::Min) {
      return Extreme(op.kind,
                     [&](int side, int byte) {
                       const fb::Quant& from = side == 0 ? op.a : op.b;
                       const double real = (byte - from.zero()) * double{from.scale()};
                       return to_byte(std::nearbyint(real / op.to.scale()) + op.to.zero());
                     })
          .run(call);
    }
    const bool adds = op.kind != Kind::Mul;
    const auto gain = [&](bool used, float scale) { return used ? scale / op.to.scale() : 0; };
    const kernels::Combination how{op.a.zero(),
                                   op.b.zero(),
                                   op.to.zero(),
                                   gain(adds, op.a.scale()),
                                   gain(adds, op.kind == Kind::Sub ? -op.b.scale() : op.b.scale()),
                                   gain(!adds, op.a.scale() * op.b.scale())};
    map_elements(call, [&](const void* const* in, void* out, int64_t count) {
      call.kernels.combine(how, static_cast<const int8_t*>(in[0]),
                           static_cast<const int8_t*>(in[1]), static_cast<int8_t*>(out), count);
    });
  }
};

struct NpuBinary {
  static bool takes_blocks(const fb::NpuBinaryT& /*op*/, const Types& in) {
    return layouts_agree(in);
  }

  static Types infer(const fb::NpuBinaryT& op, const Types& in) {
    require_inputs(in, 2);
    for (const TensorType& input : in) require_type(input, {Type::I8});
    require_int8_kind(op.kind);
    return {elementwise_type(Type::I8, in)};
  }

  static void run(const fb::NpuBinaryT& op, const Call& call) {
    const kernels::NpuPair pair{op.zero_a, op.zero_b, op.gain_a, op.gain_b, npu_output(op.output)};
    const auto counts = [&](int side, int byte) {
      return side == 0 ? (byte - pair.zero_a) * pair.gain_a : (byte - pair.zero_b) * pair.gain_b;
    };
    const auto output = [&](int value) {
      return to_byte(std::round(value * pair.output.gain) + pair.output.zero);
    };
    if (op.kind >= Kind::Min)
      return Extreme(op.kind, [&](int side, int byte) { return output(counts(side, byte)); })
          .run(call);
    const auto kernel = op.kind == Kind::Add ? call.kernels.npu_add : call.kernels.npu_multiply;
    map_elements(call, [&](const void* const* in, void* out, int64_t count) {
      const auto* a = static_cast<const int8_t*>(in[0]);
      const auto* b = static_cast<const int8_t*>(in[1]);
      if (op.kind != Kind::Sub) return kernel(pair, a, b, static_cast<int8_t*>(out), count);
      std::transform(a, a + count, b, static_cast<int8_t*>(out),
                     [&](int8_t x, int8_t y) { return output(counts(0, x) - counts(1, y)); });
    });
  }
};

}  // namespace

extern const OpDef kNpuBinaryOp = define_op<fb::NpuBinaryT, NpuBinary>(kStrided | kBlocked);
extern const OpDef kQuantizeOp = define_op<fb::QuantizeT, Quantize>(kStrided | kBlocked);
extern const OpDef kDequantizeOp = define_op<fb::DequantizeT, Dequantize>(kStrided | kBlocked);
extern const OpDef kLookupOp = define_op<fb::LookupT, Lookup>(kStrided | kBlocked);
extern const OpDef kQuantizedBinaryOp =
    define_op<fb::QuantizedBinaryT, QuantizedBinary>(kStrided | kBlocked | kInPlace);

}  // namespace knap
