#include "targets/rockchip/sim/traffic.h"

#include <algorithm>

namespace knap::rockchip::sim {
namespace {

struct Range {
  int64_t begin;
  int64_t end;
};

Range hull_of(const Layout& layout) {
  const auto [low, high] = std::ranges::minmax(layout.surfaces);
  return {low, high + (layout.rows - 1) * layout.row_pitch + layout.row_bytes};
}

// Sorted.
std::vector<Range> ranges_of(const Layout& layout) {
  const bool packed = layout.row_pitch == layout.row_bytes;
  const int64_t count = packed ? 1 : layout.rows;
  const int64_t size = packed ? layout.rows * layout.row_bytes : layout.row_bytes;
  std::vector<Range> ranges;
  for (const int64_t surface : layout.surfaces) {
    for (const int64_t begin : evenly_spaced(surface, layout.row_pitch, count))
      ranges.push_back({begin, begin + size});
  }
  std::ranges::sort(ranges, {}, &Range::begin);
  return ranges;
}

template <class Byte>
Surfaces<Byte> surfaces_in(std::span<Byte> hull, int64_t address, const Layout& layout,
                           int atom_bytes) {
  Surfaces<Byte> surfaces{.row_pitch = layout.row_pitch, .atom_bytes = atom_bytes};
  for (const int64_t start : layout.surfaces) surfaces.starts.push_back(&hull[start - address]);
  return surfaces;
}

}  // namespace

std::vector<int64_t> evenly_spaced(int64_t first, int64_t pitch, int64_t count) {
  std::vector<int64_t> addresses(count);
  for (int64_t i = 0; i < count; ++i) addresses[i] = first + i * pitch;
  return addresses;
}

std::optional<int64_t> overlap_of(const Layout& a, const Layout& b) {
  if (hull_of(a).end <= hull_of(b).begin || hull_of(a).begin >= hull_of(b).end) return std::nullopt;
  const std::vector<Range> others = ranges_of(b);
  for (const Range& range : ranges_of(a)) {
    const auto next = std::ranges::upper_bound(others, range.begin, {}, &Range::end);
    if (next != others.end() && next->begin < range.end) return std::max(range.begin, next->begin);
  }
  return std::nullopt;
}

void Traffic::expect_aligned(const Layout& layout, const char* what) const {
  for (const int64_t address : layout.surfaces) {
    if (address % atom_bytes_ != 0)
      fail(KNAP_ERROR_DEVICE, "the address ", hex(address), " of ", what, " is no multiple of ",
           atom_bytes_);
  }
}

const std::byte* Traffic::read(int64_t address, int64_t size, const char* what) {
  return read(Layout{{address}, 1, size, size}, what).starts[0];
}

Surfaces<const std::byte> Traffic::read(const Layout& layout, const char* what) {
  expect_aligned(layout, what);
  const Range hull = hull_of(layout);
  reads_.push_back({layout, what});
  return surfaces_in(memory_.read(hull.begin, hull.end - hull.begin, what), hull.begin, layout,
                     atom_bytes_);
}

Surfaces<std::byte> Traffic::write(const Layout& layout) {
  const char* what = "the output";
  expect_aligned(layout, what);
  const Range hull = hull_of(layout);
  const auto bytes = memory_.write(hull.begin, hull.end - hull.begin, what);

  const std::vector<Range> ranges = ranges_of(layout);
  for (size_t i = 1; i < ranges.size(); ++i) {
    if (ranges[i].begin < ranges[i - 1].end)
      fail(KNAP_ERROR_DEVICE, "the output's surfaces overlap at ", hex(ranges[i].begin));
  }
  for (const Read& earlier : reads_) {
    if (const auto address = overlap_of(earlier.layout, layout)) {
      fail(KNAP_ERROR_DEVICE, "the task reads what it writes: the output overlaps ", earlier.what,
           " at ", hex(*address));
    }
  }
  written_ = layout;
  return surfaces_in(bytes, hull.begin, layout, atom_bytes_);
}

void Traffic::doubt(const std::string& reason) {
  expect(!options_.strict, reason);
  if (std::ranges::find(doubts_, reason) == doubts_.end()) doubts_.push_back(reason);
}

}  // namespace knap::rockchip::sim
