#include "runtime/half_limits.h"

#include <cmath>

#include "runtime/core/half.h"
#include "runtime/ops/peaks.h"

namespace knap {
namespace {

constexpr float kLargestHalf = 65504;
constexpr float kSmallestNormalHalf = 0x1p-14F;
// Checkpoints lie close enough that a peak of this size passes. Most activations do.
constexpr float kUsualPeak = 64;
// For the roundings in one layer.
constexpr float kRoundingSlack = 1.002F;

// At most slope * peak + offset, for the peak of a checkpoint.
struct Line {
  float slope = 0, offset = 0;

  void add(float gain, Line other) {
    slope += gain * other.slope;
    offset += gain * other.offset;
  }
  void cover(Line other) {
    slope = std::max(slope, other.slope);
    offset = std::max(offset, other.offset);
  }
};

struct Bound {
  uint32_t checkpoint = 0;
  bool has_negatives = true;
  std::vector<Line> channels;  // none on the checkpoint itself
};

// How far one channel's sums can go each way.
struct Swing {
  Line up, down;
  float gain = 0, bias = 0;  // the magnitudes of its weights, summed, and of its bias
};

class LimitFinder {
 public:
  explicit LimitFinder(const Program& program)
      : program_(program),
        plan_(program.plan()),
        limits_(plan_.tensors.size()),
        bounds_(plan_.tensors.size()) {}

  std::vector<HalfLimits> run() {
    find_uses();
    if (!all_can_widen()) return std::vector<HalfLimits>(limits_.size());
    std::vector<std::pair<const fb::StepT*, float>> floors;
    for (const auto& step : plan_.steps) {
      // Nothing bounds another operator's result.
      if (computes_in_halves(*step) && step->op.type != fb::Op::Conv) start_at(step->outputs[0]);
      if (!is_half_convolution(*step)) continue;
      const uint32_t input = step->inputs[0];
      if (bounds_[input].channels.empty()) start_at(input);
      const std::vector<Swing> swings = swings_of(*step);
      // Next to a bias, what FP16 loses of a tiny input does not show.
      if (std::ranges::any_of(swings, [](const Swing& swing) {
            return swing.bias < 2 * kSmallestNormalHalf * swing.gain;
          }))
        limits_[input].floor = kSmallestNormalHalf;
      floors.emplace_back(step.get(), peak_for_normal_sums(swings));
      bound_output(*step, swings);
    }
    for (const auto& [step, floor] : floors) {
      HalfLimits& source = limits_[bounds_[step->inputs[0]].checkpoint];
      if (limits_[step->outputs[0]].floor > 0) source.floor = std::max(source.floor, floor);
    }
    for (const auto& step : plan_.steps) {
      if (!moves_halves(*step)) continue;
      limits_[step->outputs[0]].floor = limits_[step->inputs[0]].floor;
      limits_[step->outputs[0]].ceiling = limits_[step->inputs[0]].ceiling;
    }
    return std::move(limits_);
  }

 private:
  bool is_half_convolution(const fb::StepT& step) const {
    return step.op.type == fb::Op::Conv && computes_in_halves(step);
  }

  // A model's own float16 tensors are only ever converted or moved.
  bool computes_in_halves(const fb::StepT& step) const {
    const fb::Op op = step.op.type;
    return (op == fb::Op::Conv || op == fb::Op::Binary || op == fb::Op::Unary) &&
           program_.view(step.inputs[0]).type == Type::F16 &&
           program_.view(step.outputs[0]).lanes != 0;
  }

  bool moves_halves(const fb::StepT& step) const {
    return step.op.type == fb::Op::Relayout && limits_[step.inputs[0]].can_widen;
  }

  static std::span<const uint32_t> activations_of(const fb::StepT& step) {
    return std::span(step.inputs).first(step.op.type == fb::Op::Conv ? 1 : step.inputs.size());
  }

  void find_uses() {
    for (const auto& step : plan_.steps) {
      if (!computes_in_halves(*step) && !moves_halves(*step)) continue;
      limits_[step->outputs[0]].can_widen = true;
      for (const uint32_t input : activations_of(*step)) {
        limits_[input].can_widen = true;
        limits_[input].read_as_halves |= computes_in_halves(*step);
      }
    }
    for (const auto& step : plan_.steps) {
      if (is_half_convolution(*step)) continue;
      for (const uint32_t input : step->inputs) {
        limits_[input].read_by_cpu |= !computes_in_halves(*step);
        limits_[input].floor = kSmallestNormalHalf;
      }
    }
  }

  // It is so in whatever the compiler writes.
  bool all_can_widen() const {
    return std::ranges::all_of(plan_.steps, [&](const auto& step) {
      const auto is_half = [&](uint32_t tensor) { return limits_[tensor].can_widen; };
      const auto is_outside = [&](uint32_t tensor) {
        return is_half(tensor) && plan_.tensors[tensor]->space != fb::Space::Arena;
      };
      const auto has = [&](const auto& kind) {
        return std::ranges::any_of(step->inputs, kind) || std::ranges::any_of(step->outputs, kind);
      };
      if (has(is_outside)) return false;
      return !has(is_half) || computes_in_halves(*step) || step->op.type == fb::Op::Cast ||
             (moves_halves(*step) && is_half(step->outputs[0]));
    });
  }

  void start_at(uint32_t tensor) {
    limits_[tensor].is_checkpoint = true;
    bounds_[tensor].checkpoint = tensor;
    bounds_[tensor].channels.clear();
  }

  std::vector<Swing> swings_of(const fb::StepT& step) const {
    const Bound& input = bounds_[step.inputs[0]];
    const View& weights = program_.view(step.inputs[1]);
    const int64_t group_in = weights.shape[1];
    const int64_t group_out = weights.shape[0] / step.op.AsConv()->groups;
    const int64_t taps = weights.shape.count(2, 4);
    const uint16_t* weight = weights.as<uint16_t>();
    std::vector<Swing> swings(weights.shape[0]);
    for (int64_t k = 0; k < std::ssize(swings); ++k) {
      const float bias = program_.view(step.inputs[2]).as<float>()[k];
      Swing swing{{0, std::max(bias, 0.F)}, {0, std::max(-bias, 0.F)}, 0, std::abs(bias)};
      for (int64_t c = 0; c < group_in; ++c) {
        float sum = 0, gain = 0;
        for (int64_t tap = 0; tap < taps; ++tap) {
          const float value = half_to_float(*weight++);
          sum += value;
          gain += std::abs(value);
        }
        const Line in =
            input.channels.empty() ? Line{1, 0} : input.channels[k / group_out * group_in + c];
        swing.up.add(input.has_negatives ? gain : (gain + sum) / 2, in);
        swing.down.add(input.has_negatives ? gain : (gain - sum) / 2, in);
        swing.gain += gain;
      }
      swings[k] = swing;
    }
    return swings;
  }

  // Below this peak of the checkpoint all sums are subnormal, as a bound is seldom half reached.
  static float peak_for_normal_sums(const std::vector<Swing>& swings) {
    Line all;
    for (const Swing& swing : swings) {
      all.cover(swing.up);
      all.cover(swing.down);
    }
    return all.slope > 0 ? (2 * kSmallestNormalHalf - all.offset) / all.slope : 0;
  }

  void bound_output(const fb::StepT& step, const std::vector<Swing>& swings) {
    const fb::Function& activation = step.op.AsConv()->activation;
    const bool is_relu = activation.kind() == fb::UnaryKind::Clip && activation.alpha() == 0;
    const uint32_t output = step.outputs[0];
    Bound bound{bounds_[step.inputs[0]].checkpoint, !is_relu, {}};
    bool is_proven = is_relu || activation.kind() == fb::UnaryKind::Identity;
    float ceiling = kLargestHalf;
    for (const Swing& swing : swings) {
      Line sums = swing.up;
      if (!is_relu) sums.cover(swing.down);
      // The clip comes before the rounding to FP16.
      if (is_relu && activation.beta() <= kUsualPeak) sums = {0, activation.beta()};
      Line& line = bound.channels.emplace_back();
      line.add(kRoundingSlack, sums);
      is_proven &= line.slope * kUsualPeak + line.offset <= kLargestHalf;
      if (line.slope > 0) ceiling = std::min(ceiling, (kLargestHalf - line.offset) / line.slope);
    }
    const uint32_t source = bound.checkpoint;
    bounds_[output] = std::move(bound);
    if (limits_[output].read_by_cpu || !is_proven) return start_at(output);
    limits_[source].ceiling = std::min(limits_[source].ceiling, ceiling);
  }

  const Program& program_;
  const fb::PlanT& plan_;
  std::vector<HalfLimits> limits_;
  std::vector<Bound> bounds_;
};

}  // namespace

bool has_lost_weights(const Call& layer, int64_t groups) {
  const float peak = finite_peak(layer.in[0], layer.pool);
  // A lost weight is up to 2^-25, so this leaves about a thousandth of the result in doubt.
  if (peak <= kLargestHalf || peak <= 0x1p15F * finite_peak(layer.out[0], layer.pool)) return false;
  const View& weights = layer.in[1];
  const int64_t group_out = weights.shape[0] / groups, taps = weights.shape.count(2, 4);
  for (int64_t c = 0; c < layer.in[0].shape[1]; ++c) {
    uint32_t exponents = 0;
    for (int64_t k = c / weights.shape[1] * group_out, end = k + group_out; k < end; ++k) {
      const uint16_t* slice =
          weights.as<uint16_t>() + (k * weights.shape[1] + c % weights.shape[1]) * taps;
      for (int64_t tap = 0; tap < taps; ++tap) exponents |= slice[tap] & 0x7c00U;
    }
    if (exponents == 0) return true;
  }
  return false;
}

std::vector<HalfLimits> find_half_limits(const Program& program) {
  return LimitFinder(program).run();
}

}  // namespace knap
