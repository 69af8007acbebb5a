#include "compiler/import/identity.h"

#include "compiler/import/functions.h"
#include "compiler/import/inputs.h"

namespace knap::import {
namespace {

void add_stored_to(Checksum& sum, const StoredTensor& tensor) {
  sum.add_number(tensor.onnx_type);
  sum.add_list(tensor.type.shape);
  sum.add({tensor.data.get(), static_cast<size_t>(tensor.type.bytes())});
}

// Leaves out what saving a model again may change: metadata, doc strings, annotated shapes, the
// order of initializers and attributes, and where and how a tensor's values are stored.
class ModelDigest {
 public:
  ModelDigest(Checksum& sum, OnnxFile file, const ir::Limits& limits)
      : sum_(sum), file_(std::move(file)), budget_(limits) {
    budget_.add_file_bytes(file_.bytes);
  }

  void run() {
    add_by_name(file_.model->opset_import(),
                [](const auto& set) { return domain_of(set.domain()); });
    add_body(file_.model->graph());
    add_by_name(file_.model->functions(),
                [](const auto& function) { return function.domain() + ":" + function.name(); });
  }

 private:
  void add_each(const auto& list) {
    sum_.add_number(std::ssize(list));
    for (const auto& item : list) add(item);
  }

  template <class Item>
  void add_by_name(const google::protobuf::RepeatedPtrField<Item>& list, const auto& name_of) {
    std::multimap<std::string, const Item*> sorted;
    for (const Item& item : list) sorted.emplace(name_of(item), &item);
    sum_.add_number(list.size());
    for (const auto& [name, item] : sorted) {
      add(name);
      add(*item);
    }
  }

  void add_by_name(const auto& list) {
    add_by_name(list, [](const auto& item) { return item.name(); });
  }

  void add_numbers(const auto& field) { sum_.add_list(std::span(field.data(), field.size())); }
  void add(const std::string& text) { sum_.add_list(text); }
  void add(const onnx::ValueInfoProto& port) { add(port.name()); }
  void add(const onnx::OperatorSetIdProto& set) { sum_.add_number(set.version()); }

  void add(const onnx::TensorProto& tensor) {
    const int64_t known_bytes = file_.bytes;
    StoredTensor stored;
    try {
      stored = read_tensor(tensor, file_);
    } catch (const Error& error) {
      if (error.status() == KNAP_ERROR_MEMORY) throw;
      // The import refuses it, if it is needed at all.
      return;
    }
    // Any number of tensors may point at the same external bytes.
    budget_.add_file_bytes(file_.bytes - known_bytes);
    budget_.spend_bytes(stored.type.bytes());
    add_stored_to(sum_, stored);
  }

  void add(const onnx::SparseTensorProto& sparse) {
    add_numbers(sparse.dims());
    add(sparse.values());
    add(sparse.indices());
  }

  void add(const onnx::AttributeProto& attribute) {
    add(attribute.ref_attr_name());
    sum_.add_number(attribute.i());
    sum_.add_list(std::array{attribute.f()});
    add(attribute.s());
    add_numbers(attribute.ints());
    add_numbers(attribute.floats());
    add_each(attribute.strings());
    if (attribute.has_t()) add(attribute.t());
    if (attribute.has_sparse_tensor()) add(attribute.sparse_tensor());
    if (!attribute.has_g()) return;
    add_each(names_of(real_inputs(attribute.g())));
    add_each(attribute.g().output());
    add_body(attribute.g());
  }

  void add(const onnx::NodeProto& node) {
    add(node.name());
    add(domain_of(node.domain()));
    add(node.op_type());
    add_each(node.input());
    add_each(node.output());
    add_by_name(node.attribute());
  }

  void add(const onnx::FunctionProto& function) {
    add_by_name(function.opset_import(), [](const auto& set) { return domain_of(set.domain()); });
    add_each(function.input());
    add_each(function.output());
    add(default_attributes(function));
    add_each(function.node());
  }

  void add_body(const onnx::GraphProto& graph) {
    add_by_name(graph.initializer());
    add_by_name(graph.sparse_initializer(),
                [](const auto& sparse) { return sparse.values().name(); });
    add_each(graph.node());
  }

  Checksum& sum_;
  // A copy, so that the external files mapped here do not stay, nor raise the import's budget.
  OnnxFile file_;
  ir::Budget budget_;
};

// One number where all channels have the same.
std::vector<float> shortest(std::vector<float> numbers, float fallback) {
  if (numbers.empty()) return {fallback};
  if (std::ranges::count(numbers, numbers[0]) == std::ssize(numbers)) numbers.resize(1);
  return numbers;
}

Normalization normalization_of(const std::string& input, const TensorType& type,
                               const ImageOptions& image) {
  if (image.by_input.contains(input)) return image.by_input.at(input);
  return picture_channel_axis(type) ? Normalization{image.mean, image.deviation} : Normalization{};
}

void collect_names(const onnx::GraphProto& graph, std::set<std::string>& names) {
  for (const auto& input : graph.input()) names.insert(input.name());
  for (const auto& initializer : graph.initializer()) names.insert(initializer.name());
  for (const auto& sparse : graph.sparse_initializer()) names.insert(sparse.values().name());
  for (const auto& node : graph.node()) {
    names.insert(node.name());
    names.insert(node.output().begin(), node.output().end());
    for (const auto& attribute : node.attribute()) collect_names(attribute.g(), names);
  }
}

}  // namespace

void Identity::add_model(const OnnxFile& file, const ir::Limits& limits) {
  ModelDigest(sum_, file, limits).run();
}

void Identity::add_import(const OnnxFile& file, const Options& options, const ir::Graph& graph) {
  std::map<std::string, TensorType> inputs;
  for (const ir::Port& port : graph.inputs()) inputs[port.name] = graph[port.value];
  sum_.add_number(std::ssize(inputs));
  for (const auto& [name, type] : inputs) {
    const Normalization numbers = normalization_of(name, type, image_);
    sum_.add_list(name);
    sum_.add_number(static_cast<int64_t>(type.type));
    sum_.add_list(type.shape);
    sum_.add_list(shortest(numbers.mean, 0));
    sum_.add_list(shortest(numbers.deviation, 1));
  }
  std::set<std::string> outputs;
  for (const ir::Port& port : graph.outputs()) outputs.insert(port.name);
  sum_.add_number(std::ssize(outputs));
  for (const std::string& name : outputs) sum_.add_list(name);
  for (const auto& [name, value] : fixed_inputs(file.model->graph(), options)) {
    sum_.add_list(name);
    add_stored_to(sum_, value);
  }
  collect_names(file.model->graph(), names_);
  names_.erase("");
  for (int place = 0; place < file.model->graph().node_size(); ++place) {
    for (const std::string& tensor : file.model->graph().node(place).output())
      makers_[tensor] = file.written_places.at(place);
  }
}

}  // namespace knap::import
