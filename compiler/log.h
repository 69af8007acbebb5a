#pragma once

#include <cstddef>
#include <string>

namespace knap {

// Where the compiler's remarks go. The base class drops them.
class Log {
 public:
  virtual ~Log() = default;
  virtual void note(const std::string& /*text*/) {}
  virtual void warn(const std::string& /*text*/) {}
  virtual void progress(const std::string& /*task*/, size_t /*done*/, size_t /*total*/) {}
};

}  // namespace knap
