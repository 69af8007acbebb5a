#include "quantize/search/tune.h"

#include <cmath>
#include <numeric>
#include <random>

#include "quantize/rewrite/rewrite.h"
#include "quantize/search/rounding.h"

namespace knap::quantize {
namespace {

using ir::ValueId;

// Over all samples. More would cost time and change little.
constexpr int64_t kWindows = 16384;
constexpr int64_t kMinWindowsPerSample = 64;

class LayerTuner {
 public:
  LayerTuner(const ir::Graph& graph, const ir::Node& conv, ir::Quant input)
      : op_(*conv.as<fb::ConvT>()),
        weights_(graph[conv.inputs[1]]),
        bias_(graph[conv.inputs[2]]),
        output_(graph[conv.outputs[0]].shape),
        size_(weights_.shape.count(1, 4)),
        input_(std::move(input)),
        moments_(op_.groups, Moments(size_)),
        drift_(op_.groups * size_) {}

  void see(const View& x, int64_t windows) {
    const int64_t positions = output_[0] * output_.count(2, 4);
    windows = std::min(windows, positions);
    std::vector<int64_t> picks(windows);
    // One from each of equal stretches.
    for (int64_t i = 0; i < windows; ++i)
      picks[i] = (i * positions + static_cast<int64_t>(random_() % positions)) / windows;
    if (windows == positions) std::iota(picks.begin(), picks.end(), 0);
    std::vector<float> rows(windows * size_);
    for (int64_t group = 0; group < op_.groups; ++group) {
      for (int64_t i = 0; i < windows; ++i) read_window(x, picks[i], group, &rows[i * size_]);
      moments_[group].add(rows);
    }
  }

  TunedWeights finish() const {
    const int64_t filters = weights_.shape[0] / op_.groups;
    const int64_t taps = weights_.shape.count(2, 4);
    TunedWeights tuned{{weights_.elements<float>().begin(), weights_.elements<float>().end()},
                       {bias_.elements<float>().begin(), bias_.elements<float>().end()}};
    for (int64_t group = 0; group < op_.groups; ++group) {
      const auto scale = [&](int64_t i) {
        return input_.scale(group * weights_.shape[1] + i / taps);
      };
      const std::span<float> all(&tuned.weights[group * filters * size_], filters * size_);
      std::vector<float> units(filters, 1e-30F);
      for (int64_t i = 0; i < std::ssize(all); ++i)
        units[i / size_] = std::max(units[i / size_], std::abs(all[i] *= scale(i % size_)) / 127);
      for (int64_t i = 0; i < std::ssize(all); ++i) all[i] /= units[i / size_];
      const std::vector<float> exact(all.begin(), all.end());
      const Moments& moments = moments_[group];
      moments.round(all);
      for (int64_t f = 0; f < filters; ++f) {
        double lost = 0;
        for (int64_t i = 0, at = f * size_; i < size_; ++i, ++at) {
          lost += (exact[at] - all[at]) * moments.mean(i) +
                  exact[at] * drift_[group * size_ + i] / static_cast<double>(moments.count());
          all[at] *= units[f] / scale(i);
        }
        tuned.bias[group * filters + f] += static_cast<float>(lost) * units[f];
      }
    }
    return tuned;
  }

 private:
  // In steps of the input's scale, and rounded as the INT8 layer will get them.
  void read_window(const View& x, int64_t position, int64_t group, float* row) {
    const Shape& kernel = weights_.shape;
    const int64_t lanes = std::max(x.lanes, 1);
    const int64_t top = position / output_[3] % output_[2] * op_.strides[0] - op_.pads[0];
    const int64_t left = position % output_[3] * op_.strides[1] - op_.pads[1];
    double* drift = &drift_[group * size_];
    for (int64_t channel = group * kernel[1]; channel < (group + 1) * kernel[1]; ++channel) {
      const float* plane = x.as<float>() + position / output_.count(2, 4) * x.strides[0] +
                           channel / lanes * x.strides[1] + channel % lanes;
      const float per_step = 1 / input_.scale(channel);
      const float zero = input_.zero(channel);
      for (int64_t i = 0, y = top; i < kernel[2]; ++i, y += op_.dilations[0]) {
        for (int64_t j = 0, at = left; j < kernel[3]; ++j, at += op_.dilations[1]) {
          const bool inside = y >= 0 && y < x.shape[2] && at >= 0 && at < x.shape[3];
          const float real = inside ? plane[(y * x.shape[3] + at) * lanes] * per_step : 0;
          constexpr float kRounder = 0x1.8p23F;
          *row = std::clamp(real + zero, -128.F, 127.F) + kRounder - kRounder - zero;
          *drift++ += real - *row++;
        }
      }
    }
  }

  const fb::ConvT& op_;
  const ir::Value& weights_;
  const ir::Value& bias_;
  Shape output_;
  int64_t size_;
  ir::Quant input_;
  std::vector<Moments> moments_;  // for each group
  std::vector<double> drift_;     // what the input's rounding took away, summed
  std::minstd_rand random_;
};

}  // namespace

std::map<ValueId, TunedWeights> tune_weights(const ir::Graph& graph, const Scheme& scheme,
                                             const Calibration& data, Log& log) {
  ir::Counterparts counterparts;
  const ir::Graph rounded = to_int8(graph, scheme, &counterparts);
  std::map<ValueId, LayerTuner> tuners;
  std::multimap<ValueId, LayerTuner*> by_input;
  std::vector<ValueId> watched;
  for (const ir::NodeId id : graph.order()) {
    const ir::Node& node = graph[id];
    if (node.as<fb::ConvT>() == nullptr || scheme.float_layers.contains(node.outputs[0]) ||
        graph[node.inputs[0]].shape.count() == 0)
      continue;
    const ir::Quant& input =
        rounded[rounded.producer(counterparts.at(node.outputs[0]))->inputs[0]].quant;
    if (!by_input.contains(node.inputs[0])) watched.push_back(node.inputs[0]);
    by_input.emplace(node.inputs[0],
                     &tuners.try_emplace(node.outputs[0], graph, node, input).first->second);
  }
  const int64_t windows =
      std::max(ceil_div(kWindows, std::ssize(data.samples)), kMinWindowsPerSample);
  observe(graph, watched, data, log, "tuning weights",
          [&](ValueId value, const View& view, size_t) {
            for (auto [entry, end] = by_input.equal_range(value); entry != end; ++entry)
              entry->second->see(view, std::min<int64_t>(windows, 2048));
          });
  std::vector<std::pair<const LayerTuner*, TunedWeights*>> work;
  std::map<ValueId, TunedWeights> tuned;
  for (const auto& [value, tuner] : tuners) work.emplace_back(&tuner, &tuned[value]);
  ThreadPool(default_thread_count()).run(std::ssize(work), [&](int64_t item, int) {
    *work[item].second = work[item].first->finish();
  });
  return tuned;
}

}  // namespace knap::quantize
