// An NV12 frame to a 640x640 letterbox of RGB, on one thread: Knapper, and OpenCV's calls.
#include <benchmark/benchmark.h>

#include <opencv2/imgproc.hpp>

#include "runtime/vision/frames/scaler.h"

namespace {

constexpr knap::vision::ImageForm kInput{640, 640, KNAP_COLOR_RGB, KNAP_RESIZE_LETTERBOX};

cv::Mat noise(const benchmark::State& state) {
  cv::Mat nv12(static_cast<int>(state.range(1)) * 3 / 2, static_cast<int>(state.range(0)), CV_8U);
  cv::randu(nv12, 0, 256);
  return nv12;
}

void by_knapper(benchmark::State& state) {
  const cv::Mat nv12 = noise(state);
  const knap_frame frame =
      knap_frame_in_memory(KNAP_FRAME_NV12, nv12.cols, nv12.rows * 2 / 3, nv12.data, nv12.total());
  std::vector<uint8_t> pixels(kInput.bytes());
  knap::vision::Scaler scaler(kInput);
  while (state.KeepRunning()) scaler.run(knap::vision::Frame(frame), pixels.data());
}

// With its buffers and the padding made beforehand.
void by_opencv(benchmark::State& state) {
  cv::setNumThreads(0);
  const cv::Mat nv12 = noise(state),
                pixels(kInput.height, kInput.width, CV_8UC3, cv::Scalar::all(114));
  const auto [x, y, width, height] =
      knap::vision::fitted_area({0, 0, nv12.cols, nv12.rows * 2 / 3}, kInput);
  cv::Mat rgb, area = pixels({x, y, width, height});
  while (state.KeepRunning()) {
    cv::cvtColor(nv12, rgb, cv::COLOR_YUV2RGB_NV12);
    cv::resize(rgb, area, area.size());
  }
}

void camera_sizes(benchmark::internal::Benchmark* each) {
  each->Args({1920, 1080})->Args({1280, 720})->Args({2592, 1944})->Unit(benchmark::kMicrosecond);
}

BENCHMARK(by_knapper)->Apply(camera_sizes);
BENCHMARK(by_opencv)->Apply(camera_sizes);

}  // namespace

BENCHMARK_MAIN();
