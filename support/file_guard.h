// Keeps a command's outputs off the files that it reads, and off each other.
#pragma once

#include <sys/types.h>

#include <map>
#include <string>
#include <tuple>
#include <vector>

namespace knap::io {

// Files count by identity, so links and other spellings of a path make no difference.
class FileGuard {
 public:
  FileGuard() = default;
  explicit FileGuard(const std::vector<std::string>& inputs);

  // One that does not exist is passed over.
  void protect(const std::string& input);
  // For each output, after all inputs and before the first is written. `flag` is the one that chose
  // the path. An empty path stands for no file.
  void claim(const std::string& output, const std::string& flag);

 private:
  // A file that is yet to be made is the nearest folder that exists, and the way on from there.
  using Identity = std::tuple<dev_t, ino_t, std::string>;

  // What an output there would replace, in words.
  std::map<Identity, std::string> taken_;
};

}  // namespace knap::io
