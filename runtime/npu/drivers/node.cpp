#include "runtime/npu/drivers/node.h"

#include <unistd.h>

#include <array>
#include <cerrno>
#include <cstring>

#include "runtime/core/error.h"
#include "runtime/core/shape.h"

namespace knap::npu {
namespace {

// Unlike the drivers' structures, this one shrinks in a 32-bit process.
struct DrmVersion {
  struct Text {
    size_t length;
    char* characters;
  };
  std::array<int32_t, 3> numbers;
  Text name, date, description;
};

}  // namespace

int Node::request(uint32_t number, void* argument) const {
  int result = 0;
  do {
    result = system_.ioctl(fd_, number, argument);
  } while (result == -EINTR);
  return result;
}

Node::Driver Node::drm_driver() const {
  std::array<char, 32> name{};
  DrmVersion version{.name = {name.size() - 1, name.data()}};
  if (request(request_number(kBothWays, kDrmRequests, 0, sizeof version), &version) < 0) return {};
  return {name.data(), {version.numbers[0], version.numbers[1]}};
}

std::span<std::byte> Node::map(std::span<const uint64_t> offsets, size_t part_bytes) const {
  const size_t bytes = offsets.size() * part_bytes;
  std::byte* memory = system_.map(fd_, offsets, part_bytes);
  if (memory == nullptr) fail(KNAP_ERROR_MEMORY, "could not map ", bytes, " bytes of NPU memory");
  return {memory, bytes};
}

void check_request(int result, const char* action) {
  if (result >= 0) return;
  fail(result == -ENOMEM || result == -ENOSPC ? KNAP_ERROR_MEMORY : KNAP_ERROR_DEVICE,
       "the NPU driver could not ", action, " (", std::strerror(-result), ")");
}

size_t page_bytes() { return sysconf(_SC_PAGESIZE); }

size_t with_spare_room(size_t bytes) {
  if (bytes > INT32_MAX) fail(KNAP_ERROR_MEMORY, "the NPU cannot address ", bytes, " bytes");
  const auto page = static_cast<int64_t>(page_bytes());
  return round_up(static_cast<int64_t>(bytes), page) + page;
}

uint32_t register_address(uint64_t address, size_t bytes) {
  if (address > (uint64_t{1} << 32) - bytes)
    fail(KNAP_ERROR_MEMORY, "the NPU driver gave memory above 4 GiB; turn the NPU's IOMMU on");
  return static_cast<uint32_t>(address);
}

}  // namespace knap::npu
