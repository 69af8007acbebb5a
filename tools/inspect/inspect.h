// `knapper inspect`, after its flags are parsed.
#pragma once

#include <string>

namespace knap::tools {

void inspect_command(const std::string& path, bool json, bool words);

}  // namespace knap::tools
