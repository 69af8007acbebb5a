#include "apps/yolov5/memory.hpp"

#include <fmt/core.h>
#include <sys/mman.h>

#include <opencv2/core.hpp>
#include <system_error>

namespace yolov5 {
namespace {

constexpr int64_t kMaxPixels = int64_t{1} << 27;
constexpr int kOpenCvMaxSide = 1 << 20;

class LimitingAllocator : public cv::MatAllocator {
 public:
  cv::UMatData* allocate(int rank, const int* sizes, int type, void* data, size_t* steps,
                         cv::AccessFlag access, cv::UMatUsageFlags usage) const override {
    if (rank == 2) check_picture_size({sizes[1], sizes[0]});
    return usual_.allocate(rank, sizes, type, data, steps, access, usage);
  }
  bool allocate(cv::UMatData* data, cv::AccessFlag access,
                cv::UMatUsageFlags usage) const override {
    return usual_.allocate(data, access, usage);
  }
  void deallocate(cv::UMatData* data) const override { usual_.deallocate(data); }

 private:
  const cv::MatAllocator& usual_ = *cv::Mat::getStdAllocator();
};

}  // namespace

std::string past_the_limit(const std::string& subject) {
  return fmt::format("{} is past the limit of {} megapixels, or {} pixels a side; scale it down",
                     subject, kMaxPixels / 1'000'000, kOpenCvMaxSide);
}

void check_picture_size(cv::Size size) {
  if (int64_t{size.width} * size.height > kMaxPixels)
    throw std::length_error(past_the_limit(fmt::format("{}x{}", size.width, size.height)));
}

void limit_picture_size() {
  static LimitingAllocator allocator;
  cv::Mat::setDefaultAllocator(&allocator);
}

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

bool caught_picture_too_large() {
  try {
    throw;
  } catch (const cv::Exception& error) {
    return error.err.find("CV_IO_MAX_IMAGE_") != std::string::npos;
  } catch (...) {
    return false;
  }
}

}  // namespace yolov5
