#include "runtime/npu/shared_arena.h"

namespace knap::npu {

SharedArena::SharedArena(std::unique_ptr<DeviceBuffer> buffer)
    : buffer_(std::move(buffer)),
      unit_(buffer_->sync_unit()),
      writers_((buffer_->bytes().size() + unit_ - 1) / unit_, Writer::kCpu) {}

std::span<SharedArena::Writer> SharedArena::units_of(Range range) {
  if (range.begin >= range.end) return {};
  const size_t first = range.begin / unit_;
  return std::span(writers_).subspan(first, (range.end - 1) / unit_ + 1 - first);
}

void SharedArena::sync(Range range, Side towards) {
  const Writer other = towards == Side::kCpu ? Writer::kNpu : Writer::kCpu;
  const std::span<Writer> units = units_of(range);
  const auto offset = [&](auto unit) {
    return std::min((std::to_address(unit) - writers_.data()) * unit_, buffer_->bytes().size());
  };
  for (auto end = units.begin(); end != units.end();) {
    const auto first = std::find(end, units.end(), other);
    end = std::find_if(first, units.end(), [&](Writer writer) { return writer != other; });
    if (first != end) buffer_->sync(towards, {offset(first), offset(end)});
    std::fill(first, end, Writer::kNobody);
  }
}

void SharedArena::cpu_reads(Range range) { sync(range, Side::kCpu); }

void SharedArena::cpu_updates(Range range) {
  cpu_reads(range);
  std::ranges::fill(units_of(range), Writer::kCpu);
}

void SharedArena::cpu_overwrites(Range range) {
  if (range.begin >= range.end) return;
  // The units at its ends may hold other tensors too.
  for (const size_t edge : {range.begin, range.end}) {
    if (edge % unit_ != 0 && edge < buffer_->bytes().size()) cpu_reads({edge, edge + 1});
  }
  std::ranges::fill(units_of(range), Writer::kCpu);
}

void SharedArena::npu_reads(Range range) { sync(range, Side::kDevice); }

// A dirty cache line could be written back over the NPU's result at any time.
void SharedArena::npu_writes(Range range) {
  npu_reads(range);
  std::ranges::fill(units_of(range), Writer::kNpu);
}

}  // namespace knap::npu
