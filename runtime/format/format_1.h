#pragma once

#include "runtime/format/model_generated.h"

namespace knap {

// Format 1 held one plan, in its root, and did not say which FP16 tensors a run has to watch.
fb::ModelT migrated(fb::Format1ModelT old);

}  // namespace knap
