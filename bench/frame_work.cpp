// All that the CPU does from a 1080p NV12 frame to boxes, without the NPU's layers, for a cycle
// counter:
//
//   knapper-frame-work MODEL.knap FRAME.nv12 RUNS
#include <cstdio>

#include "knapper/vision.hpp"
#include "runtime/c_handles.h"
#include "runtime/core/mapped_file.h"
#include "runtime/io/array.h"
#include "runtime/vision/detector.h"

namespace knap {
namespace {

void repeat(const knapper::Model& loaded, std::span<const std::byte> bytes, int runs) {
  const knap_model& model = *loaded.get();
  const knap_detector_options options = KNAP_DETECTOR_OPTIONS_INIT;
  const knap_frame frame =
      knap_frame_in_memory(KNAP_FRAME_NV12, 1920, 1080, bytes.data(), bytes.size());
  Executor executor(program_of(model.model), 1), before_npu(program_of(model.model), 1);
  vision::Detector detector({*model.model, model.plans[0].inputs, model.plans[0].outputs, options},
                            options, executor);
  require(detector.is_traced(), "the model's heads are not INT8");
  detector.detect(frame);

  // The heads stay as that frame left them, so the steps before the NPU's run elsewhere.
  const fb::PlanT& plan = executor.program().plan();
  executor.stop_at({0});
  before_npu.stop_at({static_cast<size_t>(
      std::ranges::find_if(plan.steps, [](const auto& step) { return step->npu != nullptr; }) -
      plan.steps.begin())});
  const std::vector<io::Array> inputs = io::arrays_for(plan.inputs),
                               outputs = io::arrays_for(plan.outputs);
  for (int run = 0; run < runs; ++run) {
    io::run(before_npu, inputs, outputs);
    detector.detect(frame);
  }
  std::fprintf(stderr, "%zu object(s)\n", detector.detections().size());
}

}  // namespace
}  // namespace knap

int main(int argc, char** argv) {
  try {
    knap::require(argc == 4, "usage: knapper-frame-work MODEL.knap FRAME.nv12 RUNS");
    knap::repeat(knapper::Model::from_file(argv[1]), knap::MappedFile(argv[2]).bytes(),
                 std::stoi(argv[3]));
    return 0;
  } catch (const std::exception& error) {
    std::fprintf(stderr, "error: %s\n", error.what());
    return 1;
  }
}
