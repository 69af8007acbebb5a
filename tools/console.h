// What both commands print, and how they end.
#pragma once

#include <string>

#include "runtime/core/function_ref.h"

namespace knap::tools {

inline constexpr int kFailed = 1;
inline constexpr int kWrongUsage = 2;

// Control characters become \xNN, so that a name from a file cannot steer the terminal.
void print_result(const std::string& text);
void print_message(const std::string& text);

// Runs a command, and turns a failure into one message and an exit status.
int run_command(FunctionRef<int()> command);

}  // namespace knap::tools
