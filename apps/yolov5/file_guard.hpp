// Keeps the outputs off the files that are read, and off each other.
#pragma once

#include <sys/types.h>

#include <map>
#include <string>
#include <tuple>

namespace yolov5 {

// Files count by identity, so links and other spellings of a path make no difference. An empty
// path stands for no file.
class FileGuard {
 public:
  void protect(const std::string& input);
  // After all inputs, and before the first output is written. Throws if the file is taken.
  void claim(const std::string& output);

 private:
  // A file that is yet to be made is the nearest folder that exists, and the way on from there.
  using Identity = std::tuple<dev_t, ino_t, std::string>;

  // What an output there would replace, in words.
  std::map<Identity, std::string> taken_;
};

}  // namespace yolov5
