// The flags for operators that the user's C kernels compute.
#pragma once

#include "compiler/import/user_operators.h"

namespace knap::tools {

// "1x8x4,input0:int32", from the whole word `text`.
std::vector<import::KernelOutput> parse_kernel_outputs(const std::string& value,
                                                       const std::string& text);

// Has the library register its kernels. It stays loaded.
void load_kernel_library(const std::string& path);

}  // namespace knap::tools
