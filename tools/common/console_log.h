#pragma once

#include "compiler/log.h"

namespace knap::tools {

// Remarks on standard error, with a progress bar if that is a terminal.
class ConsoleLog : public Log {
 public:
  ~ConsoleLog() override { end_bar(); }
  void note(const std::string& text) override;
  void warn(const std::string& text) override;
  void progress(const std::string& task, size_t done, size_t total) override;

 private:
  void end_bar();

  bool bar_open_ = false;
};

}  // namespace knap::tools
