#include "quantize/statistics/observe.h"

#include "compiler/partition/conversions.h"
#include "compiler/plan/assemble.h"
#include "quantize/samples/samples.h"

namespace knap::quantize {

void observe(const ir::Graph& graph, const std::vector<ir::ValueId>& watched,
             const Calibration& data, Log& log, const std::string& task, Watcher watcher) {
  ir::Graph lowered = graph;
  const ir::Counterparts counterparts = partition::lay_out(lowered);
  ir::Counterparts sources;
  for (const ir::ValueId value : watched) {
    if (graph[value].is_constant())
      watcher(value, View::dense(graph[value], graph[value].data.get()), 0);
    if (!graph[value].is_constant()) sources[counterparts.at(value)] = value;
  }
  plan::Assembly assembly = plan::assemble(lowered, false);
  const std::vector<ir::ValueId> values = assembly.values;
  Executor executor(plan::program_of(std::move(assembly)), 0);
  const fb::PlanT& plan = executor.program().plan();
  const std::vector<io::Array> outputs = io::arrays_for(plan.outputs);
  for (size_t sample = 0; sample < data.samples.size(); ++sample) {
    log.progress(task, sample, data.samples.size());
    const auto show = [&](ir::ValueId value, const View& view) {
      if (const auto source = sources.find(value); source != sources.end())
        watcher(source->second, view, sample);
    };
    const std::vector<io::Array> inputs = read_inputs(data, data.samples[sample], plan.inputs);
    for (size_t i = 0; i < inputs.size(); ++i) show(lowered.inputs()[i].value, inputs[i].view());
    io::run(executor, inputs, outputs, [&](size_t step, const Call& call) {
      for (size_t i = 0; i < call.out.size(); ++i)
        show(values[plan.steps[step]->outputs[i]], call.out[i]);
    });
  }
  log.progress(task, data.samples.size(), data.samples.size());
}

void for_surfaces(const View& view, FunctionRef<void(const Surface&)> body) {
  if (view.shape.rank() != 4) return body({view.as<float>(), 0, 1, view.shape.count(), 1});
  const int64_t step = std::max(view.lanes, 1);
  const int64_t pixels = view.shape.count(2, 4);
  const float* data = view.as<float>();
  for (int64_t image = 0; image < view.shape[0]; ++image) {
    for (int64_t first = 0; first < view.shape[1]; first += step, data += pixels * step) {
      body({data, first, std::min(step, view.shape[1] - first), pixels, step});
    }
  }
}

}  // namespace knap::quantize
