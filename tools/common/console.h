// What both commands print, and how they end.
//
// A program that starts one sets KNAPPER_JSON_FD to an open descriptor. Messages then go there in
// place of stderr, as lines of {"kind": ..., "text": ...}.
#pragma once

#include <string>
#include <vector>

#include "runtime/core/function_ref.h"

namespace knap::tools {

inline constexpr int kFailed = 1;
inline constexpr int kWrongUsage = 2;

// Line breaks stay, so the caller passes names through printable(). Other control characters become
// \xNN here in any case. Throws if the text can't be written.
void print_result(const std::string& text);
// As one printable line. Its kind is that of its label, "note: ", "warning: " or "error: ", and
// else "progress". A message that can't be written is dropped.
void print_message(const std::string& text);

bool messages_are_json();
// Only in JSON, as messages of the kind "file_read". Each byte of a path is one code point, as a
// path need not be UTF-8.
void print_files_read(const std::vector<std::string>& paths);

// Runs a command, and turns a failure into one message and an exit status.
int run_command(FunctionRef<int()> command);

}  // namespace knap::tools
