#pragma once

#include <cstdint>

namespace knap::test {

// Calls so far, on any thread, of operator new and of calloc, which Buffer uses.
int64_t allocation_count();

}  // namespace knap::test
