// What both commands print, and how they end.
#pragma once

#include <string>

#include "runtime/core/function_ref.h"

namespace knap::tools {

inline constexpr int kFailed = 1;
inline constexpr int kWrongUsage = 2;

// Line breaks stay, so the caller passes names through printable(). Other control characters become
// \xNN here in any case. Throws if the text can't be written.
void print_result(const std::string& text);
// As one printable line. A message that can't be written is dropped.
void print_message(const std::string& text);

// Runs a command, and turns a failure into one message and an exit status.
int run_command(FunctionRef<int()> command);

}  // namespace knap::tools
