#include "compiler/plan/arena.h"

#include <algorithm>
#include <map>
#include <numeric>

#include "runtime/core/buffer.h"
#include "runtime/core/shape.h"

namespace knap::plan {
namespace {

int64_t aligned_bytes(const Lifetime& buffer) { return round_up(buffer.bytes, kAlignment); }

int64_t peak_live_bytes(const std::vector<Lifetime>& buffers) {
  std::map<size_t, int64_t> changes;
  for (const Lifetime& buffer : buffers) {
    changes[buffer.first] += aligned_bytes(buffer);
    changes[buffer.last + 1] -= aligned_bytes(buffer);
  }
  int64_t live = 0;
  int64_t peak = 0;
  for (const auto& [step, change] : changes) peak = std::max(peak, live += change);
  return peak;
}

// Puts each buffer, in the given order, into the lowest gap among those that live beside it.
Arena place_in_order(const std::vector<Lifetime>& buffers, const std::vector<size_t>& order) {
  // Placed buffers are filed by stretches of steps, so that long graphs take linear time.
  constexpr size_t kStretch = 64;
  std::map<size_t, std::vector<size_t>> placed;
  Arena arena{std::vector<int64_t>(buffers.size())};
  std::vector<std::pair<int64_t, int64_t>> taken;
  for (const size_t index : order) {
    const Lifetime& buffer = buffers[index];
    taken.clear();
    for (size_t stretch = buffer.first / kStretch; stretch <= buffer.last / kStretch; ++stretch) {
      for (const size_t other : placed[stretch]) {
        const size_t start = std::max(buffers[other].first, buffer.first);
        if (start / kStretch != stretch || start > std::min(buffers[other].last, buffer.last))
          continue;
        taken.emplace_back(arena.offsets[other],
                           arena.offsets[other] + aligned_bytes(buffers[other]));
      }
      placed[stretch].push_back(index);
    }
    std::ranges::sort(taken);
    int64_t offset = 0;
    for (const auto& [start, end] : taken) {
      if (offset + aligned_bytes(buffer) <= start) break;
      offset = std::max(offset, end);
    }
    arena.offsets[index] = offset;
    arena.bytes = std::max(arena.bytes, offset + aligned_bytes(buffer));
  }
  return arena;
}

}  // namespace

Arena plan_arena(const std::vector<Lifetime>& buffers) {
  constexpr int kMaxAttempts = 32;
  const int64_t bound = peak_live_bytes(buffers);
  std::vector<size_t> order(buffers.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, std::greater(),
                           [&](size_t index) { return buffers[index].bytes; });
  Arena best = place_in_order(buffers, order);
  // Largest first is usually tight. Where it is not, the buffer that ended up on top goes first.
  Arena last = best;
  for (int attempt = 1; attempt < kMaxAttempts && best.bytes > bound; ++attempt) {
    const auto top = std::ranges::max_element(
        order, {}, [&](size_t index) { return last.offsets[index] + buffers[index].bytes; });
    std::rotate(order.begin(), top, top + 1);
    last = place_in_order(buffers, order);
    if (last.bytes < best.bytes) best = last;
  }
  best.peak_live_bytes = bound;
  return best;
}

}  // namespace knap::plan
