#include "quantize/analysis/layer_errors.h"

#include <cmath>
#include <map>

#include "compiler/passes/passes.h"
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

// By value of the lowered graph: the float one that it stands for. Where the lowered graph keeps a
// convolution apart from its activation, the reference is split too.
ir::Counterparts float_counterparts(ir::Graph& reference, const ir::Graph& lowered) {
  std::map<ValueId, ir::Reference> wanted;
  std::set<ValueId> split;
  for (const ir::NodeId id : lowered.order()) {
    for (const ValueId output : lowered[id].outputs) {
      const std::optional<ir::Reference>& source = lowered[output].reference;
      if (!source || !holds_reals(lowered[output])) continue;
      wanted.emplace(output, *source);
      if (source->before_activation) split.insert(source->value);
    }
  }
  passes::unfuse_activations(reference,
                             [&](const ir::Node& conv) { return split.contains(conv.outputs[0]); });
  std::map<ir::Reference, ValueId> floats;
  for (const ir::NodeId id : reference.order()) {
    for (const ValueId output : reference[id].outputs) {
      const ir::Value& value = reference[output];
      if (value.reference && value.type == Type::F32) floats.emplace(*value.reference, output);
    }
  }
  ir::Counterparts counterparts;
  for (const auto& [value, source] : wanted) {
    if (floats.contains(source)) counterparts[value] = floats.at(source);
  }
  return counterparts;
}

std::optional<Range> int8_range(const ir::Value& value) {
  if (value.type != Type::I8 || value.quant.scales.size() != 1) return std::nullopt;
  const ir::Quant& quant = value.quant;
  return Range{(-128 - quant.zero(0)) * quant.scale(0), (127 - quant.zero(0)) * quant.scale(0)};
}

class Comparison {
 public:
  Comparison(const ir::Graph& reference, ir::Graph& lowered, const ir::Counterparts& floats)
      : reference_(reference),
        lowered_(lowered),
        executor_(load(lowered), 0),
        plan_(executor_.program().plan()),
        outputs_(io::arrays_for(plan_.outputs)) {
    for (const auto& step : plan_.steps) {
      for (const uint32_t tensor : step->outputs) {
        if (!floats.contains(values_[tensor])) continue;
        const ValueId source = sources_[tensor] = floats.at(values_[tensor]);
        if (exact_.try_emplace(source).second) add_probe(*step, tensor, source);
      }
    }
  }

  void add_sample(const Calibration& one) {
    run_reference(one);
    const std::vector<io::Array> inputs = read_inputs(one, one.samples[0], plan_.inputs);
    sizes_.push_back(size_of(inputs));
    run_lowered(inputs, false);
    run_lowered(inputs, true);
    for (auto& [tensor, probe] : probes_) note_values(probe, exact_.at(sources_.at(tensor)));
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

  void add_probe(const fb::StepT& step, uint32_t tensor, ValueId source) {
    const ir::Value& value = lowered_[values_[tensor]];
    Probe& probe = probes_[tensor];
    probe.layer.value = values_[tensor];
    probe.layer.name = step.name;
    probe.layer.tensor = reference_[source].name;
    probe.layer.op = step.op.type;
    probe.layer.type = {value.type, value.shape};
    probe.layer.range = int8_range(value);
    probe.useful = useful_range(reference_, source);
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
        const uint32_t tensor = plan_.steps[step]->outputs[i];
        if (!sources_.contains(tensor)) continue;
        const std::vector<float>& exact = exact_.at(sources_.at(tensor));
        const ir::Value& value = lowered_[values_[tensor]];
        const ir::Quant& quant = value.quant;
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
  std::vector<ValueId> values_;  // what each of the plan's tensors holds
  Executor executor_;
  const fb::PlanT& plan_;
  std::vector<io::Array> outputs_;
  std::vector<int> sizes_;  // of the samples so far
  // By tensor. Tensors are numbered in running order.
  std::map<uint32_t, ValueId> sources_;
  std::map<uint32_t, Probe> probes_;
  std::map<ValueId, std::vector<float>> exact_;  // for the current sample
};

}  // namespace

std::vector<LayerError> measure_errors(ir::Graph reference, ir::Graph lowered,
                                       const Calibration& data, Log& log) {
  const ir::Counterparts floats = float_counterparts(reference, lowered);
  Comparison comparison(reference, lowered, floats);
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
