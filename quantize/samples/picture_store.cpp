#include "quantize/samples/picture_store.h"

#include <unistd.h>

namespace knap::quantize {

bool PictureStore::read(const std::string& key, std::span<std::byte> pixels) const {
  const auto found = offsets_.find(key);
  return found != offsets_.end() && pread(fileno(file_.get()), pixels.data(), pixels.size(),
                                          found->second) == std::ssize(pixels);
}

void PictureStore::keep(const std::string& key, std::span<const std::byte> pixels) {
  constexpr off_t kMostBytes = off_t{1} << 30;
  if (file_ == nullptr) file_.reset(std::tmpfile());
  if (file_ == nullptr || size_ + std::ssize(pixels) > kMostBytes) return;
  if (pwrite(fileno(file_.get()), pixels.data(), pixels.size(), size_) == std::ssize(pixels)) {
    offsets_[key] = size_;
    size_ += std::ssize(pixels);
    return;
  }
  // The room is better left to the outputs.
  offsets_.clear();
  file_.reset();
  size_ = kMostBytes;
}

}  // namespace knap::quantize
