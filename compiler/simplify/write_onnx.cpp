#include "compiler/simplify/write_onnx.h"

#include <array>
#include <climits>
#include <filesystem>
#include <unordered_set>

#include "compiler/import/scope.h"
#include "support/write_file.h"

namespace knap::simplify {
namespace {

// Leaves room for the initializers' names and shapes.
constexpr int64_t kMaxFileBytes = INT_MAX - (int64_t{64} << 20);
constexpr int64_t kPageBytes = 4096;

// From ONNX's release history: the first opset of IR versions 4, 5, 6 and so on.
constexpr int64_t kFirstOpsets[] = {9, 10, 11, 12, 15, 19, 21, 23, 24, 25};

int64_t lowest_ir_version(int64_t opset) {
  return 3 + std::ranges::count_if(kFirstOpsets, [&](int64_t first) { return first <= opset; });
}

// Names are unique across subgraphs, so one set serves them all.
struct Uses {
  std::unordered_set<std::string> names;
  std::set<std::string> domains{""};
};

template <class List, class Predicate>
void erase_where(List& list, const Predicate& is_dead) {
  int kept = 0;
  for (int i = 0; i < list.size(); ++i) {
    if (!is_dead(list.Get(i))) list.SwapElements(kept++, i);
  }
  list.DeleteSubrange(kept, list.size() - kept);
}

void drop_dead_nodes(onnx::GraphProto& graph, Uses& uses) {
  for (const auto& output : graph.output()) uses.names.insert(output.name());
  const auto is_used = [&](const std::string& name) { return uses.names.contains(name); };
  for (int i = graph.node_size() - 1; i >= 0; --i) {
    onnx::NodeProto& node = *graph.mutable_node(i);
    if (std::ranges::none_of(node.output(), is_used)) continue;
    uses.domains.insert(node.domain());
    uses.names.insert(node.output().begin(), node.output().end());
    uses.names.insert(node.input().begin(), node.input().end());
    uses.names.erase("");
    for (auto& attribute : *node.mutable_attribute()) {
      if (attribute.has_g()) drop_dead_nodes(*attribute.mutable_g(), uses);
    }
  }
  erase_where(*graph.mutable_node(),
              [&](const auto& node) { return std::ranges::none_of(node.output(), is_used); });
  std::unordered_set<std::string> outputs;
  for (const auto& output : graph.output()) outputs.insert(output.name());
  erase_where(*graph.mutable_value_info(), [&](const auto& info) {
    return !is_used(info.name()) || outputs.contains(info.name());
  });
}

void set_type(const import::StoredTensor& tensor, onnx::TensorProto& target) {
  target.set_data_type(tensor.onnx_type);
  for (const int64_t dim : tensor.type.shape) target.add_dims(dim);
}

// As plain bytes, if several of its numbers share one in a file.
auto as_written(const import::StoredTensor& tensor) -> import::StoredTensor {
  const auto packing = import::packing_of(tensor.onnx_type);
  if (!packing) return tensor;
  const int64_t count = tensor.type.shape.count();
  return {tensor.onnx_type,
          {Type::U8, {packing->bytes_for(count)}},
          import::packed(tensor.data.get(), count, *packing)};
}

struct DataFile {
  std::vector<ir::Data> owners;
  std::vector<std::span<const std::byte>> parts;
  int64_t size = 0;
};

void store_outside(const import::StoredTensor& tensor, onnx::TensorProto& target, DataFile& file,
                   const std::string& location) {
  static constexpr std::array<std::byte, kPageBytes> kPadding{};
  set_type(tensor, target);
  const int64_t offset = round_up(file.size, kPageBytes);
  file.parts.emplace_back(kPadding.data(), offset - file.size);
  const import::StoredTensor written = as_written(tensor);
  file.parts.emplace_back(file.owners.emplace_back(written.data).get(), written.type.bytes());
  file.size = offset + written.type.bytes();
  target.set_data_location(onnx::TensorProto::EXTERNAL);
  const auto add = [&](const char* key, const std::string& value) {
    auto& entry = *target.add_external_data();
    entry.set_key(key);
    entry.set_value(value);
  };
  add("location", location);
  add("offset", to_text(offset));
  add("length", to_text(written.type.bytes()));
}

// Before IR version 4, an initializer has to be an input too.
void list_as_input(const onnx::TensorProto& tensor, onnx::GraphProto& graph) {
  onnx::ValueInfoProto& info = *graph.add_input();
  info.set_name(tensor.name());
  auto& type = *info.mutable_type()->mutable_tensor_type();
  type.set_elem_type(tensor.data_type());
  auto& shape = *type.mutable_shape();
  for (const int64_t dim : tensor.dims()) shape.add_dim()->set_dim_value(dim);
}

void add_initializers(onnx::ModelProto& model,
                      const std::map<std::string, import::StoredTensor>& tensors,
                      const std::string& data_path, io::FileGuard& files) {
  auto bytes = static_cast<int64_t>(model.ByteSizeLong());
  for (const auto& [name, tensor] : tensors) bytes += tensor.type.bytes();
  const bool outside = bytes > kMaxFileBytes;
  if (outside) files.claim(data_path, "-o");
  DataFile file;
  for (const auto& [name, tensor] : tensors) {
    onnx::TensorProto& target = *model.mutable_graph()->add_initializer();
    target.set_name(name);
    outside&& tensor.type.bytes() >= kPageBytes
        ? store_outside(tensor, target, file, std::filesystem::path(data_path).filename())
        : store(tensor, target);
    if (model.ir_version() < 4) list_as_input(target, *model.mutable_graph());
  }
  if (outside) io::write_file(data_path, file.parts);
}

}  // namespace

void store(const import::StoredTensor& tensor, onnx::TensorProto& target) {
  set_type(tensor, target);
  const import::StoredTensor written = as_written(tensor);
  target.mutable_raw_data()->assign(reinterpret_cast<const char*>(written.data.get()),
                                    written.type.bytes());
}

void write_onnx(onnx::ModelProto& model, const Constants& constants,
                const std::map<std::string, int64_t>& opsets, const std::string& path,
                io::FileGuard& files) {
  Uses uses;
  drop_dead_nodes(*model.mutable_graph(), uses);
  for (const std::string& domain : uses.domains) {
    auto& opset = *model.add_opset_import();
    opset.set_domain(domain);
    opset.set_version(opsets.contains(domain) ? opsets.at(domain) : 1);
    if (domain.empty()) model.set_ir_version(lowest_ir_version(opset.version()));
  }
  std::map<std::string, import::StoredTensor> tensors;
  for (const auto& [name, read] : constants) {
    if (uses.names.contains(name)) tensors[name] = read();
  }
  add_initializers(model, tensors, path + ".data", files);
  std::string bytes;
  require(
      model.ByteSizeLong() <= INT_MAX && model.SerializeToString(&bytes),
      "its simplified graph is past the 2 GiB that an ONNX file can hold; cut it with --output");
  io::write_file(path, {std::as_bytes(std::span(bytes))});
}

}  // namespace knap::simplify
