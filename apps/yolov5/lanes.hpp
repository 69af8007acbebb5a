// Chooses how many frames are in flight, and how they share the processor.
#pragma once

#include <algorithm>
#include <type_traits>
#include <utility>
#include <vector>

namespace yolov5 {

// One for each core of the largest NPU. On a single core, they overlap the CPU's work with it.
inline constexpr unsigned kNpuLanes = 3;

// Zero lanes or threads are chosen here: several lanes on an NPU, or on a CPU one lane on all
// cores, which has the least delay. `make(threads)` gives a detector; 0 leaves them to the runtime.
template <typename Make>
auto make_lanes(unsigned lanes, unsigned threads, unsigned cpu_cores, const Make& make) {
  const unsigned wanted = lanes > 0 ? lanes : kNpuLanes;
  const unsigned share = threads > 0 || wanted == 1 ? threads : std::max(1u, cpu_cores / wanted);
  std::vector<std::invoke_result_t<Make, unsigned>> detectors;
  // Only an instance can tell whether the NPU works.
  detectors.push_back(make(share));
  if (lanes == 0 && !detectors[0].on_npu()) {
    if (share != threads) {
      detectors.clear();
      detectors.push_back(make(threads));
    }
    return detectors;
  }
  while (detectors.size() < wanted) {
    auto detector = make(share);
    // The NPU's memory has run out. Results come in order, so a CPU lane would hold up the rest.
    if (lanes == 0 && !detector.on_npu()) break;
    detectors.push_back(std::move(detector));
  }
  return detectors;
}

}  // namespace yolov5
