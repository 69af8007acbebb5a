#include "compiler/plan/arena.h"

#include <algorithm>
#include <map>
#include <numeric>
#include <set>
#include <utility>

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

// Whether so many buffers live at once that comparing each with its neighbours takes too long.
bool is_crowded(const std::vector<Lifetime>& buffers) {
  constexpr int64_t kMaxPairs = 1 << 20;
  constexpr int64_t kMaxPairsEach = 64;
  std::vector<size_t> firsts;
  for (const Lifetime& buffer : buffers) firsts.push_back(buffer.first);
  std::ranges::sort(firsts);
  int64_t pairs = 0;
  for (const Lifetime& buffer : buffers)
    pairs += std::ranges::upper_bound(firsts, buffer.last) -
             std::ranges::lower_bound(firsts, buffer.first);
  return pairs > kMaxPairs + kMaxPairsEach * std::ssize(buffers);
}

// The free stretches of an arena that grows on demand.
class Gaps {
 public:
  // From the smallest gap that fits.
  int64_t take(int64_t bytes) {
    const auto best = by_size_.lower_bound({bytes, 0});
    if (best == by_size_.end()) return std::exchange(top_, top_ + bytes);
    const auto [size, offset] = *best;
    remove(offset);
    if (size > bytes) add(offset + bytes, size - bytes);
    return offset;
  }

  void release(int64_t offset, int64_t bytes) {
    if (by_offset_.contains(offset + bytes)) bytes += remove(offset + bytes);
    if (auto below = by_offset_.lower_bound(offset); below != by_offset_.begin()) {
      const auto [start, size] = *--below;
      if (start + size == offset) bytes += remove(offset = start);
    }
    if (offset + bytes == top_) {
      top_ = offset;
    } else {
      add(offset, bytes);
    }
  }

 private:
  void add(int64_t offset, int64_t bytes) {
    by_offset_[offset] = bytes;
    by_size_.emplace(bytes, offset);
  }
  int64_t remove(int64_t offset) {
    const int64_t bytes = by_offset_.extract(offset).mapped();
    by_size_.erase({bytes, offset});
    return bytes;
  }

  std::map<int64_t, int64_t> by_offset_;
  std::set<std::pair<int64_t, int64_t>> by_size_;
  int64_t top_ = 0;
};

// Step by step, as an allocator would. Less tight, but its time does not depend on the crowd.
Arena place_in_time(const std::vector<Lifetime>& buffers, std::vector<size_t> order) {
  std::ranges::stable_sort(order, {}, [&](size_t index) { return buffers[index].first; });
  Arena arena{std::vector<int64_t>(buffers.size())};
  Gaps gaps;
  std::multimap<size_t, size_t> live;  // by last step
  for (const size_t index : order) {
    const int64_t bytes = aligned_bytes(buffers[index]);
    if (bytes == 0) continue;
    for (; !live.empty() && live.begin()->first < buffers[index].first; live.erase(live.begin()))
      gaps.release(arena.offsets[live.begin()->second],
                   aligned_bytes(buffers[live.begin()->second]));
    arena.offsets[index] = gaps.take(bytes);
    arena.bytes = std::max(arena.bytes, arena.offsets[index] + bytes);
    live.emplace(buffers[index].last, index);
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
  const bool crowded = is_crowded(buffers);
  Arena best = crowded ? place_in_time(buffers, order) : place_in_order(buffers, order);
  // Largest first is usually tight. Where it is not, the buffer that ended up on top goes first.
  Arena last = best;
  for (int attempt = 1; !crowded && attempt < kMaxAttempts && best.bytes > bound; ++attempt) {
    const auto top = std::ranges::max_element(
        order, {}, [&](size_t index) { return last.offsets[index] + buffers[index].bytes; });
    std::rotate(order.begin(), top, top + 1);
    last = place_in_order(buffers, order);
    if (last.bytes < best.bytes) best = last;
  }
  best.peak_live_bytes = bound;
  return best;
}

Arena plan_arena(const std::vector<Lifetime>& buffers, const std::vector<bool>& shared) {
  constexpr int64_t kPage = 4096, kHuge = 256 << 20;
  Arena arena = plan_arena(buffers);
  std::vector<Lifetime> with_npu, without;
  for (size_t i = 0; i < buffers.size(); ++i)
    (shared[i] ? with_npu : without).push_back(buffers[i]);
  if (with_npu.empty() || without.empty() || arena.bytes > kHuge) return arena;
  const Arena front = plan_arena(with_npu), back = plan_arena(without);
  const int64_t border = round_up(front.bytes, kPage);
  for (size_t i = 0, in_front = 0, in_back = 0; i < buffers.size(); ++i)
    arena.offsets[i] = shared[i] ? front.offsets[in_front++] : border + back.offsets[in_back++];
  arena.bytes = border + back.bytes;
  return arena;
}

}  // namespace knap::plan
