// Helpers for messages.
#pragma once

#include <string>
#include <vector>

namespace knap {

// As one word of a shell command, quoted if it needs to be. What cannot be printed takes Bash's
// $'\xNN', so the word can still be pasted.
std::string shell_word(const std::string& text);

std::string joined(const std::vector<std::string>& parts, const std::string& separator);

// Up to three candidates that `name` may have meant, closest first.
std::vector<std::string> similar_names(const std::string& name,
                                       const std::vector<std::string>& candidates);

}  // namespace knap
