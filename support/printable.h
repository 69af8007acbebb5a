#pragma once

#include <string>
#include <string_view>

namespace knap {

// Text from a file or a user, fit for one line of a terminal or a log. Control characters, line
// separators, direction overrides and bytes that are not UTF-8 become \xNN. A second pass changes
// nothing.
std::string printable(std::string_view text);

}  // namespace knap
