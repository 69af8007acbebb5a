// For programs of our own that use the C API on a device that it cannot name.
#pragma once

#include "knapper/knapper.h"
#include "runtime/npu/placement.h"

namespace knap {

using PolicyFor = FunctionRef<npu::Policy(const std::string& target)>;

// As knap_instance_create(), with this in place of the options' device.
knap_status create_instance(const knap_model* model, const knap_options* options, PolicyFor policy, knap_instance** instance);

}  // namespace knap
