#include "compiler/import/external_data.h"

#include <charconv>
#include <cstring>
#include <filesystem>
#include <optional>
#include <set>

#include "compiler/import/functions.h"
#include "compiler/ir/fold.h"

namespace knap::import {
namespace {

namespace fs = std::filesystem;

std::optional<std::string> entry(const onnx::TensorProto& tensor, const std::string& key) {
  for (const auto& pair : tensor.external_data()) {
    if (pair.key() == key) return pair.value();
  }
  return std::nullopt;
}

int64_t number(const onnx::TensorProto& tensor, const std::string& key, int64_t fallback) {
  const std::optional<std::string> text = entry(tensor, key);
  if (!text) return fallback;
  int64_t value = 0;
  const char* last = text->data() + text->size();
  const auto [end, error] = std::from_chars(text->data(), last, value);
  require(error == std::errc() && end == last && value >= 0, "the ", key, " '", *text,
          "' is not a number of bytes; export the model again");
  return value;
}

// The first folder called `blobs` that the link, or a link that it leads to, points into.
std::optional<fs::path> blob_folder_behind(fs::path link) {
  constexpr int kMostLinks = 40;
  for (int followed = 0; followed < kMostLinks; ++followed) {
    std::error_code error;
    const fs::path target = link.parent_path() / fs::read_symlink(link, error);
    fs::path folder = error ? fs::path() : fs::canonical(target.parent_path(), error);
    if (error) break;
    if (folder.filename() == "blobs") return folder;
    link = folder / target.filename();
  }
  return std::nullopt;
}

// In Hugging Face's cache, each file of a snapshot is a link to CACHE/REPOSITORY/blobs/HASH, which
// may itself be one to CACHE/blobs/XX/HASH. The model's own link says which repository it is from.
// A link that ends anywhere else gains nothing from lying in such a folder.
bool is_cached_with(const fs::path& model, const fs::path& link, const fs::path& real) {
  const std::optional<fs::path> blobs = blob_folder_behind(model);
  if (!blobs || blob_folder_behind(link) != blobs) return false;
  const fs::path folder = real.parent_path();
  return folder == *blobs || folder.parent_path() == blobs->parent_path().parent_path() / "blobs";
}

std::string confined_path(const std::string& location, const std::string& model) {
  constexpr const char* kOutside =
      "it is outside the model's folder; copy it there, and give its location relative to the "
      "model";
  require(!location.empty() && location.find('\0') == std::string::npos,
          "it is not a file name; export the model again");
  require(
      fs::path(location).is_relative() && *fs::path(location).lexically_normal().begin() != "..",
      kOutside);
  std::error_code error;
  const fs::path folder = fs::canonical(fs::absolute(model, error).parent_path(), error);
  const fs::path path = error ? fs::path() : fs::canonical(folder / location, error);
  require(!error, "cannot open it (", error.message(), "); keep it in the model's folder");
  require(std::ranges::mismatch(folder, path).in1 == folder.end() ||
              is_cached_with(folder / fs::path(model).filename(), folder / location, path),
          kOutside);
  return path.string();
}

ir::Data read_from(const std::string& location, const onnx::TensorProto& tensor,
                   const TensorType& type, const OnnxFile& file) {
  const std::string path = confined_path(location, file.path);
  std::shared_ptr<const MappedFile>& mapping = file.external_files[path];
  if (!mapping) {
    mapping = std::make_shared<const MappedFile>(path);
    file.bytes += std::ssize(mapping->bytes());
  }
  const int64_t size = std::ssize(mapping->bytes());
  const int64_t offset = number(tensor, "offset", 0);
  const int64_t length = number(tensor, "length", type.bytes());
  require(length == type.bytes(), "the length is ", length, " bytes, but the tensor is ", type,
          "; export the model again");
  require(offset <= size && length <= size - offset, "it has ", size, " bytes, too few for ",
          length, " at offset ", offset, "; copy or download it again");
  const std::byte* start = mapping->bytes().data() + offset;
  if (length > 0 && offset % element_bytes(type.type) == 0) return {mapping, start};
  const auto [data, bytes] = ir::allocate(length);
  std::copy_n(start, length, bytes);
  return data;
}

class Locations {
 public:
  explicit Locations(const onnx::ModelProto& model) {
    add(model.graph());
    add_each(model.functions());
  }

  std::set<std::string> found;

 private:
  void add_each(const auto& list) {
    for (const auto& item : list) add(item);
  }
  void add(const onnx::TensorProto& tensor) {
    if (const auto location = entry(tensor, "location")) found.insert(*location);
  }
  void add(const onnx::SparseTensorProto& sparse) {
    add(sparse.values());
    add(sparse.indices());
  }
  void add(const onnx::AttributeProto& attribute) {
    if (attribute.has_t()) add(attribute.t());
    if (attribute.has_sparse_tensor()) add(attribute.sparse_tensor());
    if (attribute.has_g()) add(attribute.g());
  }
  void add(const onnx::NodeProto& node) { add_each(node.attribute()); }
  void add(const onnx::GraphProto& graph) {
    add_each(graph.initializer());
    add_each(graph.sparse_initializer());
    add_each(graph.node());
  }
  void add(const onnx::FunctionProto& function) {
    add_each(function.node());
    add(default_attributes(function));
  }
};

}  // namespace

std::vector<std::string> external_paths(const OnnxFile& file) {
  std::vector<std::string> paths;
  for (const std::string& location : Locations(*file.model).found)
    paths.push_back(fs::path(file.path).parent_path() / location);
  return paths;
}

ir::Data read_external(const onnx::TensorProto& tensor, const TensorType& type,
                       const OnnxFile& file) {
  const std::string location = entry(tensor, "location").value_or("");
  try {
    return read_from(location, tensor, type, file);
  } catch (const Error& error) {
    fail(KNAP_ERROR_FILE, "external data '", location, "': ", error.what());
  }
}

}  // namespace knap::import
