#include "apps/yolov5/memory.hpp"

#include <sys/mman.h>

#include <opencv2/core.hpp>
#include <system_error>

namespace yolov5 {

bool memory_is_short(cv::Size frame) {
  constexpr size_t kBytesPerPixel = 12, kBytesForThreads = 32 << 20;
  const size_t bytes = kBytesForThreads + kBytesPerPixel * frame.area();
  // Pages that are never touched cost nothing.
  void* room = mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (room == MAP_FAILED) return true;
  munmap(room, bytes);
  return false;
}

bool caught_lack_of_memory() {
  try {
    throw;
  } catch (const std::bad_alloc&) {
    return true;
  } catch (const cv::Exception& error) {
    return error.code == cv::Error::StsNoMem;
  } catch (const std::system_error& error) {  // no room for a thread's stack
    return error.code() == std::errc::resource_unavailable_try_again;
  } catch (...) {
    return false;
  }
}

}  // namespace yolov5
