// A head's fields, computed from the INT8 heads only for the predictions that are read.
#pragma once

#include "runtime/executor.h"
#include "runtime/vision/tail/tail.h"
#include "runtime/vision/yolo/fields.h"

namespace knap::vision {

// Null if the tail can't give them. The tail and the executor must outlive them.
std::unique_ptr<Fields> traced_fields(Tail& tail, const Executor& executor,
                                      const FieldsWanted& wanted);

}  // namespace knap::vision
