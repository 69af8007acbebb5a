#include "quantize/calibrate.h"

#include "compiler/passes/passes.h"
#include "compiler/plan/assemble.h"
#include "quantize/samples.h"

namespace knap::quantize {
namespace {

// Leaves out the lanes past the last channel.
void record(const View& view, Histogram& histogram) {
  if (view.lanes == 0 || view.shape[1] % view.lanes == 0) {
    return histogram.add({view.as<float>(), static_cast<size_t>(view.shape.count())});
  }
  const Shape stored = view.stored_shape();
  const int64_t pixels = view.shape.count(2, 4);
  std::vector<float> real;
  for (int64_t surface = 0; surface < stored.count(0, 2); ++surface) {
    const int64_t lanes =
        std::min<int64_t>(view.lanes, view.shape[1] - surface % stored[1] * view.lanes);
    real.resize(pixels * lanes);
    for (int64_t pixel = 0; pixel < pixels; ++pixel) {
      std::copy_n(view.as<float>() + (surface * pixels + pixel) * view.lanes, lanes,
                  &real[pixel * lanes]);
    }
    histogram.add(real);
  }
}

}  // namespace

Statistics calibrate(const ir::Graph& graph, const std::vector<ir::ValueId>& watched,
                     const SampleList& samples, const import::ImageOptions& image, Log& log) {
  ir::Graph lowered = graph;
  const ir::Counterparts counterparts = passes::assign_layouts(lowered);
  Statistics statistics;
  std::map<ir::ValueId, Histogram*> by_value;
  for (const ir::ValueId value : watched) {
    if (graph[value].is_constant()) statistics[value].add(graph[value].elements<float>());
    by_value[counterparts.at(value)] = &statistics[value];
  }
  const plan::Assembly assembly = plan::assemble(lowered, false);
  std::vector<Histogram*> by_tensor;
  for (const ir::ValueId value : assembly.values) by_tensor.push_back(by_value[value]);

  Executor executor(Program::from_memory(plan::write_blob(assembly).bytes()), 0);
  const fb::ModelT& model = executor.program().model();
  const std::vector<io::Array> outputs = io::arrays_for(model.outputs);
  for (size_t done = 0; done < samples.size(); ++done) {
    log.progress("calibrating", done, samples.size());
    std::vector<io::Array> inputs;
    for (size_t i = 0; i < model.inputs.size(); ++i) {
      inputs.push_back(read_sample(samples[done][i], *model.inputs[i], image));
      if (Histogram* histogram = by_value[lowered.inputs()[i].value])
        record(inputs[i].view(), *histogram);
    }
    io::run(executor, inputs, outputs, [&](size_t step, const Call& call) {
      for (size_t i = 0; i < call.out.size(); ++i) {
        if (Histogram* histogram = by_tensor[model.steps[step]->outputs[i]])
          record(call.out[i], *histogram);
      }
    });
    for (const auto& [value, histogram] : statistics) {
      require(histogram.all_finite(), samples[done][0], ": with this sample '", graph[value].name,
              "' holds NaN or infinity; check the sample, --mean and --std");
    }
  }
  log.progress("calibrating", samples.size(), samples.size());
  return statistics;
}

}  // namespace knap::quantize
