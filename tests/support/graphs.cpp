#include "tests/support/graphs.h"

#include "compiler/ir/verify.h"
#include "compiler/plan/assemble.h"
#include "runtime/format/container.h"
#include "targets/cpu/cpu_target.h"
#include "tools/pipeline.h"

namespace knap::test {

std::vector<RunOptions> every_variant() {
  std::vector<RunOptions> all;
  for (const kernels::Kernels* variant : kernels::supported()) {
    for (const int threads : {1, 3}) all.push_back({variant, threads});
  }
  return all;
}

std::string to_text(const RunOptions& options) {
  return join_text(options.kernels->name, " on ", options.threads, " thread(s)");
}

fb::ConvT plain_conv() {
  fb::ConvT conv;
  conv.strides.assign(2, 1);
  conv.dilations.assign(2, 1);
  conv.pads.assign(4, 0);
  return conv;
}

ir::ValueId add_conv(ir::Graph& graph, Random& random, ir::ValueId x, int64_t channels,
                     int64_t kernel) {
  fb::ConvT conv = plain_conv();
  conv.pads.assign(4, kernel / 2);
  const Shape shape{channels, graph[x].shape[1], kernel, kernel};
  return graph.add(conv, {x, ir::constant(graph, shape, random.reals(shape.count())),
                          ir::constant(graph, random.reals(channels))});
}

Buffer blob_of(ir::Graph graph, bool alias) {
  graph.prune();
  tools::lower(graph, cpu::CpuTarget());
  ir::verify(graph);
  return plan::write_blob(plan::assemble(graph, alias));
}

std::vector<fb::Op> steps_of(const ir::Graph& graph, bool alias) {
  const Buffer blob = blob_of(graph, alias);
  const Container container = open_container(blob.bytes());
  std::vector<fb::Op> steps;
  for (const auto& step : container.model.plans[0]->steps) steps.push_back(step->op.type);
  return steps;
}

std::vector<io::Array> run(const ir::Graph& graph, const std::vector<io::Array>& inputs,
                           const RunOptions& options) {
  const Buffer blob = blob_of(graph, options.alias);
  Executor executor(program_of(std::make_shared<const Model>(open_container(blob.bytes()), nullptr,
                                                             *options.kernels)),
                    options.threads);
  std::vector<io::Array> outputs = io::arrays_for(executor.program().plan().outputs);
  // The second run meets used memory, so a step that counts on zeros shows.
  for (int round = 0; round < 2; ++round) {
    for (const io::Array& output : outputs)
      std::fill_n(output.data.data(), output.data.size(), std::byte{0xff});
    io::run(executor, inputs, outputs);
  }
  return outputs;
}

Shape position_of(int64_t index, const Shape& shape) {
  Shape position = shape;
  for (int axis = shape.rank() - 1; axis >= 0; index /= shape[axis--])
    position[axis] = index % shape[axis];
  return position;
}

}  // namespace knap::test
