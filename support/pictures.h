// Decoding a picture, within a limit. The caller brings the codecs, which are slow to load.
#pragma once

#include <opencv2/core.hpp>
#include <string_view>

namespace knap::io {

// Throws std::length_error past 2^27 pixels.
void check_picture_size(cv::Size size);

// While one lives, OpenCV checks each picture so, after its header and before its pixels. OpenCV's
// own limit is of no use here, as it is read from the environment before main().
class PixelLimit : public cv::MatAllocator {
 public:
  PixelLimit() : usual_(cv::Mat::getDefaultAllocator()) { cv::Mat::setDefaultAllocator(this); }
  PixelLimit(const PixelLimit&) = delete;
  PixelLimit& operator=(const PixelLimit&) = delete;
  ~PixelLimit() override { cv::Mat::setDefaultAllocator(usual_); }

  cv::UMatData* allocate(int rank, const int* sizes, int type, void* data, size_t* steps,
                         cv::AccessFlag access, cv::UMatUsageFlags usage) const override;
  bool allocate(cv::UMatData* data, cv::AccessFlag access,
                cv::UMatUsageFlags usage) const override {
    return usual_->allocate(data, access, usage);
  }
  void deallocate(cv::UMatData* data) const override { usual_->deallocate(data); }

 private:
  cv::MatAllocator* usual_;
};

// OpenCV fills in the missing part of such a file without a word.
bool is_cut_jpeg(std::string_view bytes);

// Leaves `picture` empty, or throws, as cv::imdecode does. The WebP decoder refuses signed bytes.
using Decoder = void(const uchar* bytes, int count, cv::Mat& picture);

// Empty if the bytes are no picture. Throws std::length_error or std::bad_alloc if it is too large.
cv::Mat decode_picture(std::string_view bytes, Decoder* decode);

}  // namespace knap::io
