#include "runtime/io/npy.h"

#include <charconv>
#include <cstring>
#include <string_view>

#include "runtime/core/mapped_file.h"
#include "runtime/io/write_file.h"
#include "runtime/ops/strided.h"

namespace knap::io {
namespace {

constexpr std::string_view kMagic = "\x93NUMPY";
constexpr const char* kDamaged = "it is truncated or damaged; save it again with numpy.save";

std::string type_code(Type type) {
  return (type == Type::Bool ? "b" : to_text(type).substr(0, 1)) +
         std::to_string(element_bytes(type));
}

// The text between `open` and `close` in the header's entry for `key`.
std::string_view entry(std::string_view header, std::string_view key, char open, char close) {
  const size_t colon = header.find(':', header.find(key));
  const size_t start = header.find(open, colon);
  require(start != std::string_view::npos, kDamaged);
  return header.substr(start + 1, header.find(close, start + 1) - start - 1);
}

Shape parse_shape(std::string_view text) {
  Shape shape;
  for (size_t at = 0; (at = text.find_first_not_of(", L", at)) != std::string_view::npos;) {
    int64_t dim = 0;
    const auto [end, error] = std::from_chars(text.data() + at, text.data() + text.size(), dim);
    require(error == std::errc(), kDamaged);
    shape.push_back(dim);
    at = end - text.data();
  }
  return shape;
}

Type parse_type(std::string_view code) {
  for (const Type type : fb::EnumValuesType()) {
    if (type != Type::None && code.size() == 3 && code.substr(1) == type_code(type)) return type;
  }
  fail(KNAP_ERROR_MODEL, "its element type '", code,
       "' is not a plain number; save it as float32 or an integer type");
}

}  // namespace

Array parse_npy(std::span<const std::byte> file) {
  const std::string_view text(reinterpret_cast<const char*>(file.data()), file.size());
  require(text.starts_with(kMagic), text.empty() ? "it is empty" : "it is not a .npy file",
          "; save the array with numpy.save");
  require(text.size() > 12, kDamaged);
  const size_t length_bytes = text[6] == 1 ? 2 : 4;
  uint32_t length = 0;
  std::memcpy(&length, text.data() + 8, length_bytes);
  require(length <= text.size() - 8 - length_bytes, kDamaged);
  const std::string_view header = text.substr(8 + length_bytes, length);
  const std::string_view code = entry(header, "descr", '\'', '\'');
  const TensorType type{parse_type(code), parse_shape(entry(header, "shape", '(', ')'))};
  check_type(type);
  const auto payload = file.subspan(8 + length_bytes + length);
  require(std::ssize(payload) == type.bytes(), kDamaged);

  Array array(type);
  std::ranges::copy(payload, array.data.data());
  const int size = element_bytes(type.type);
  for (int64_t at = 0; code[0] == '>' && at < type.bytes(); at += size) {
    std::reverse(array.data.data() + at, array.data.data() + at + size);
  }
  if (entry(header, "fortran_order", ':', ',').find("True") == std::string_view::npos) return array;
  View by_columns = array.view();
  for (int axis = 0; axis < type.shape.rank(); ++axis)
    by_columns.strides[axis] = type.shape.count(0, axis);
  Array by_rows(type);
  ThreadPool pool(1);
  copy_view(by_columns, by_rows.view(), pool);
  return by_rows;
}

Array read_npy(const std::string& path) {
  return in_context([&] { return path; }, [&] { return parse_npy(MappedFile(path).bytes()); });
}

void write_npy(const std::string& path, const View& dense) {
  std::string dims;
  for (const int64_t dim : dense.shape) dims += join_text(dim, ", ");
  std::string header =
      join_text("{'descr': '", element_bytes(dense.type) == 1 ? "|" : "<", type_code(dense.type),
                "', 'fortran_order': False, 'shape': (", dims, "), }");
  constexpr int64_t kPrefixBytes = 10;
  header.resize(round_up(kPrefixBytes + std::ssize(header) + 1, kAlignment) - kPrefixBytes - 1,
                ' ');
  header += '\n';
  header = std::string(kMagic) + '\1' + '\0' + static_cast<char>(header.size()) +
           static_cast<char>(header.size() >> 8) + header;
  write_file(path,
             {std::as_bytes(std::span(header)), {dense.data, static_cast<size_t>(dense.bytes())}});
}

Array read_input(const std::string& path, const fb::PortT& port) {
  Array array = read_npy(path);
  const TensorType wanted = port_type(port);
  return in_context(
      [&] { return path; },
      [&] {
        const bool is_image = port.color != fb::Color::None;
        const bool lacks_batch = wanted.shape.rank() > 0 && wanted.shape[0] == 1 &&
                                 array.type.shape == wanted.shape.part(1, wanted.shape.rank());
        require(array.type.shape == wanted.shape || lacks_batch, "it is ", array.type,
                ", but input '", port.name, "' is ", wanted,
                is_image ? ": raw pixels as batch, height, width, channels. Save the picture that "
                           "way, without normalising it"
                         : "; save an array of that shape, or compile with another --input-shape");
        array.type.shape = wanted.shape;
        return converted(std::move(array), wanted.type);
      });
}

}  // namespace knap::io
