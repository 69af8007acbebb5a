#include "quantize/analysis/trial.h"

#include <charconv>

#include "compiler/partition/conversions.h"
#include "compiler/plan/assemble.h"
#include "compiler/text.h"
#include "quantize/samples/sample_order.h"
#include "quantize/samples/samples.h"
#include "quantize/samples/screening.h"

namespace knap::quantize {
namespace {

std::vector<io::Array> outputs_for(Executor& executor, const std::vector<io::Array>& inputs) {
  std::vector<io::Array> outputs = io::arrays_for(executor.program().plan().outputs);
  io::run(executor, inputs, outputs);
  for (io::Array& output : outputs) {
    if (output.type.type == Type::F16) output = io::converted(std::move(output), Type::F32);
  }
  return outputs;
}

std::span<const float> floats_in(const io::Array& array) {
  return {array.view().as<float>(), static_cast<size_t>(array.type.shape.count())};
}

}  // namespace

Executor executor_for(ir::Graph& lowered) {
  return Executor(plan::program_of(plan::assemble(lowered)), 0);
}

Trial::Trial(ir::Graph original, const Calibration& data, size_t samples)
    : files_(samples_to_measure(data, samples)) {
  partition::lay_out(original);
  Executor executor = executor_for(original);
  const auto& ports = executor.program().plan().inputs;
  for (const std::vector<std::string>& files : files_) {
    std::vector<io::Array>& inputs = inputs_.emplace_back();
    for (size_t i = 0; i < ports.size(); ++i)
      inputs.push_back(read_sample(files[i], *ports[i], data.image));
    sizes_.push_back(size_of(inputs));
    outputs_.push_back(outputs_for(executor, inputs));
  }
}

std::vector<OutputError> Trial::errors(ir::Graph lowered, size_t samples) const {
  Executor executor = executor_for(lowered);
  samples = std::min(samples, inputs_.size());
  std::map<size_t, Closeness> by_output;
  for (size_t sample = 0; sample < samples; ++sample) {
    const std::vector<io::Array> actual = outputs_for(executor, inputs_[sample]);
    for (size_t i = 0; i < actual.size(); ++i) {
      if (actual[i].type.type != Type::F32) continue;
      by_output.try_emplace(i, actual[i].type.shape)
          .first->second.add(floats_in(actual[i]), floats_in(outputs_[sample][i]));
    }
  }
  std::vector<OutputError> errors;
  for (const auto& [index, closeness] : by_output) {
    for (const PartError& part : closeness.parts(std::span(sizes_).first(samples))) {
      const auto worst = std::ranges::max_element(part.errors);
      errors.push_back({join_text("output '", lowered.outputs()[index].name, "'",
                                  part.channels.empty() ? "" : ", channels ", part.channels),
                        std::max(*worst, part.average), part.average,
                        joined(files_[worst - part.errors.begin()], " ")});
    }
  }
  return errors;
}

size_t quick_trial_size(const ir::Graph& graph) {
  constexpr double kMultiplies = 8e9;
  // Making a value takes about as long as this many multiplies.
  constexpr double kValueCost = 200;
  double each = 1;
  for (const ir::Port& port : graph.inputs())
    each += kValueCost * static_cast<double>(graph[port.value].shape.count());
  for (const ir::NodeId id : graph.order()) {
    const ir::Node& node = graph[id];
    const int64_t depth =
        node.as<fb::ConvT>() != nullptr ? graph[node.inputs[1]].shape.count(1, 4) : 0;
    each += static_cast<double>(graph[node.outputs[0]].shape.count()) *
            (kValueCost + static_cast<double>(depth));
  }
  return static_cast<size_t>(std::clamp(kMultiplies / each, 4.0, 32.0));
}

OutputError worst_of(const std::vector<OutputError>& errors) {
  return errors.empty() ? OutputError{} : std::ranges::max(errors, {}, &OutputError::error);
}

std::string rounded_text(double number) {
  std::array<char, 32> text{};
  return {text.data(),
          std::to_chars(text.begin(), text.end(), number, std::chars_format::general, 3).ptr};
}

}  // namespace knap::quantize
