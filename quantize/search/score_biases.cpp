#include "quantize/search/score_biases.h"

#include <cmath>

#include "compiler/ir/tables.h"
#include "compiler/partition/conversions.h"
#include "compiler/passes/match.h"
#include "quantize/analysis/trial.h"
#include "quantize/rewrite/rewrite.h"
#include "quantize/samples/samples.h"

namespace knap::quantize {
namespace {

using ir::ValueId;

// A score is on its function's steep part only where something is found. A channel that is there
// most of the time, as a box's size is, would be fitted to the background, which nobody reads.
constexpr double kMaxSteepShare = 0.25;
// Past this RMS error of a score, finds are lost and not shifted, and a bias would only raise the
// background.
constexpr double kMaxScoreError = 0.1;

// The results of convolutions without an activation, on which no other convolution depends.
std::vector<ValueId> last_results(const ir::Graph& graph) {
  std::vector<ValueId> last;
  std::set<ValueId> earlier;
  const std::vector<ir::NodeId> order = graph.order();
  for (auto id = order.rbegin(); id != order.rend(); ++id) {
    const ir::Node& node = graph[*id];
    const auto* conv = node.as<fb::ConvT>();
    const bool is_earlier =
        std::ranges::any_of(node.outputs, [&](ValueId value) { return earlier.contains(value); });
    if (conv != nullptr || is_earlier) earlier.insert(node.inputs.begin(), node.inputs.end());
    if (conv != nullptr && !is_earlier && !passes::has_activation(*conv))
      last.push_back(node.outputs[0]);
  }
  return last;
}

// The function that all readers apply, through any views, or else the identity.
fb::Function function_behind(const ir::Graph& graph, ValueId value) {
  const std::vector<fb::Function> all = functions_behind(graph, value);
  const auto is_alike = [&](const fb::Function& one) { return one.kind() == all.back().kind(); };
  return !all.empty() && std::ranges::all_of(all, is_alike) ? all.back() : fb::Function{};
}

// One layer's weighted mean error, for each channel.
class Drift {
 public:
  Drift(const ir::Graph& graph, ValueId result, Range range)
      : shape_(graph[result].shape), quant_(quant_for(range)), channels_(shape_[1]) {
    const std::vector<float> levels =
        ir::evaluate(function_behind(graph, result), ir::real_values(quant_));
    // The two ends stay 0, as no bias mends a clipped value.
    for (size_t i = 1; i + 1 < levels.size(); ++i) {
      const float slope = (levels[i + 1] - levels[i - 1]) / (2 * quant_.scale());
      weights_[i] = std::isfinite(slope * slope) ? slope * slope : 0;
    }
  }

  void add_sample(const float* exact, const float* actual) {
    const int64_t pixels = shape_.count(2, 4);
    const float per_step = 1 / quant_.scale();
    const float origin = static_cast<float>(quant_.zero()) + 128.5F;
    for (int64_t plane = 0; plane < shape_.count(0, 2); ++plane) {
      double error = 0;
      double weight = 0;
      double energy = 0;
      for (int64_t i = plane * pixels; i < (plane + 1) * pixels; ++i) {
        const float level = std::min(std::max(0.F, exact[i] * per_step + origin), 255.F);
        const float share = weights_[static_cast<size_t>(level)];
        error += share * (exact[i] - actual[i]);
        weight += share;
        energy += share * (exact[i] - actual[i]) * (exact[i] - actual[i]);
      }
      Sums& sums = channels_[plane % shape_[1]];
      sums.values += static_cast<double>(pixels);
      sums.energy += energy;
      sums.error += error;
      sums.weight += weight;
      sums.error_squares += error * error;
      sums.products += error * weight;
      sums.weight_squares += weight * weight;
    }
  }

  // Less, down to nothing, as far as the samples disagree and the mean could be chance.
  float correction(size_t channel) const {
    const Sums& sums = channels_[channel];
    const double mean = sums.error / sums.weight;
    const double samples = sums.weight * sums.weight / sums.weight_squares;
    const double steepest = std::ranges::max(weights_);
    if (!std::isnormal(mean) || samples < 2 ||
        sums.weight > kMaxSteepShare * sums.values * steepest ||
        std::sqrt(sums.energy / sums.weight * steepest) > kMaxScoreError)
      return 0;
    const double scatter =
        sums.error_squares - 2 * mean * sums.products + mean * mean * sums.weight_squares;
    const double chance = scatter / (sums.weight * sums.weight) * samples / (samples - 1);
    return static_cast<float>(mean * std::clamp(1 - chance / (mean * mean), 0.0, 1.0));
  }

 private:
  struct Sums {
    double values = 0, error = 0, energy = 0, weight = 0;
    double error_squares = 0, products = 0, weight_squares = 0;
  };

  Shape shape_;
  fb::Quant quant_;
  std::array<float, 256> weights_{};  // by INT8 level
  std::vector<Sums> channels_;
};

}  // namespace

bool correct_score_biases(const ir::Graph& graph, const Calibration& data, const BackEnd& back_end,
                          Scheme& scheme, Log& log) {
  std::vector<ValueId> results = last_results(graph);
  std::erase_if(results, [&](ValueId result) {
    return !scheme.weights.contains(result) || scheme.float_layers.contains(result) ||
           function_behind(graph, result).kind() == fb::UnaryKind::Identity;
  });
  if (results.empty() || data.samples.size() < 2) return false;
  ir::Graph exact = graph;
  std::vector<Drift> drifts;
  for (const ValueId result : results) {
    drifts.emplace_back(graph, result, scheme.ranges.at(result));
    exact.add_output({join_text("last result ", drifts.size()), result});
  }
  ir::Graph rounded = to_int8(exact, scheme);
  back_end.lower_for_search(rounded);
  partition::lay_out(exact);
  Executor reference = executor_for(exact);
  Executor executor = executor_for(rounded);
  const fb::PlanT& ports = reference.program().plan();
  const std::vector<io::Array> wanted = io::arrays_for(ports.outputs);
  const std::vector<io::Array> actual = io::arrays_for(executor.program().plan().outputs);
  for (size_t sample = 0; sample < data.samples.size(); ++sample) {
    log.progress("correcting biases", sample, data.samples.size());
    const std::vector<io::Array> inputs = read_inputs(data, data.samples[sample], ports.inputs);
    io::run(reference, inputs, wanted);
    io::run(executor, inputs, actual);
    for (size_t i = 0, port = graph.outputs().size(); i < drifts.size(); ++i, ++port)
      drifts[i].add_sample(wanted[port].view().as<float>(), actual[port].view().as<float>());
  }
  log.progress("correcting biases", data.samples.size(), data.samples.size());
  for (size_t i = 0; i < drifts.size(); ++i) {
    std::vector<float>& bias = scheme.weights.at(results[i]).bias;
    for (size_t channel = 0; channel < bias.size(); ++channel)
      bias[channel] += drifts[i].correction(channel);
  }
  return true;
}

}  // namespace knap::quantize
