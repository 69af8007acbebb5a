#include "compiler/import/input_values.h"

#include <charconv>

#include "compiler/import/inputs.h"
#include "runtime/io/npy.h"

namespace knap::import {
namespace {

std::vector<std::string> words_of(const std::string& text) {
  constexpr const char* kSeparators = ", []()";
  std::vector<std::string> words;
  for (size_t start = text.find_first_not_of(kSeparators); start != std::string::npos;) {
    const size_t end = text.find_first_of(kSeparators, start);
    const std::string word = text.substr(start, end - start);
    words.push_back(word == "true" ? "1" : (word == "false" ? "0" : word));
    start = text.find_first_not_of(kSeparators, end);
  }
  return words;
}

template <class Number>
std::optional<io::Array> parsed(const std::vector<std::string>& words, Type type) {
  io::Array array({type, {std::ssize(words)}});
  Number* next = array.data.as<Number>();
  for (const std::string& word : words) {
    const char* last = word.data() + word.size();
    const auto [end, error] = std::from_chars(word.data(), last, *next++);
    if (error != std::errc() || end != last) return std::nullopt;
  }
  return array;
}

// Whole numbers are read as such, because a double cannot hold every int64.
io::Array parse_values(const std::string& text, Type type) {
  const std::vector<std::string> words = words_of(text);
  std::optional<io::Array> array;
  if (!is_float(type)) array = parsed<int64_t>(words, Type::I64);
  if (!array && type == Type::U64) array = parsed<uint64_t>(words, Type::U64);
  if (!array) array = parsed<double>(words, Type::F64);
  require(array.has_value(), "'", text, "' is neither a list of numbers nor a .npy file");
  try {
    return io::converted(std::move(*array), type);
  } catch (const Error&) {
    fail(KNAP_ERROR_MODEL, "'", text, "' does not fit the input's type; give ", type, " values");
  }
}

// The declared shape, in which the last free dimension takes what the others leave.
Shape shape_of_list(const onnx::ValueInfoProto& input, int64_t count) {
  const auto& declared = input.type().tensor_type();
  if (!declared.has_shape()) return count == 1 ? Shape{} : Shape{count};
  Shape shape;
  std::vector<int> free_axes;
  for (const auto& dim : declared.shape().dim()) {
    if (!is_fixed(dim)) free_axes.push_back(shape.rank());
    shape.push_back(is_fixed(dim) ? dim.dim_value() : 1);
  }
  check_shape(shape);
  require(free_axes.size() <= 1 || count == shape.count(),
          "the input has several free dimensions (", declared_shape(input),
          "); add --input-shape, or give a .npy file");
  if (!free_axes.empty()) shape[free_axes.back()] = count / std::max<int64_t>(shape.count(), 1);
  return shape;
}

bool fits(const onnx::ValueInfoProto& input, const Shape& shape) {
  const auto& declared = input.type().tensor_type();
  return !declared.has_shape() ||
         std::ranges::equal(declared.shape().dim(), shape, [](const auto& dim, int64_t size) {
           return !is_fixed(dim) || dim.dim_value() == size;
         });
}

}  // namespace

bool names_a_file(const std::string& text) { return text.ends_with(".npy"); }

StoredTensor read_input_value(const onnx::ValueInfoProto& input, const std::string& text,
                              const std::optional<Shape>& given) {
  const int onnx_type = input.type().tensor_type().elem_type();
  const Type type = element_type(onnx_type);
  const bool is_file = names_a_file(text);
  const auto array = std::make_shared<const io::Array>(
      is_file ? io::converted(io::read_npy(text), type) : parse_values(text, type));
  const Shape& found = array->type.shape;
  const bool keeps_shape = is_file && fits(input, found);
  require(given || keeps_shape || found.rank() <= 1, text, " has shape ", found,
          ", but the model declares ", declared_shape(input), "; save it in that shape");
  const Shape shape = given ? *given : (keeps_shape ? found : shape_of_list(input, found.count()));
  check_shape(shape);
  require(shape.count() == found.count(), "it gives ", found.count(),
          " value(s), which do not fill shape ", given ? to_text(shape) : declared_shape(input),
          "; give one for each element");
  return {onnx_type, {type, shape}, ir::Data(array, array->data.data())};
}

}  // namespace knap::import
