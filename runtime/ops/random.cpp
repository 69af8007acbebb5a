// Noise without state: each value is a hash of the key, the run's number and its position.
#include <cmath>
#include <numbers>

#include "runtime/ops/op.h"

namespace knap {
namespace {

// One step of SplitMix64.
uint64_t scrambled(uint64_t state, uint64_t step) {
  uint64_t bits = state + (step + 1) * 0x9e3779b97f4a7c15U;
  bits = (bits ^ (bits >> 30)) * 0xbf58476d1ce4e5b9U;
  bits = (bits ^ (bits >> 27)) * 0x94d049bb133111ebU;
  return bits ^ (bits >> 31);
}

// From the low 23 bits. Never 0 or 1.
float open_fraction(uint64_t bits) {
  return (static_cast<float>(static_cast<uint32_t>(bits) & 0x7fffff) + 0.5F) * 0x1p-23F;
}

struct Random {
  static Types infer(const fb::RandomT& op, const Types& in) {
    require_inputs(in, 1);
    require_type(in[0], {Type::I64});
    return {{Type::F32, op.shape}};
  }

  static void run(const fb::RandomT& op, const Call& call) {
    uint64_t stream = call.run_number;
    for (const uint64_t part : std::span(call.in[0].as<uint64_t>(), call.in[0].shape.count()))
      stream = scrambled(scrambled(stream, 0), part);
    auto* out = call.out[0].as<float>();
    for (int64_t i = 0, count = call.out[0].shape.count(); i < count; ++i) {
      const uint64_t bits = scrambled(stream, i);
      out[i] = open_fraction(bits);
      if (!op.normal) continue;
      // Box and Muller's transform.
      out[i] = std::sqrt(-2 * std::log(out[i])) *
               std::cos(2 * std::numbers::pi_v<float> * open_fraction(bits >> 32));
    }
  }
};

}  // namespace

extern const OpDef kRandomOp = define_op<fb::RandomT, Random>(kDenseOnly | kNeverFolded);

}  // namespace knap
