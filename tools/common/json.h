#pragma once

#include <nlohmann/json.hpp>
#include <string>

namespace knap::tools {

using Json = nlohmann::ordered_json;

// Names in a model need not be valid UTF-8. In ASCII, none of them can steer a terminal.
inline std::string json_text(const Json& json) {
  return json.dump(2, ' ', true, Json::error_handler_t::replace) + "\n";
}

}  // namespace knap::tools
