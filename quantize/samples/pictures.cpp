#include "quantize/samples/pictures.h"

#include <dlfcn.h>

#include <cerrno>

#include "quantize/codecs/codecs.h"
#include "runtime/core/error.h"
#include "runtime/core/mapped_file.h"

namespace knap::quantize {
namespace {

[[noreturn]] void fail_for_size(const std::string& size) {
  fail(KNAP_ERROR_MODEL, "the picture ", size, " past the limit of ", kMaxPicturePixels,
       " pixels (134 megapixels) and 1048576 a side; scale it down, or take it out");
}

// In every format, OpenCV allocates a picture between reading its header and its data. Its own
// limit is of no use here, as it is read from the environment before main().
class PixelLimit : public cv::MatAllocator {
 public:
  PixelLimit() : usual_(cv::Mat::getDefaultAllocator()) { cv::Mat::setDefaultAllocator(this); }
  PixelLimit(const PixelLimit&) = delete;
  PixelLimit& operator=(const PixelLimit&) = delete;
  ~PixelLimit() override { cv::Mat::setDefaultAllocator(usual_); }

  cv::UMatData* allocate(int rank, const int* sizes, int type, void* data, size_t* steps,
                         cv::AccessFlag access, cv::UMatUsageFlags usage) const override {
    // A single row is a decoder's copy of the file.
    if (rank == 2 && sizes[0] > 1 && int64_t{sizes[0]} * sizes[1] > kMaxPicturePixels)
      fail_for_size(join_text("is ", sizes[1], "x", sizes[0], ", which is"));
    return usual_->allocate(rank, sizes, type, data, steps, access, usage);
  }
  bool allocate(cv::UMatData* data, cv::AccessFlag access,
                cv::UMatUsageFlags usage) const override {
    return usual_->allocate(data, access, usage);
  }
  void deallocate(cv::UMatData* data) const override { usual_->deallocate(data); }

 private:
  cv::MatAllocator* usual_;
};

// OpenCV would fill in the missing part without a word. The last scan must be followed by the end
// marker; compressed data cannot contain either.
bool is_cut_jpeg(std::string_view bytes) {
  return bytes.starts_with("\xff\xd8") &&
         bytes.find("\xff\xd9", bytes.rfind("\xff\xda")) == std::string_view::npos &&
         bytes.find("ftyp") ==
             std::string_view::npos;  // a motion photo has a video after its picture
}

// The program's run path leads to the module.
decltype(&knapper_decode_picture) load_decoder() {
  void* module = dlopen("libknapper-codecs.so", RTLD_LAZY);
  void* function = module == nullptr ? nullptr : dlsym(module, "knapper_decode_picture");
  if (function == nullptr) {
    fail(KNAP_ERROR_FILE, "cannot load the picture codecs (", dlerror(),
         "); free some memory, or install Knapper and OpenCV again");
  }
  return reinterpret_cast<decltype(&knapper_decode_picture)>(function);
}

}  // namespace

void fail_for_picture_memory() {
  fail(KNAP_ERROR_MEMORY, "out of memory while reading it; free some, or scale the picture down");
}

cv::Mat decode_picture(const std::string& path) {
  const MappedFile file(path);
  const std::string_view bytes(reinterpret_cast<const char*>(file.bytes().data()),
                               file.bytes().size());
  const char* const unreadable =
      "it is not a picture that can be read, or is truncated; save it as JPEG or PNG, or take it "
      "out";
  require(!bytes.empty() && bytes.size() <= INT_MAX && !is_cut_jpeg(bytes), unreadable);
  static const auto decode = load_decoder();
  cv::Mat picture;
  // A decoder that runs out of memory gives no picture and no reason, but malloc leaves one.
  errno = 0;
  try {
    const PixelLimit limit;
    decode(reinterpret_cast<const uchar*>(bytes.data()), static_cast<int>(bytes.size()), picture);
  } catch (const cv::Exception& error) {
    if (error.code == cv::Error::StsNoMem) fail_for_picture_memory();
    if (error.err.find("CV_IO_MAX_IMAGE") != std::string::npos) fail_for_size("is");
  }
  if (picture.empty() && errno == ENOMEM) fail_for_picture_memory();
  require(!picture.empty(), unreadable);
  return picture;
}

}  // namespace knap::quantize
