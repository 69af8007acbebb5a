#include "targets/rockchip/chips/rk3588/sim/task.h"

#include "targets/rockchip/chips/rk3588/sim/register_table.h"

namespace knap::rk3588::sim {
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

void expect_aligned(const Layout& layout, const char* what) {
  for (const int64_t address : layout.surfaces) {
    if (address % kAtomBytes != 0)
      fail(KNAP_ERROR_DEVICE, "the address ", hex(address), " of ", what, " is no multiple of 16");
  }
}

template <class Byte>
Surfaces<Byte> surfaces_in(std::span<Byte> hull, int64_t address, const Layout& layout) {
  Surfaces<Byte> surfaces{.row_pitch = layout.row_pitch};
  for (const int64_t start : layout.surfaces) surfaces.starts.push_back(&hull[start - address]);
  return surfaces;
}

}  // namespace

std::vector<int64_t> evenly_spaced(int64_t first, int64_t pitch, int64_t count) {
  std::vector<int64_t> addresses(count);
  for (int64_t i = 0; i < count; ++i) addresses[i] = first + i * pitch;
  return addresses;
}

void Task::expect_value(Field field, int64_t wanted) const {
  if ((*this)[field] == wanted) return;
  fail(KNAP_ERROR_DEVICE, wanted > field.limit() ? "erratum W2: " : "", field.name, " of ",
       find_register(field.offset)->title(), " is ", (*this)[field],
       ", but the task's other registers make it ", wanted);
}

const std::byte* Task::read(int64_t address, int64_t size, const char* what) {
  return read(Layout{{address}, 1, size, size}, what).starts[0];
}

Surfaces<const std::byte> Task::read(const Layout& layout, const char* what) {
  expect_aligned(layout, what);
  const Range hull = hull_of(layout);
  reads_.push_back({layout, what});
  return surfaces_in(memory_.read(hull.begin, hull.end - hull.begin, what), hull.begin, layout);
}

Surfaces<std::byte> Task::write(const Layout& layout) {
  const char* what = "the output";
  expect_aligned(layout, what);
  const Range hull = hull_of(layout);
  const auto bytes = memory_.write(hull.begin, hull.end - hull.begin, what);

  const std::vector<Range> written = ranges_of(layout);
  for (size_t i = 1; i < written.size(); ++i) {
    if (written[i].begin < written[i - 1].end)
      fail(KNAP_ERROR_DEVICE, "the output's surfaces overlap at ", hex(written[i].begin));
  }
  for (const Read& earlier : reads_) {
    const Range outer = hull_of(earlier.layout);
    if (outer.end <= hull.begin || outer.begin >= hull.end) continue;
    for (const Range& range : ranges_of(earlier.layout)) {
      const auto next = std::ranges::upper_bound(written, range.begin, {}, &Range::end);
      if (next != written.end() && next->begin < range.end) {
        fail(KNAP_ERROR_DEVICE, "the task reads what it writes: the output overlaps ", earlier.what,
             " at ", hex(std::max(range.begin, next->begin)));
      }
    }
  }
  return surfaces_in(bytes, hull.begin, layout);
}

void Task::doubt(const std::string& reason) {
  expect(!options_.strict, reason);
  if (std::ranges::find(doubts_, reason) == doubts_.end()) doubts_.push_back(reason);
}

}  // namespace knap::rk3588::sim
