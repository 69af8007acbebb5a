#pragma once

#include <string>
#include <vector>

namespace knap {

// The cores that the calling thread may run on. Empty if the system does not say.
std::vector<int> allowed_cores();

// `cores` without the little ones, by what a folder like /sys/devices/system/cpu says of them.
// All of them if it is silent on any.
std::vector<int> big_cores(const std::vector<int>& cores, const std::string& cpu_folder);

// Holds the calling thread to these cores, if the system lets it.
void stay_on(const std::vector<int>& cores);

}  // namespace knap
