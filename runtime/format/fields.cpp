#include "runtime/format/fields.h"

#include <flatbuffers/minireflect.h>

namespace knap {
namespace {

using namespace flatbuffers;
using Visit = FunctionRef<void(const StoredField&)>;

const uint8_t* follow(const uint8_t* offset) { return offset + ReadScalar<uoffset_t>(offset); }

const uint8_t* address_of(const uint8_t* object, const TypeTable& schema, size_t index) {
  if (schema.st == ST_STRUCT) return object + schema.values[index];
  return reinterpret_cast<const Table*>(object)->GetAddressOf(
      FieldIndexToOffset(static_cast<voffset_t>(index)));
}

const TypeTable* schema_of(const TypeTable& outer, size_t index) {
  const int reference = outer.type_codes[index].sequence_ref;
  return reference < 0 ? nullptr : outer.type_refs[reference]();
}

// The library's own walk crashes on a union whose value has no type, which its verifier accepts.
void walk(const uint8_t* object, const TypeTable& schema, Visit visit) {
  for (size_t index = 0; index < schema.num_elems; ++index) {
    const uint8_t* data = address_of(object, schema, index);
    if (data == nullptr) continue;
    // By position, as FlatBuffers 2 renamed the second.
    const auto [base_type, is_list, reference] = schema.type_codes[index];
    const auto type = static_cast<ElementaryType>(base_type);
    const TypeTable* inner = schema_of(schema, index);
    StoredField field{type, data, 1, type == ET_STRING ? 1 : InlineSize(type, inner), false};
    if (is_list != 0 || type == ET_STRING) {
      field.count = ReadScalar<uoffset_t>(follow(data));
      field.data = follow(data) + sizeof(uoffset_t);
      field.is_list = true;
    }
    visit(field);
    if (type != ET_SEQUENCE) continue;
    if (inner->st == ST_UNION) {
      const uint8_t* member = address_of(object, schema, index - 1);
      inner =
          member != nullptr && *member < inner->num_elems ? schema_of(*inner, *member) : nullptr;
    }
    for (size_t i = 0; inner != nullptr && i < field.count; ++i) {
      const uint8_t* element = field.data + i * field.element_bytes;
      walk(inner->st == ST_STRUCT ? element : follow(element), *inner, visit);
    }
  }
}

}  // namespace

void for_each_field(const uint8_t* program, const TypeTable& root, Visit visit) {
  walk(follow(program), root, visit);
}

}  // namespace knap
