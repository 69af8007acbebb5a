// Finds objects in a stream of NV12 frames. One thread keeps three in flight, one for each of the
// NPU's cores, and prints the results in order.
//
//   c++ -std=c++17 three_frames.cpp -o three_frames $(pkg-config --cflags --libs knapper)
//   ffmpeg -i video.mp4 -s 1280x720 -f rawvideo -pix_fmt nv12 - | ./three_frames yolo.knap 1280 720
#include <cstdio>
#include <deque>
#include <knapper/vision.hpp>
#include <vector>

namespace {

constexpr size_t kFramesInFlight = 3;

knap_options one_thread() {
  knap_options options = KNAP_OPTIONS_INIT;
  options.threads = 1;  // the detectors share the CPU
  return options;
}

// What one frame needs while it is in flight. The detectors share the model.
class Lane {
 public:
  Lane(const knapper::Model& model, int width, int height)
      : pixels_(static_cast<size_t>(width) * height * 3 / 2),
        frame_(
            knap_frame_in_memory(KNAP_FRAME_NV12, width, height, pixels_.data(), pixels_.size())),
        detector_(model, KNAP_DETECTOR_OPTIONS_INIT, one_thread()) {}

  const knapper::Detector& detector() const { return detector_; }

  // False at the end of the stream.
  bool start_frame(int number) {
    const size_t bytes = std::fread(pixels_.data(), 1, pixels_.size(), stdin);
    is_cut_short_ = bytes > 0 && bytes < pixels_.size();
    if (bytes == 0 || is_cut_short_) return false;
    detector_.submit(frame_);
    number_ = number;
    return true;
  }

  // Waits for the frame, if there is one. An event loop would poll detector_.descriptor() first.
  void print_result() {
    if (is_cut_short_)
      throw std::runtime_error("the last frame is cut short; check the width and height");
    if (number_ < 0) return;
    for (const knap_detection& found : detector_.wait()) {
      std::printf("frame %d: class %d, %.2f, at %.0f %.0f %.0f %.0f\n", number_, found.class_id,
                  found.score, found.left, found.top, found.right, found.bottom);
    }
    std::fflush(stdout);
    number_ = -1;
  }

 private:
  std::vector<uint8_t> pixels_;
  knap_frame frame_;
  int number_ = -1;
  bool is_cut_short_ = false;
  knapper::Detector detector_;  // last, so that it ends before its pixels go
};

void search_stream(const char* path, int width, int height) {
  if (width < 2 || height < 2) throw std::runtime_error("give the frames' width and height");
  const auto model = knapper::Model::from_file(path);
  std::deque<Lane> lanes;
  while (lanes.size() < kFramesInFlight) lanes.emplace_back(model, width, height);
  for (const std::string& warning : lanes[0].detector().warnings())
    std::fprintf(stderr, "warning: %s\n", warning.c_str());

  // Taking the lanes in turn keeps the frames in order.
  int number = 0;
  while (lanes[number % kFramesInFlight].start_frame(number))
    lanes[++number % kFramesInFlight].print_result();
  for (size_t i = 1; i <= kFramesInFlight; ++i)
    lanes[(number + i) % kFramesInFlight].print_result();
}

}  // namespace

int main(int argc, char** argv) {
  if (argc != 4) {
    std::fprintf(stderr, "usage: three_frames MODEL.knap WIDTH HEIGHT < FRAMES\n");
    return 2;
  }
  try {
    search_stream(argv[1], std::stoi(argv[2]), std::stoi(argv[3]));
    return 0;
  } catch (const std::exception& error) {
    std::fprintf(stderr, "error: %s\n", error.what());
    return 1;
  }
}
