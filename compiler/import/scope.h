#pragma once

#include <string_view>
#include <unordered_map>

#include "compiler/import/onnx_file.h"
#include "compiler/ir/graph.h"
#include "compiler/log.h"

namespace knap::import {

// "node 'Add_1' (Add)". A node without a name goes by its first output.
std::string label_of(const onnx::NodeProto& node);
std::string describe(const onnx::NodeProto& node);

class Translator;

// The symbol table of one ONNX graph. Names that it lacks are looked up in the enclosing scope.
class Scope {
 public:
  Scope(Translator& translator, const onnx::GraphProto& source, Scope* outer);

  Translator& translator() const { return translator_; }

  // Whether an input, an initializer or a node has this name, here or further out.
  bool declares(const std::string& name) const;
  // "'a' (Conv), 'b' (input)": the declared names that `name` may have meant, or "".
  std::string suggestions(const std::string& name) const;

  // Makes a node's result an input: it needs no node, and keeps the first value that it is bound
  // to. False if no node of this graph computes it.
  bool cut_at(const std::string& name);
  // The names that `results` are computed from, with themselves. Unlike schedule(), refuses
  // nothing.
  std::set<std::string> needed_for(std::vector<std::string> results) const;

  // The nodes that `results` need, each after those it reads and otherwise in the file's order.
  // Refuses a needed value that nothing produces, and a cycle.
  std::vector<const onnx::NodeProto*> schedule(const std::vector<std::string>& results,
                                               Log& log) const;

  void bind(const std::string& name, ir::ValueId value);
  // An initializer is read on first use.
  ir::ValueId resolve(const std::string& name);
  // This graph's own names that have a value so far.
  std::vector<std::pair<std::string_view, ir::ValueId>> bound() const;

 private:
  std::vector<int> dependencies(const onnx::NodeProto& node) const;

  Translator& translator_;
  ir::Graph& graph_;
  const onnx::GraphProto& source_;
  Scope* outer_;
  struct Symbol {
    int producer = -1;
    const onnx::TensorProto* initializer = nullptr;
    const onnx::SparseTensorProto* sparse = nullptr;
    std::optional<ir::ValueId> value;
    bool is_cut = false;
  };
  std::unordered_map<std::string_view, Symbol> symbols_;
};

// The node's inputs, and the names that its subgraphs take from outside themselves.
std::vector<std::string> names_read(const onnx::NodeProto& node);

}  // namespace knap::import
