// Classifies a stream of frames with three in flight, one for each of the NPU's cores, and prints
// the results in order.
//
//   c++ -std=c++17 -pthread three_frames.cpp -o three_frames $(pkg-config --cflags --libs knapper)
//   ffmpeg -i video.mp4 -s 224x224 -f rawvideo -pix_fmt rgb24 - | ./three_frames classifier.knap
#include <algorithm>
#include <cstdio>
#include <deque>
#include <future>
#include <knapper/knapper.hpp>
#include <vector>

namespace {

constexpr size_t kFramesInFlight = 3;

knap_options one_thread() {
  knap_options options = KNAP_OPTIONS_INIT;
  options.threads = 1;  // the instances share the CPU
  return options;
}

// What one frame needs while it is in flight. The instances share the model.
class Lane {
 public:
  explicit Lane(const knapper::Model& model)
      : instance_(model, one_thread()),
        pixels_(model.input(0).bytes),
        scores_(model.output(0).bytes / sizeof(float)) {}

  const knapper::Instance& instance() const { return instance_; }

  // Gives how many bytes of a frame there were, and starts on a whole one.
  size_t start_next_frame() {
    const size_t bytes = std::fread(pixels_.data(), 1, pixels_.size(), stdin);
    if (bytes == pixels_.size()) run_ = std::async(std::launch::async, [this] { run(); });
    return bytes;
  }

  // Waits for the frame, if there is one. An error in its run is thrown here.
  void print_result() {
    if (!run_.valid()) return;
    run_.get();
    const auto best = std::max_element(scores_.begin(), scores_.end());
    std::printf("class %td: %g\n", best - scores_.begin(), *best);
    std::fflush(stdout);
  }

 private:
  void run() {
    instance_.run({{pixels_.data(), pixels_.size()}},
                  {{scores_.data(), scores_.size() * sizeof(float)}});
  }

  knapper::Instance instance_;
  std::vector<uint8_t> pixels_;
  std::vector<float> scores_;
  std::future<void> run_;  // last, so that it is waited for before the rest goes
};

void classify_stream(const char* path) {
  const auto model = knapper::Model::from_file(path);
  if (model.input(0).color == KNAP_COLOR_NONE || model.output(0).type != KNAP_FLOAT32)
    throw std::runtime_error("give a classifier that was compiled with --mean and --std");
  std::deque<Lane> lanes;
  while (lanes.size() < kFramesInFlight) lanes.emplace_back(model);
  for (const std::string& warning : lanes[0].instance().warnings())
    std::fprintf(stderr, "warning: %s\n", warning.c_str());

  // Taking the lanes in turn keeps the frames in order.
  size_t turn = 0;
  size_t bytes = 0;
  do {
    Lane& lane = lanes[turn++ % lanes.size()];
    lane.print_result();
    bytes = lane.start_next_frame();
  } while (bytes == model.input(0).bytes);
  for (size_t i = 0; i < lanes.size(); ++i) lanes[turn++ % lanes.size()].print_result();
  if (bytes > 0)
    throw std::runtime_error("the last frame is cut short; check that the size is the model's");
}

}  // namespace

int main(int argc, char** argv) {
  if (argc != 2) {
    std::fprintf(stderr, "usage: three_frames MODEL.knap < FRAMES\n");
    return 2;
  }
  try {
    classify_stream(argv[1]);
    return 0;
  } catch (const std::exception& error) {
    std::fprintf(stderr, "error: %s\n", error.what());
    return 1;
  }
}
