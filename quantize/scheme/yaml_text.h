// Any name or number as YAML, and back without a change.
#pragma once

#include <yaml-cpp/yaml.h>

#include <string>
#include <vector>

#include "runtime/core/function_ref.h"

namespace knap::quantize {

// With U+FFFD for what is not UTF-8, as YAML holds only text.
std::string as_read_back(const std::string& name);

// One line of a section.
std::string entry_line(const std::string& label, const std::string& value);
// Gives each entry of a section, which may be left out. Errors get the line, `what` and the key.
void for_entries(const YAML::Node& map, const std::string& what,
                 FunctionRef<void(const std::string& key, const YAML::Node& value)> take);

// A file's name comes back byte for byte.
std::string file_name_text(const std::string& name);
std::string file_name_in(const YAML::Node& node);

// With the fewest digits that read back as the same numbers.
std::string list_text(const std::vector<float>& numbers);
std::vector<float> numbers_in(const YAML::Node& list);

// Empty unless the node is a scalar.
std::string text_of(const YAML::Node& node);

}  // namespace knap::quantize
