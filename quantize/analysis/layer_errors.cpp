#include "quantize/analysis/layer_errors.h"

#include <cmath>
#include <map>

#include "compiler/passes/match.h"
#include "compiler/plan/assemble.h"
#include "quantize/analysis/real_values.h"
#include "quantize/analysis/sample_errors.h"
#include "quantize/samples/sample_order.h"
#include "quantize/samples/samples.h"

namespace knap::quantize {
namespace {

using ir::ValueId;

class Distance {
 public:
  // Differences outside `useful` change nothing downstream, so they do not count.
  void add(std::span<const float> exact, std::span<const float> actual, Range useful) {
    Squares& sums = samples_.emplace_back();
    for (size_t i = 0; i < exact.size(); ++i) {
      const double wanted = std::min(std::max(exact[i], useful.low), useful.high);
      if (!std::isfinite(wanted)) continue;
      const double difference = std::min(std::max(actual[i], useful.low), useful.high) - wanted;
      sums.original += wanted * wanted;
      sums.difference += difference * difference;
      are_scores_ &= wanted >= 0 && wanted <= 1;
    }
  }

  double relative(std::span<const int> sizes) const {
    return samples_.empty() ? 0
                            : std::ranges::max(relative_errors(samples_, sizes, are_scores_, 0));
  }

 private:
  std::vector<Squares> samples_;
  bool are_scores_ = true;
};

// Finds the float value that a lowered one stands for.
class Twins {
 public:
  explicit Twins(const ir::Graph& reference) : reference_(reference) {
    for (const ir::NodeId id : reference.order()) {
      const ir::Node& node = reference[id];
      for (const ValueId output : node.outputs) {
        if (!reference[output].name.empty()) by_name_[reference[output].name].push_back(output);
      }
      if (node.as<fb::ConvT>() != nullptr) by_layer_[node.origin.name].push_back(node.outputs[0]);
    }
  }

  std::optional<ValueId> find(const ir::Graph& lowered, ValueId id) const {
    const ir::Value& value = lowered[id];
    if (!holds_reals(value)) return std::nullopt;
    if (!value.name.empty()) return only_fit(by_name_, value.name, value);
    // A convolution's result has no name if its activation or a conversion was split off.
    const auto* conv = lowered.produced_by<fb::ConvT>(id);
    if (conv == nullptr || lowered.producer(id)->inputs.size() > 3) return std::nullopt;
    const auto twin = only_fit(by_layer_, lowered.producer(id)->origin.name, value);
    return twin && reference_.produced_by<fb::ConvT>(*twin)->activation.kind() ==
                       conv->activation.kind()
               ? twin
               : std::nullopt;
  }

 private:
  using Index = std::map<std::string, std::vector<ValueId>>;

  // Names can repeat, as in an unrolled loop. A guess would report a wrong error.
  std::optional<ValueId> only_fit(const Index& index, const std::string& name,
                                  const ir::Value& value) const {
    const auto entry = index.find(name);
    if (entry == index.end()) return std::nullopt;
    std::vector<ValueId> fits = entry->second;
    std::erase_if(fits, [&](ValueId id) {
      return reference_[id].type != Type::F32 || reference_[id].shape != value.shape;
    });
    return fits.size() == 1 ? std::optional(fits[0]) : std::nullopt;
  }

  const ir::Graph& reference_;
  Index by_name_, by_layer_;
};

// An FP16 layer leaves most activations to a step of their own, so its twin has to as well.
void split_like(ir::Graph& reference, const ir::Graph& lowered) {
  std::set<std::string> bare;
  for (const ir::NodeId id : lowered.order()) {
    const ir::Node& node = lowered[id];
    const auto* conv = node.as<fb::ConvT>();
    if (conv != nullptr && lowered[node.outputs[0]].type == Type::F16 &&
        !passes::has_activation(*conv))
      bare.insert(node.origin.name);
  }
  ir::rewrite(reference, [&](ir::Graph& graph, const ir::Node& node) -> passes::Replacement {
    const auto* conv = node.as<fb::ConvT>();
    if (conv == nullptr || !passes::has_activation(*conv) || !bare.contains(node.origin.name))
      return std::nullopt;
    return passes::unfused(graph, node);
  });
}

std::optional<Range> int8_range(const ir::Value& value) {
  if (value.type != Type::I8 || value.quant.scales.size() != 1) return std::nullopt;
  const ir::Quant& quant = value.quant;
  return Range{(-128 - quant.zero(0)) * quant.scale(0), (127 - quant.zero(0)) * quant.scale(0)};
}

class Comparison {
 public:
  Comparison(const ir::Graph& reference, ir::Graph& lowered)
      : reference_(reference),
        lowered_(lowered),
        executor_(load(lowered), 0),
        model_(executor_.program().model()),
        outputs_(io::arrays_for(model_.outputs)) {
    const Twins twins(reference);
    for (const auto& step : model_.steps) {
      for (const uint32_t tensor : step->outputs) {
        const auto twin = twins.find(lowered, values_[tensor]);
        if (!twin) continue;
        const bool is_first = exact_.try_emplace(*twin).second;
        twins_[tensor] = *twin;
        if (is_first) add_probe(*step, tensor, *twin);
      }
    }
  }

  void add_sample(const Calibration& one) {
    run_reference(one);
    std::vector<io::Array> inputs;
    for (size_t i = 0; i < model_.inputs.size(); ++i)
      inputs.push_back(read_sample(one.samples[0][i], *model_.inputs[i], one.image));
    sizes_.push_back(size_of(inputs));
    run_lowered(inputs, false);
    run_lowered(inputs, true);
    for (auto& [tensor, probe] : probes_) note_values(probe, exact_.at(twins_.at(tensor)));
  }

  std::vector<LayerError> finish() {
    std::vector<LayerError> errors;
    for (auto& [tensor, probe] : probes_) {
      probe.layer.own = probe.own.relative(sizes_);
      probe.layer.accumulated = probe.accumulated.relative(sizes_);
      probe.layer.clipped =
          static_cast<double>(probe.clipped) / static_cast<double>(std::max<size_t>(probe.seen, 1));
      errors.push_back(std::move(probe.layer));
    }
    return errors;
  }

 private:
  struct Probe {
    LayerError layer;
    Range useful;
    Distance own, accumulated;
    size_t clipped = 0, seen = 0;
  };

  // Without aliasing, every value is written by a step of its own, and can be overwritten.
  std::shared_ptr<const Program> load(ir::Graph& lowered) {
    plan::Assembly assembly = plan::assemble(lowered, false);
    values_ = assembly.values;
    return plan::program_of(std::move(assembly));
  }

  void add_probe(const fb::StepT& step, uint32_t tensor, ValueId twin) {
    const ir::Value& value = lowered_[values_[tensor]];
    Probe& probe = probes_[tensor];
    probe.layer.name = step.name;
    probe.layer.tensor = reference_[twin].name;
    probe.layer.op = step.op.type;
    probe.layer.type = {value.type, value.shape};
    probe.layer.range = int8_range(value);
    probe.useful = useful_range(reference_, twin);
  }

  void run_reference(const Calibration& one) {
    std::vector<ValueId> watched;
    for (const auto& entry : exact_) watched.push_back(entry.first);
    Log silent;
    observe(reference_, watched, one, silent, "",
            [&](ValueId value, const View& view, size_t) { exact_[value] = read_reals(view, {}); });
  }

  // If `isolated`, each result is replaced by the float one before the next layer reads it.
  void run_lowered(const std::vector<io::Array>& inputs, bool isolated) {
    io::run(executor_, inputs, outputs_, [&](size_t step, const Call& call) {
      for (size_t i = 0; i < call.out.size(); ++i) {
        const uint32_t tensor = model_.steps[step]->outputs[i];
        if (!twins_.contains(tensor)) continue;
        const std::vector<float>& exact = exact_.at(twins_.at(tensor));
        const ir::Value& value = lowered_[values_[tensor]];
        const ir::Quant quant = value.type == Type::F32 ? ir::Quant{} : value.quant;
        if (probes_.contains(tensor)) {
          Probe& probe = probes_.at(tensor);
          (isolated ? probe.own : probe.accumulated)
              .add(exact, read_reals(call.out[i], quant), probe.useful);
        }
        if (isolated) write_reals(exact, call.out[i], quant);
      }
    });
  }

  static void note_values(Probe& probe, std::span<const float> exact) {
    probe.layer.values.add(exact);
    probe.seen += exact.size();
    if (!probe.layer.range) return;
    const Range range = *probe.layer.range;
    const float step = (range.high - range.low) / 255;
    probe.clipped += std::ranges::count_if(exact, [&](float value) {
      return std::max(value, probe.useful.low) < range.low - step ||
             std::min(value, probe.useful.high) > range.high + step;
    });
  }

  const ir::Graph& reference_;
  const ir::Graph& lowered_;
  std::vector<ValueId> values_;  // what each of the model's tensors holds
  Executor executor_;
  const fb::ModelT& model_;
  std::vector<io::Array> outputs_;
  std::vector<int> sizes_;  // of the samples so far
  // By tensor. Tensors are numbered in running order.
  std::map<uint32_t, ValueId> twins_;
  std::map<uint32_t, Probe> probes_;
  std::map<ValueId, std::vector<float>> exact_;  // for the current sample
};

}  // namespace

std::vector<LayerError> measure_errors(ir::Graph reference, ir::Graph lowered,
                                       const Calibration& data, Log& log) {
  split_like(reference, lowered);
  Comparison comparison(reference, lowered);
  Calibration one = data;
  for (size_t sample = 0; sample < data.samples.size(); ++sample) {
    log.progress("analysing", sample, data.samples.size());
    one.samples = {data.samples[sample]};
    comparison.add_sample(one);
  }
  log.progress("analysing", data.samples.size(), data.samples.size());
  return comparison.finish();
}

}  // namespace knap::quantize
