#pragma once

#include <optional>
#include <string>
#include <vector>

#include "compiler/import/packed_integers.h"
#include "compiler/ir/builder.h"
#include "compiler/log.h"

namespace onnx {
class AttributeProto;
class NodeProto;
}  // namespace onnx

namespace knap::bounded {
class Bounds;
}

namespace knap::import {

class Scope;
class Sequences;

using ir::ValueId;
using Values = std::vector<ValueId>;
using Integers = std::vector<int64_t>;

// The status of an error that is Knapper's limit, not a fault of the shapes at hand. It refuses the
// model even from a branch that may never run.
inline constexpr knap_status kRefusal = KNAP_ERROR_ARGUMENT;

// One ONNX node as an operator's builder sees it, without protobuf.
// A builder's errors say what is wrong; the importer adds which node it is.
class SourceNode {
 public:
  SourceNode(ir::Graph& target, Scope& scope, const onnx::NodeProto& node, int64_t version);

  size_t input_count() const;
  bool has_input(size_t index) const;
  ValueId input(size_t index) const;
  Values inputs() const;
  const Shape& shape(size_t index) const { return graph[input(index)].shape; }
  Type type(size_t index) const { return graph[input(index)].type; }
  // An input that has to be known at compile time.
  ValueId constant_input(size_t index) const;
  Integers integers_input(size_t index) const {
    return ir::integers_of(graph, constant_input(index));
  }
  std::vector<float> floats_input(size_t index) const {
    return ir::floats_of(graph, constant_input(index));
  }

  // For a builder to see another value than the model's.
  void replace_input(size_t index, ValueId value) { replaced_[index] = value; }
  SourceNode with_input(size_t index, ValueId value) const;
  bounded::Bounds& bounds() const;
  Sequences& sequences() const;
  // Set if the file stores the input in fewer than 8 bits.
  std::optional<Packing> packing(size_t index) const;
  // From exact integer results to what a cast to float may take in their place.
  std::unordered_map<ValueId, ValueId>& float_forms() const;
  // See Random in model.fbs.
  Integers next_noise_key() const;

  size_t output_count() const;
  bool wants_output(size_t index) const;

  // Attributes. Without a fallback they are required.
  bool has(const std::string& name) const { return find(name) != nullptr; }
  int64_t integer(const std::string& name, std::optional<int64_t> fallback = {}) const;
  float real(const std::string& name, std::optional<float> fallback = {}) const;
  std::string text(const std::string& name, const std::string& fallback) const;
  Integers integers(const std::string& name, const Integers& fallback = {}) const;
  std::vector<float> reals(const std::string& name) const;
  std::vector<std::string> texts(const std::string& name) const;
  // Dense or sparse.
  ValueId tensor(const std::string& name) const;
  // For a list that became input `index` in opset `since`. Empty if it is not given.
  Integers integers_or_input(const std::string& name, size_t index, int64_t since) const;

  // Adds a copy of the subgraph in attribute `name`, and gives its outputs.
  Values call(const std::string& name, const Values& arguments) const;

  // Remarks for the user, which name the node.
  void note(const std::string& text) const;
  void warn(const std::string& text) const;
  // Ends "... must be known at compile time, but ": the inputs behind `value`, and their flags.
  std::string how_to_fix(ValueId value) const;

  ir::Graph& graph;
  // A builder may change these in a copy that it hands to another.
  int64_t opset;  // of the node's domain
  std::string attribute_prefix;

 private:
  const onnx::AttributeProto* find(const std::string& name) const;
  const onnx::AttributeProto& required(const std::string& name) const;

  Scope& scope_;
  const onnx::NodeProto& node_;
  std::unordered_map<size_t, ValueId> replaced_;
};

// Counts a negative axis from the end, and refuses one outside the rank.
int normalize_axis(int64_t axis, int rank);

}  // namespace knap::import
