// Reads a .npy file, and converts it to every element type.
#include <numeric>

#include "runtime/io/npy.h"

namespace knap::test {
namespace {

uint64_t byte_sum(const void* bytes, int64_t count) {
  const auto* first = static_cast<const uint8_t*>(bytes);
  return std::accumulate(first, first + count, uint64_t{0});
}

// A conversion that is accepted for integers loses nothing, so it can be undone.
void check_conversion(std::span<const std::byte> file, const io::Array& original, Type type) {
  std::optional<io::Array> result;
  try {
    result = io::converted(io::parse_npy(file), type);
  } catch (const Error&) {
    return;
  }
  const Type from = original.type.type;
  if (is_float(from) || from == Type::Bool) return;
  const io::Array back = io::converted(std::move(*result), from);
  if (!std::ranges::equal(back.data.bytes(), original.data.bytes())) std::abort();
}

}  // namespace
}  // namespace knap::test

// NOLINTNEXTLINE(readability-identifier-naming)
extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  using namespace knap;
  const auto file = std::as_bytes(std::span(data, size));
  std::optional<io::Array> array;
  try {
    array = io::parse_npy(file);
  } catch (const Error&) {
    return 0;
  }
  // Byte order and Fortran order only move bytes.
  const int64_t bytes = array->type.bytes();
  if (test::byte_sum(array->data.data(), bytes) != test::byte_sum(data + size - bytes, bytes))
    std::abort();
  for (const Type type : fb::EnumValuesType()) {
    if (type != Type::None) test::check_conversion(file, *array, type);
  }
  return 0;
}
