#include "runtime/npu/drivers/end_marker.h"

#include <cstring>

#include "runtime/npu/command_stream.h"

namespace knap::npu {
namespace {

// Offsets in the buffer. Its first page stays empty: commands at address 0 read as no program.
constexpr uint32_t kCommands = 4096, kWeights = kCommands + kMarkerBytes,
                   kSource = kWeights + kMarkerBytes, kCopy = kSource + kMarkerBytes;

}  // namespace

EndMarker::EndMarker(Device& device)
    : buffer_(device.allocate(kCopy + kMarkerBytes, Syncs::kWhole)) {
  const std::span<std::byte> bytes = buffer_->bytes();
  const uint32_t address = buffer_->address();
  fb::NpuCodeT code;
  code.words = device.chip().marker_task(&bytes[kWeights], address + kWeights, address + kSource,
                                         address + kCopy);
  code.tasks.emplace_back(code.words.size(), device.chip().convolution_blocks);
  CommandStream stream(device.chip());
  stream.add(code, [](const fb::Relocation&) { return 0U; });
  stream.end_job();
  stream.place(&bytes[kCommands], address + kCommands);
  task_ = stream.tasks().front();
}

void EndMarker::renew() {
  ++number_;
  std::memcpy(&buffer_->bytes()[kSource], &number_, sizeof number_);
}

bool EndMarker::reached() const {
  return std::memcmp(&buffer_->bytes()[kCopy], &number_, sizeof number_) == 0;
}

}  // namespace knap::npu
