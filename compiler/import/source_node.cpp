#include "compiler/import/source_node.h"

#include "compiler/import/scope.h"
#include "compiler/import/tensors.h"

namespace knap::import {

SourceNode::SourceNode(ir::Graph& target, const OnnxFile& file, Scope& scope,
                       const onnx::NodeProto& node, int64_t version)
    : graph(target), opset(version), file_(file), scope_(scope), node_(node) {}

size_t SourceNode::input_count() const { return node_.input_size(); }

bool SourceNode::has_input(size_t index) const {
  return index < input_count() && !node_.input(static_cast<int>(index)).empty();
}

ValueId SourceNode::input(size_t index) const {
  require(has_input(index), "its input ", index, " is missing");
  return scope_.resolve(node_.input(static_cast<int>(index)));
}

Values SourceNode::inputs() const {
  Values values{input(0)};
  for (size_t index = 1; index < input_count(); ++index) values.push_back(input(index));
  return values;
}

ValueId SourceNode::constant_input(size_t index) const {
  const ValueId value = input(index);
  require(graph[value].is_constant(), "its input '", node_.input(static_cast<int>(index)),
          "' must be known at compile time, but is computed from the model's inputs");
  return value;
}

size_t SourceNode::output_count() const { return node_.output_size(); }

bool SourceNode::wants_output(size_t index) const {
  return index < output_count() && !node_.output(static_cast<int>(index)).empty();
}

const onnx::AttributeProto* SourceNode::find(const std::string& name) const {
  for (const auto& attribute : node_.attribute()) {
    if (attribute.name() == name) return &attribute;
  }
  return nullptr;
}

const onnx::AttributeProto& SourceNode::required(const std::string& name) const {
  require(has(name), "its attribute '", name, "' is missing");
  return *find(name);
}

int64_t SourceNode::integer(const std::string& name, std::optional<int64_t> fallback) const {
  return fallback && !has(name) ? *fallback : required(name).i();
}

float SourceNode::real(const std::string& name, std::optional<float> fallback) const {
  return fallback && !has(name) ? *fallback : required(name).f();
}

std::string SourceNode::text(const std::string& name, const std::string& fallback) const {
  return has(name) ? find(name)->s() : fallback;
}

Integers SourceNode::integers(const std::string& name, const Integers& fallback) const {
  if (!has(name) || find(name)->ints().empty()) return fallback;
  return {find(name)->ints().begin(), find(name)->ints().end()};
}

std::vector<float> SourceNode::reals(const std::string& name) const {
  if (!has(name)) return {};
  return {find(name)->floats().begin(), find(name)->floats().end()};
}

ValueId SourceNode::tensor(const std::string& name) const {
  return import_tensor(graph, required(name).t(), file_);
}

Integers SourceNode::integers_or_input(const std::string& name, size_t index, int64_t since) const {
  if (opset < since) return integers(name);
  return has_input(index) ? integers_input(index) : Integers{};
}

int normalize_axis(int64_t axis, int rank) {
  require(axis >= -rank && axis < rank, "axis ", axis, " is outside a tensor of ", rank,
          " dimension(s)");
  return static_cast<int>(axis < 0 ? axis + rank : axis);
}

}  // namespace knap::import
