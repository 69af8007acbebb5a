// Frames in flight. The stages wait for each other, never for a clock, so a wrong order hangs.
#include <gmock/gmock.h>

#include <atomic>
#include <barrier>
#include <numeric>

#include "apps/yolov5/lanes.hpp"
#include "apps/yolov5/pace.hpp"
#include "apps/yolov5/pipeline.hpp"

namespace yolov5 {
namespace {

using testing::ElementsAre;

std::vector<int> first_numbers(int count) {
  std::vector<int> numbers(count);
  std::iota(numbers.begin(), numbers.end(), 0);
  return numbers;
}

void await(const std::atomic<int>& counter, int value) {
  while (counter < value) std::this_thread::yield();
}

// Frames are their own numbers.
class Yolov5Pipeline : public testing::Test {
 protected:
  Stages<int> stages(int frames, size_t lanes) {
    const auto capture = [this, frames] {
      const int frame = reads_++;
      return frame < frames ? std::optional(frame) : std::nullopt;
    };
    return {capture, [](int&, size_t) {}, [this](int& frame) { seen_.push_back(frame); }, lanes};
  }

  std::atomic<int> reads_ = 0;
  std::vector<int> seen_;
};

TEST_F(Yolov5Pipeline, AllLanesWorkAtOnceAndResultsKeepTheirOrder) {
  Stages<int> file = stages(30, 3);
  std::barrier together(3);
  std::atomic<int> finished = 0;
  std::vector<int> frames_of_lane(3);
  file.infer = [&](int& frame, size_t lane) {
    together.arrive_and_wait();
    await(finished, frame / 3 * 3 + 2 - frame % 3);  // each three end in reverse
    ++frames_of_lane[lane];
    ++finished;
  };
  Pipeline<int>::run(file);
  EXPECT_EQ(seen_, first_numbers(30));
  EXPECT_THAT(frames_of_lane, ElementsAre(10, 10, 10));
}

TEST_F(Yolov5Pipeline, AFileIsReadAheadOfASlowDeliveryButOnlySoFar) {
  constexpr int kFrames = 200, kAhead = 2 * 3 + 2;  // the jobs, one waiting and one being read
  Stages<int> file = stages(kFrames, 3);
  file.deliver = [&](int& frame) {
    await(reads_, std::min(frame + kAhead, kFrames));
    std::this_thread::yield();
    EXPECT_LE(reads_, frame + kAhead);
    seen_.push_back(frame);
  };
  Pipeline<int>::run(file);
  EXPECT_EQ(seen_, first_numbers(kFrames));
}

TEST_F(Yolov5Pipeline, ABusyLaneSkipsToACamerasNewestFrame) {
  Stages<int> camera = stages(100, 1);
  std::atomic<int> started = 0;
  camera.live = true;
  camera.capture = [&, next = camera.capture] {
    if (reads_ == 1) await(started, 1);
    return next();
  };
  camera.infer = [&](int&, size_t) {
    ++started;
    await(reads_, 101);
  };
  Pipeline<int>::run(camera);
  EXPECT_THAT(seen_, ElementsAre(0, 99));
}

TEST_F(Yolov5Pipeline, ASlowDeliveryBuildsNoBacklogFromACamera) {
  Stages<int> camera = stages(100, 2);
  std::atomic<int> started = 0;
  camera.live = true;
  camera.capture = [&, next = camera.capture] {
    await(started, std::min(reads_.load(), 3));
    std::this_thread::yield();
    return next();
  };
  camera.infer = [&](int&, size_t) { ++started; };
  camera.deliver = [&](int& frame) {
    await(reads_, 101);
    seen_.push_back(frame);
  };
  Pipeline<int>::run(camera);
  EXPECT_THAT(seen_, ElementsAre(0, 1, 2, 99));
}

TEST_F(Yolov5Pipeline, AnEmptySourceEnds) {
  Pipeline<int>::run(stages(0, 3));
  EXPECT_THAT(seen_, ElementsAre());
}

TEST_F(Yolov5Pipeline, TheFirstFailureOfAnyStageEndsAnEndlessSource) {
  for (const int stage : {0, 1, 2}) {
    reads_ = 0;
    seen_.clear();
    const auto check = [&](int here, int frame) {
      if (here == stage && frame >= 7) throw std::runtime_error(std::to_string(frame));
    };
    const Stages<int> endless{[&] { return check(0, reads_), std::optional(reads_++); },
                              [&](int& frame, size_t) { check(1, frame); },
                              [&](int& frame) { check(2, frame), seen_.push_back(frame); }, 3};
    EXPECT_THAT([&] { Pipeline<int>::run(endless); },
                testing::ThrowsMessage<std::runtime_error>(testing::StrEq("7")));
    EXPECT_EQ(seen_, first_numbers(7)) << stage;
  }
}

TEST(Yolov5Lanes, OneForEachNpuCoreOrOneOnACpu) {
  struct Fake {
    unsigned threads;
    bool npu;
    bool on_npu() const { return npu; }
  };
  // The threads of each lane, on eight cores and an NPU with room for so many instances.
  const auto plan = [](unsigned lanes, unsigned threads, int room) {
    std::vector<unsigned> result;
    const auto make = [&](unsigned count) { return Fake{count, room-- > 0}; };
    for (const Fake& lane : make_lanes(lanes, threads, 8, make)) result.push_back(lane.threads);
    return result;
  };
  EXPECT_THAT(plan(0, 0, 9), ElementsAre(2, 2, 2));
  EXPECT_THAT(plan(0, 1, 9), ElementsAre(1, 1, 1));
  EXPECT_THAT(plan(0, 0, 2), ElementsAre(2, 2));
  EXPECT_THAT(plan(1, 0, 9), ElementsAre(0));
  EXPECT_THAT(plan(0, 0, 0), ElementsAre(0));
  EXPECT_THAT(plan(0, 5, 0), ElementsAre(5));
  EXPECT_THAT(plan(2, 0, 0), ElementsAre(4, 4));
  EXPECT_EQ(plan(9, 0, 0), std::vector(9, 1u));
}

TEST(Yolov5Pace, TheRecentRateForgetsASlowStart) {
  FpsMeter meter(100);
  EXPECT_EQ(meter.overall(), 0);
  meter.count_frame(104);
  EXPECT_DOUBLE_EQ(meter.recent(), 0.25);
  for (int frame = 1; frame <= 16; ++frame) meter.count_frame(104 + frame / 8.0);
  EXPECT_DOUBLE_EQ(meter.recent(), 8);
  EXPECT_DOUBLE_EQ(meter.overall(), 17 / 6.0);
}

TEST(Yolov5Pace, CopiesFillGapsUnlessTheEncoderIsBusy) {
  // Every fourth frame of a camera at 10 FPS arrives.
  const auto copies = [](double encoding_time) {
    GapFiller filler(10);
    double now = 0;
    std::vector<int> counts;
    for (const double time : {0.0, 0.4, 0.8, 1.2}) {
      now = std::max(now, time);
      int& count = counts.emplace_back();
      filler.write_frame(
          time, [&] { ++count, now += encoding_time; }, [&] { return now; });
    }
    return counts;
  };
  EXPECT_THAT(copies(0.01), ElementsAre(1, 4, 4, 4));
  EXPECT_THAT(copies(0.5), ElementsAre(1, 1, 1, 1));
}

}  // namespace
}  // namespace yolov5
