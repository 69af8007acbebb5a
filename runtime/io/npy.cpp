#include "runtime/io/npy.h"

#include <charconv>
#include <cstring>
#include <optional>
#include <string_view>

#include "runtime/core/mapped_file.h"
#include "runtime/ops/strided.h"
#include "support/write_file.h"

namespace knap::io {
namespace {

constexpr std::string_view kMagic = "\x93NUMPY";
constexpr const char* kDamaged = "it is truncated or damaged; save it again with numpy.save";

std::string type_code(Type type) {
  return (type == Type::Bool ? "b" : to_text(type).substr(0, 1)) +
         std::to_string(element_bytes(type));
}

Type parse_type(std::string_view code) {
  const bool has_order = code.size() == 3 && code.find_first_of("<>|=") == 0;
  for (const Type type : fb::EnumValuesType()) {
    if (type != Type::None && has_order && code.substr(1) == type_code(type)) return type;
  }
  fail(KNAP_ERROR_MODEL, "its element type '", code,
       "' is not a plain number; save it as float32 or an integer type");
}

// The Python dictionary in front of the elements. Its three entries come in any order.
class Header {
 public:
  explicit Header(std::string_view text) : rest_(text) {
    expect("{");
    while (!take("}")) {
      const std::string_view key = quoted();
      expect(":");
      read_value(key);
      require(take(",") || rest_.starts_with("}"), kDamaged);
    }
    skip_spaces();
    require(rest_.empty() && code && by_columns && shape, kDamaged);
  }

  std::optional<std::string_view> code;
  std::optional<bool> by_columns;
  std::optional<Shape> shape;

 private:
  void skip_spaces() {
    rest_.remove_prefix(std::min(rest_.find_first_not_of(" \t\r\n"), rest_.size()));
  }

  bool take(std::string_view token) {
    skip_spaces();
    if (!rest_.starts_with(token)) return false;
    rest_.remove_prefix(token.size());
    return true;
  }

  void expect(std::string_view token) { require(take(token), kDamaged); }

  std::string_view quoted() {
    const char quote = take("'") ? '\'' : '"';
    if (quote == '"') expect("\"");
    const std::string_view text = rest_.substr(0, rest_.find(quote));
    rest_.remove_prefix(text.size());
    expect({&quote, 1});
    return text;
  }

  Shape tuple() {
    Shape dims;
    expect("(");
    while (!take(")")) {
      int64_t dim = 0;
      const auto [end, error] = std::from_chars(rest_.data(), rest_.data() + rest_.size(), dim);
      require(error == std::errc(), kDamaged);
      dims.push_back(dim);
      rest_.remove_prefix(end - rest_.data());
      require(take(",") || rest_.starts_with(")"), kDamaged);
    }
    return dims;
  }

  void read_value(std::string_view key) {
    if (key == "descr") {
      require(!take("[") && !take("("),
              "its elements are records, not plain numbers; save one field as its own array");
      code = quoted();
    } else if (key == "fortran_order") {
      by_columns = take("True");
      if (!*by_columns) expect("False");
    } else {
      require(key == "shape", kDamaged);
      shape = tuple();
    }
  }

  std::string_view rest_;
};

}  // namespace

Array parse_npy(std::span<const std::byte> file) {
  const std::string_view text(reinterpret_cast<const char*>(file.data()), file.size());
  require(text.starts_with(kMagic), text.empty() ? "it is empty" : "it is not a .npy file",
          "; save the array with numpy.save");
  require(text.size() > 12, kDamaged);
  const int version = static_cast<uint8_t>(text[6]);
  require(version >= 1 && version <= 3, "it is in .npy format ", version,
          ", and only 1 to 3 are known; save it again with numpy.save");
  const size_t length_bytes = version == 1 ? 2 : 4;
  uint32_t length = 0;
  std::memcpy(&length, text.data() + 8, length_bytes);
  require(length <= text.size() - 8 - length_bytes, kDamaged);
  const Header header(text.substr(8 + length_bytes, length));
  const TensorType type{parse_type(*header.code), *header.shape};
  check_type(type);
  const auto payload = file.subspan(8 + length_bytes + length);
  require(std::ssize(payload) == type.bytes(), kDamaged);

  Array array(type);
  std::ranges::copy(payload, array.data.data());
  const int size = element_bytes(type.type);
  for (int64_t at = 0; header.code->starts_with('>') && at < type.bytes(); at += size) {
    std::reverse(array.data.data() + at, array.data.data() + at + size);
  }
  if (!*header.by_columns) return array;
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

bool has_shape_of(const Shape& shape, const fb::PortT& port) {
  const Shape wanted = port.shape;
  return shape == wanted ||
         (wanted.rank() > 0 && wanted[0] == 1 && shape == wanted.part(1, wanted.rank()));
}

Array read_input(const std::string& path, const fb::PortT& port) {
  Array array = read_npy(path);
  const TensorType wanted = port_type(port);
  return in_context(
      [&] { return path; },
      [&] {
        const bool is_image = port.color != fb::Color::None;
        require(has_shape_of(array.type.shape, port), "it is ", array.type, ", but input '",
                port.name, "' is ", wanted,
                is_image ? ": raw pixels as batch, height, width, channels. Save the picture that "
                           "way, without normalising it"
                         : "; save an array of that shape, or compile with another --input-shape");
        array.type.shape = wanted.shape;
        return converted(std::move(array), wanted.type);
      });
}

}  // namespace knap::io
