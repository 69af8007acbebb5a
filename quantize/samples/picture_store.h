// Fitted pictures, kept in a nameless file: each is decoded once, and takes no memory between
// passes.
#pragma once

#include <cstdio>
#include <map>
#include <memory>
#include <span>
#include <string>

namespace knap::quantize {

class PictureStore {
 public:
  // False if it has not been kept.
  bool read(const std::string& key, std::span<std::byte> pixels) const;
  // It keeps nothing past a limit, or where the disk is full.
  void keep(const std::string& key, std::span<const std::byte> pixels);

 private:
  std::unique_ptr<std::FILE, int (*)(std::FILE*)> file_{nullptr, std::fclose};
  std::map<std::string, off_t> offsets_;
  off_t size_ = 0;
};

}  // namespace knap::quantize
