#pragma once

#include <string>

namespace knap::tools {

// The text of docs/operators.md.
std::string operator_page();

}  // namespace knap::tools
