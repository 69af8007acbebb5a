// The values of `knapper-run --device`.
#pragma once

#include <memory>
#include <string>

#include "runtime/npu/placement.h"

namespace knap::tools {

// The target's simulator for "sim", and the board's NPU for "auto" and "npu". Else, or with no NPU,
// it throws an Error that says why.
std::unique_ptr<npu::Device> open_device(const std::string& name, std::string_view target);

npu::Policy device_policy(const std::string& name, const std::string& target, bool check);

}  // namespace knap::tools
