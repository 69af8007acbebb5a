// The detector on the fake kernels: its short cut, its two halves, and its cores.
#include "runtime/vision/detector.h"

#include <poll.h>

#include <opencv2/imgcodecs.hpp>

#include "knapper/vision.hpp"
#include "runtime/c_handles.h"
#include "tests/support/on_kernel.h"
#include "tools/pipeline.h"

namespace knap::test {
namespace {

const std::string kDemo = KNAPPER_SOURCE_DIR "/apps/yolov5/demo";

const knapper::Model& demo_detector() {
  static const knapper::Model model = [] {
    tools::CompileOptions options{.model = kDemo + "/shapes.onnx",
                                  .calibration = kDemo + "/calibration",
                                  .quick = true,
                                  .pure_int8 = true};
    options.image.deviation = {255};
    Log silent;
    const Buffer blob = tools::compile(options, silent).blob;
    return knapper::Model::from_memory(blob.data(), blob.size());
  }();
  return model;
}

knap_frame frame_of(const cv::Mat& bgr) {
  return knap_frame_in_memory(KNAP_FRAME_BGR, bgr.cols, bgr.rows, bgr.data, bgr.total() * 3);
}

std::vector<float> numbers_of(std::span<const knap_detection> detections) {
  std::vector<float> numbers;
  for (const knap_detection& each : detections)
    numbers.insert(numbers.end(), {each.left, each.top, each.right, each.bottom, each.score,
                                   static_cast<float>(each.class_id)});
  return numbers;
}

class DetectorOnKernel : public OnEachKernel {};

TEST_P(DetectorOnKernel, ReadsTheHeadsAndFindsWhatTheFullDecodeDoes) {
  const knap_model& compiled = *demo_detector().get();
  knap_detector_options options = KNAP_DETECTOR_OPTIONS_INIT;
  options.min_score = 0.01F;
  const vision::DetectorSetup setup(*compiled.model, compiled.plans[0].inputs,
                                    compiled.plans[0].outputs, options);
  Executor on_npu(program_of(compiled.model), 1, kernel->policy(kRequired, kUnchecked)),
      on_cpu(program_of(compiled.model), 1);
  vision::Detector traced(setup, options, on_npu), full(setup, options, on_cpu, false);
  ASSERT_TRUE(traced.is_traced() && !full.is_traced());
  // Two different frames, as a stale cache would repeat the first.
  const cv::Mat scene = cv::imread(kDemo + "/scene.jpg");
  for (const cv::Mat& picture : {scene, cv::Mat(scene.t())}) {
    traced.detect(frame_of(picture));
    full.detect(frame_of(picture));
    EXPECT_GE(full.detections().size(), 8U);
    EXPECT_THAT(numbers_of(traced.detections()),
                testing::Pointwise(testing::FloatNear(1e-3F), numbers_of(full.detections())));
  }
}

TEST_P(DetectorOnKernel, AMaskChoosesTheCores) {
  npu::Policy policy = kernel->policy(kRequired, kUnchecked);
  policy.core_mask = 6;
  for (int instance = 0; instance < 2; ++instance) {
    Executor executor(program, 1, policy);
    expect_right_answers(executor);
    EXPECT_EQ(executor.warnings().size(), is_rocket() ? 1U : 0U);
  }
  EXPECT_TRUE(is_rocket() || kernel->cores_used == (std::set{1, 2}));
}

INSTANTIATE_TEST_SUITE_P(Drivers, DetectorOnKernel,
                         testing::Values(Driver::kRocket, Driver::kRknpu), driver_label);

TEST(Submit, ADescriptorTellsWhenTheWaitIsOver) {
  const knapper::Model& model = demo_detector();
  knapper::Instance instance(model);
  const std::vector<uint8_t> pixels(model.input(0).bytes, 90);
  std::vector<float> expected(model.output(0).bytes / sizeof(float)), actual = expected;
  const std::vector<knap_input> inputs{{pixels.data(), pixels.size()}};
  instance.run(inputs, {{expected.data(), model.output(0).bytes}});
  pollfd ready{instance.descriptor(), POLLIN};
  EXPECT_THROW(instance.wait(), knapper::Error);

  instance.submit(inputs, {{actual.data(), model.output(0).bytes}});
  EXPECT_EQ(poll(&ready, 1, 60'000), 1);
  EXPECT_THAT([&] { instance.submit(inputs, {}); },
              testing::ThrowsMessage<knapper::Error>(testing::HasSubstr("wait for it first")));
  instance.wait();
  EXPECT_TRUE(actual == expected);
  EXPECT_EQ(poll(&ready, 1, 0), 0);

  instance.submit(inputs, {{actual.data(), 4}});
  EXPECT_THAT([&] { instance.wait(); },
              testing::ThrowsMessage<knapper::Error>(testing::HasSubstr("needs a buffer of")));
  // Freeing it waits.
  std::ranges::fill(actual, 0.F);
  knapper::Instance(model).submit(inputs, {{actual.data(), model.output(0).bytes}});
  EXPECT_TRUE(actual == expected);
}

}  // namespace
}  // namespace knap::test
