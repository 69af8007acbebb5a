#include "compiler/plan/half_limits.h"

#include <cmath>

#include "compiler/ir/fold.h"
#include "compiler/partition/fp16_scaling.h"

namespace knap::plan {
namespace {

// Checkpoints lie close enough that peaks of this size pass. Most activations do.
constexpr float kUsualPeak = 64;
// For the roundings in one layer.
constexpr float kRoundingSlack = 1.002F;
constexpr size_t kMostCheckpoints = 32;  // for one bound

// At most slope * peak + offset, for the largest peak of some checkpoints.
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

// Of a tensor's magnitudes.
struct Bound {
  std::set<ir::ValueId> checkpoints;
  bool has_negatives = true;
  std::vector<Line> channels;

  Line whole() const {
    Line all;
    for (const Line& line : channels) all.cover(line);
    return all;
  }
};

// How far one channel's sums can go each way.
struct Swing {
  Line up, down;
  float gain = 0, bias = 0;  // the magnitudes of its weights, summed, and of its bias
};

// How a layer's result depends on its sums.
class Response {
 public:
  explicit Response(const fb::ConvT& op) : op_(op) {
    const fb::UnaryKind kind = op.activation.kind();
    is_relu_ = kind == fb::UnaryKind::Clip && op.activation.alpha() == 0;
    is_table_ = !is_relu_ && kind != fb::UnaryKind::Identity && kind != fb::UnaryKind::LeakyRelu;
    if (!is_table_) return;
    // A table's function is positive, flat far below zero and straight far above.
    std::vector<float> inputs;
    for (int step = -128; step <= 128; ++step) inputs.push_back(static_cast<float>(step) / 4);
    const std::vector<float> results = ir::evaluate(ir::Curve::of(op), inputs);
    table_.slope = std::max((results.back() - results[results.size() - 2]) * 4, 0.F);
    for (size_t i = 0; i < inputs.size(); ++i)
      table_.offset =
          std::max(table_.offset, 2 * (results[i] - table_.slope * std::max(inputs[i], 0.F)));
    loses_tiny_sums_ = ir::evaluate(op.activation, {0})[0] == 0;
  }

  bool has_negatives() const { return !is_relu_ && !is_table_; }
  bool loses_tiny_sums() const { return loses_tiny_sums_; }

  Line of(const Swing& swing, size_t channel) const {
    Line line{0, is_table_ ? table_.offset : 0};
    line.add(is_table_ ? table_.slope : 1, swing.up);
    // The clip comes before the rounding to FP16.
    if (is_relu_ && op_.activation.beta() <= kUsualPeak) return {0, op_.activation.beta()};
    if (!has_negatives()) return line;
    const bool leaks = op_.activation.kind() == fb::UnaryKind::LeakyRelu;
    const float slope =
        op_.slopes.empty() ? (leaks ? op_.activation.alpha() : 1) : op_.slopes[channel];
    Line below;
    below.add(std::abs(slope), swing.down);
    line.cover(below);
    return line;
  }

 private:
  const fb::ConvT& op_;
  bool is_relu_, is_table_, loses_tiny_sums_ = false;
  Line table_;
};

class LimitFinder {
 public:
  explicit LimitFinder(const ir::Graph& graph) : graph_(graph) {}

  std::map<ir::ValueId, HalfLimits> run() {
    for (const ir::NodeId id : graph_.order()) {
      const ir::Node& node = graph_[id];
      if (!node.assignment.has_half_tensors()) continue;
      for (const ir::ValueId input : node.inputs) {
        if (graph_[input].is_constant()) continue;
        if (!bounds_.contains(input)) start_from_cpu(input);
        if (node.as<fb::ConvT>() == nullptr && !only_moves(node))
          limits_[input].floor = std::max(limits_[input].floor, kSmallestNormalHalf);
      }
      add(node);
    }
    for (const auto& [value, source, floor] : floors_) {
      if (value == source || limits_[value].floor > 0)
        limits_[source].floor = std::max(limits_[source].floor, floor);
    }
    return std::move(limits_);
  }

 private:
  static bool only_moves(const ir::Node& node) {
    using enum fb::Op;
    constexpr std::array kKinds{Concat, Slice, Pool, Remap, Interpolate, DepthToSpace};
    return std::ranges::count(kKinds, node.op.type) > 0;
  }

  void start_at(ir::ValueId value, bool has_negatives = true) {
    limits_[value].is_checkpoint = true;
    bounds_[value] = {{value}, has_negatives, std::vector(graph_[value].shape[1], Line{1, 0})};
  }

  void start_from_cpu(ir::ValueId value) {
    const auto* image = graph_.produced_by<fb::ImageT>(value);
    limits_[value].is_converted = image == nullptr;
    if (image == nullptr) return start_at(value);
    float peak = 0;
    for (size_t c = 0; c < image->mean.size(); ++c) {
      const float mean = image->mean[c];
      peak = std::max(peak, std::max(mean, 255 - mean) / std::abs(image->deviation[c]));
    }
    bounds_[value].channels.assign(graph_[value].shape[1], {0, peak});
  }

  void add(const ir::Node& node) {
    const ir::ValueId result = node.outputs[0];
    HalfLimits& limits = limits_[result];
    limits.is_converted = std::ranges::any_of(graph_[result].readers, [&](ir::NodeId id) {
      return !graph_[id].assignment.has_half_tensors();
    });
    if (limits.is_converted) limits.floor = kSmallestNormalHalf;
    std::optional<Bound> bound = bound_of(node);
    if (!bound || limits.is_converted) return start_at(result, !bound || bound->has_negatives);
    if (only_moves(node)) {
      bounds_[result] = std::move(*bound);
      return;
    }
    float ceiling = kLargestHalf;
    for (Line& line : bound->channels) {
      line.add(kRoundingSlack - 1, line);
      const float room = kLargestHalf - line.offset;
      // NaN fails too.
      ceiling = room >= line.slope * kUsualPeak ? std::min(ceiling, room / line.slope) : 0;
      if (ceiling == 0) break;
    }
    if (ceiling == 0 || bound->checkpoints.size() > kMostCheckpoints)
      return start_at(result, bound->has_negatives);
    for (const ir::ValueId checkpoint : bound->checkpoints) {
      HalfLimits& source = limits_[checkpoint];
      if (ceiling < kLargestHalf) source.covers.push_back(result);
      source.ceiling = std::min(source.ceiling, ceiling);
    }
    bounds_[result] = std::move(*bound);
  }

  std::optional<Bound> bound_of(const ir::Node& node) {
    const int64_t channels = graph_[node.outputs[0]].shape[1];
    if (node.as<fb::SoftmaxT>() != nullptr)
      return Bound{{}, false, std::vector(channels, Line{0, 1})};
    Bound bound{{}, false};
    for (const ir::ValueId input : node.inputs) {
      if (graph_[input].is_constant()) continue;
      const Bound& given = bounds_.at(input);
      bound.checkpoints.insert(given.checkpoints.begin(), given.checkpoints.end());
      bound.has_negatives |= given.has_negatives;
      bound.channels.insert(bound.channels.end(), given.channels.begin(), given.channels.end());
    }
    if (node.as<fb::ConvT>() != nullptr) return convolved(node, std::move(bound));
    if (const auto* binary = node.as<fb::BinaryT>()) return combined(*binary, std::move(bound));
    if (!only_moves(node)) return std::nullopt;
    if (node.as<fb::DepthToSpaceT>() != nullptr) bound.channels.assign(channels, bound.whole());
    if (const auto* slice = node.as<fb::SliceT>())
      bound.channels.erase(bound.channels.begin(), bound.channels.begin() + slice->starts[1]);
    bound.channels.resize(channels);
    return bound;
  }

  // `bound` has the channels of both operands.
  static std::optional<Bound> combined(const fb::BinaryT& op, Bound bound) {
    const size_t channels = bound.channels.size() / 2;
    for (size_t c = 0; c < channels; ++c) {
      Line& a = bound.channels[c];
      const Line b = bound.channels[channels + c];
      a.offset += std::abs(op.offset);
      if (op.kind != fb::BinaryKind::Mul) {
        op.kind <= fb::BinaryKind::Sub ? a.add(1, b) : a.cover(b);
      } else if (a.slope == 0 || b.slope == 0) {
        a = {a.slope * b.offset + b.slope * a.offset, a.offset * b.offset};
      } else {
        return std::nullopt;
      }
    }
    bound.channels.resize(channels);
    bound.has_negatives |= op.kind == fb::BinaryKind::Sub || op.offset != 0;
    return bound;
  }

  Bound convolved(const ir::Node& node, Bound bound) {
    const fb::ConvT& op = *node.as<fb::ConvT>();
    const Response response(op);
    std::vector<Swing> swings = swings_of(node);
    note_floors(node, swings, response);
    const Bound* residual = node.inputs.size() > 3 ? &bounds_.at(node.inputs[3]) : nullptr;
    bound.has_negatives = response.has_negatives() ||
                          (op.residual == fb::Residual::AfterActivation && residual->has_negatives);
    bound.channels.clear();
    for (size_t k = 0; k < swings.size(); ++k) {
      if (op.residual == fb::Residual::BeforeActivation) {
        swings[k].up.add(1, residual->channels[k]);
        swings[k].down.add(1, residual->channels[k]);
      }
      Line& line = bound.channels.emplace_back(response.of(swings[k], k));
      if (op.residual == fb::Residual::AfterActivation) line.add(1, residual->channels[k]);
    }
    if (bound.whole().slope == 0) bound.checkpoints.clear();
    return bound;
  }

  void note_floors(const ir::Node& conv, const std::vector<Swing>& swings,
                   const Response& response) {
    // Next to a bias, what FP16 loses of a tiny input does not show.
    if (std::ranges::any_of(swings, [](const Swing& swing) {
          return swing.bias < 2 * kSmallestNormalHalf * swing.gain;
        }))
      limits_[conv.inputs[0]].floor = std::max(limits_[conv.inputs[0]].floor, kSmallestNormalHalf);
    const std::set<ir::ValueId>& sources = bounds_.at(conv.inputs[0]).checkpoints;
    Line all;
    for (const Swing& swing : swings) {
      all.cover(swing.up);
      all.cover(swing.down);
    }
    if (sources.size() != 1 || all.slope == 0 || conv.inputs.size() > 3) return;
    // Below such a peak all sums are too small, as a bound is seldom half reached.
    const ir::ValueId source = *sources.begin();
    floors_.emplace_back(conv.outputs[0], source,
                         (2 * kSmallestNormalHalf - all.offset) / all.slope);
    if (response.loses_tiny_sums())
      floors_.emplace_back(source, source,
                           (4 * partition::kLeastTableInput - all.offset) / all.slope);
  }

  std::vector<Swing> swings_of(const ir::Node& conv) const {
    const fb::ConvT& op = *conv.as<fb::ConvT>();
    const Bound& input = bounds_.at(conv.inputs[0]);
    const bool has_negatives = input.has_negatives || op.pad_half < 0;
    const ir::Value& weights = graph_[conv.inputs[1]];
    const int64_t group_in = weights.shape[1], group_out = weights.shape[0] / op.groups;
    const int64_t taps = weights.shape.count(2, 4);
    const uint16_t* weight = weights.elements<uint16_t>().data();
    std::vector<Swing> swings;
    for (int64_t k = 0; k < weights.shape[0]; ++k) {
      const float bias = graph_[conv.inputs[2]].elements<float>()[k];
      Swing swing{{0, std::max(bias, 0.F)}, {0, std::max(-bias, 0.F)}, 0, std::abs(bias)};
      for (int64_t c = 0; c < group_in; ++c) {
        float sum = 0, gain = 0;
        for (int64_t tap = 0; tap < taps; ++tap) {
          const float value = half_to_float(*weight++);
          sum += value;
          gain += std::abs(value);
        }
        Line in = input.channels[k / group_out * group_in + c];
        in.cover({0, std::abs(op.pad_half)});
        swing.up.add(has_negatives ? gain : (gain + sum) / 2, in);
        swing.down.add(has_negatives ? gain : (gain - sum) / 2, in);
        swing.gain += gain;
      }
      swings.push_back(swing);
    }
    return swings;
  }

  const ir::Graph& graph_;
  std::map<ir::ValueId, HalfLimits> limits_;
  std::map<ir::ValueId, Bound> bounds_;
  // If the first value has a floor, or is the checkpoint, the checkpoint gets this one.
  std::vector<std::tuple<ir::ValueId, ir::ValueId, float>> floors_;
};

}  // namespace

std::map<ir::ValueId, HalfLimits> find_half_limits(const ir::Graph& graph) {
  return LimitFinder(graph).run();
}

}  // namespace knap::plan
