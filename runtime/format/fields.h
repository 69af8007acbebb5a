// Walks over a program by its schema, whatever tables that has.
#pragma once

#include <cstddef>
#include <cstdint>

#include "runtime/core/function_ref.h"
#include "runtime/format/model_generated.h"

namespace knap {

// One value, or the elements of a list or string.
struct StoredField {
  flatbuffers::ElementaryType type;
  const uint8_t* data;
  size_t count;
  size_t element_bytes;
  bool is_list;
};

// Visits each field that is present, before those inside it. The FlatBuffer has been verified.
void for_each_field(const uint8_t* program, const flatbuffers::TypeTable& root,
                    FunctionRef<void(const StoredField&)> visit);

}  // namespace knap
