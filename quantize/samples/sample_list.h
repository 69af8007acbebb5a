// Which files a --calibration folder or list stands for.
#pragma once

#include <string>
#include <vector>

namespace knap::quantize {

// For each sample, one file for each of the model's inputs.
using SampleList = std::vector<std::vector<std::string>>;

SampleList list_samples(const std::string& path, size_t input_count);

bool is_npy(const std::string& path);

}  // namespace knap::quantize
