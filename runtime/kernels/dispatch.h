#pragma once

#include <vector>

#include "runtime/kernels/kernels.h"

namespace knap::kernels {

// The variants that this CPU can run, slowest first.
std::vector<const Kernels*> supported();

// The fastest one, or the one that the environment variable KNAPPER_ISA names.
const Kernels& chosen();

}  // namespace knap::kernels
