// Turns ONNX nodes into IR nodes, in the main graph and in subgraphs alike.
#pragma once

#include <functional>

#include "compiler/bounded/bounds.h"
#include "compiler/import/scope.h"
#include "compiler/import/sequences.h"
#include "compiler/import/source_node.h"

namespace knap::import {

using Nodes = std::vector<const onnx::NodeProto*>;

// How deep subgraphs and function calls may nest, and how many nodes they may expand to.
inline constexpr size_t kMaxNesting = 64;
inline constexpr int64_t kMaxExpandedNodes = 500'000;

// Thrown past every handler of Error, so that one refusal can list all such nodes.
struct UnsupportedNodeReached {};

class Translator {
 public:
  Translator(const OnnxFile& source, Log& remarks) : file(source), log(remarks) {}

  // Gives the graph its budget.
  void set_limits(const ir::Limits& limits);
  void translate(const onnx::GraphProto& source, Scope& scope, const Nodes& nodes);
  // A copy of `body` that reads `arguments` and the names in `outer`. Gives its outputs.
  Values call(const onnx::GraphProto& body, Scope& outer, const Values& arguments,
              const std::string& caller);
  // Each is read once, however often a loop comes by.
  ValueId tensor(const onnx::TensorProto& stored);
  ValueId tensor(const onnx::SparseTensorProto& stored);
  // Passes fold weights into new constants, so a message could not name this one later.
  void note_if_non_finite(ValueId input);
  // Of a stored tensor whose numbers had fewer than 8 bits.
  std::optional<Packing> packing(ValueId value) const;
  // Differs for each use of a random node. Nodes with the same seed of their own agree.
  Integers next_noise_key(const onnx::NodeProto& node);
  // False if this was said before.
  bool is_news(const std::string& remark) { return remarks_.insert(remark).second; }

  const OnnxFile& file;
  Log& log;
  ir::Graph graph;
  bounded::Bounds bounds{graph};
  Sequences sequences{graph};
  int64_t seed = 0;
  std::unordered_map<ValueId, ValueId> float_forms;  // see SourceNode
  // Sees each graph whose nodes are done: a loop's body once for each turn.
  std::function<void(const onnx::GraphProto&, const Scope&, const Nodes&)> observer;

 private:
  struct Subgraph {
    int64_t steps = 0;  // to read it once
    std::optional<Nodes> schedule;
  };

  void import_node(const onnx::NodeProto& node, Scope& scope);
  void refuse_stray_sequences(const onnx::NodeProto& node, const SourceNode& source) const;
  void pay_for_new_nodes();
  void count_new_files();

  size_t position_ = 0;
  ir::SourceNodes source_;  // the main graph's node in hand
  int64_t expanded_nodes_ = 0;
  size_t paid_nodes_ = 0;
  int64_t counted_file_bytes_ = 0;
  std::unordered_map<const void*, ValueId> tensors_;
  std::unordered_map<const onnx::GraphProto*, Subgraph> subgraphs_;
  std::set<std::string> remarks_;
  std::unordered_map<ValueId, Packing> packings_;
  // How often each node with a seed has come by. Those without one count together, under null.
  std::unordered_map<const onnx::NodeProto*, int64_t> noise_uses_;
  // From a constant to the stored tensor with NaN or infinity that it is, or is computed from.
  std::map<ValueId, ValueId> non_finite_;
  std::optional<ValueId> non_finite_input_;  // the stored one, for the node in hand
};

}  // namespace knap::import
