// The compiler's graph. Its operators are the runtime's, and every value has a static type.
#pragma once

#include <deque>
#include <memory>
#include <optional>
#include <set>
#include <span>
#include <string>
#include <unordered_map>
#include <vector>

#include "compiler/ir/assignment.h"
#include "compiler/ir/budget.h"
#include "compiler/ir/origin.h"
#include "runtime/ops/op.h"

namespace knap::ir {

enum class ValueId : uint32_t {};
enum class NodeId : uint32_t {};

// From the values of one graph to those of a graph made from it.
using Counterparts = std::unordered_map<ValueId, ValueId>;

// A constant's dense elements, shared between values and graphs.
using Data = std::shared_ptr<const std::byte>;

// What an INT8 or FP16 activation holds: real = (q - zero) * scale, with one entry, or one for each
// channel. FP16 without one holds the real values.
struct Quant {
  std::vector<float> scales;
  std::vector<float> zeros;  // whole numbers, except on an image

  static Quant from(fb::Quant quant) {
    return {{quant.scale()}, {static_cast<float>(quant.zero())}};
  }
  float scale(int64_t channel) const { return scales[scales.size() == 1 ? 0 : channel]; }
  float zero(int64_t channel) const { return zeros[zeros.size() == 1 ? 0 : channel]; }
  fb::Quant single() const { return {scales.at(0), static_cast<int32_t>(zeros.at(0))}; }
  bool empty() const { return scales.empty(); }
  bool operator==(const Quant&) const = default;
};

// A value of the float graph that a later one stands for.
struct Reference {
  ValueId value;
  bool before_activation = false;  // the sums of the convolution that gives it

  auto operator<=>(const Reference&) const = default;
};

// What a value's numbers mean. Whatever replaces the value takes over those that fit it.
struct Meaning {
  Quant quant;
  // Of FP32 in a model that comes quantised: the grid that the model rounds it to.
  std::optional<fb::Quant> pin;
  // Of INT8 weights: for each output channel, the real value of one count of the sum, as if every
  // channel of the result had the first one's scale.
  std::vector<float> sum_units;
  std::optional<Reference> reference;
};

struct Value : TensorType, Meaning {
  std::string name;  // a label only
  std::optional<NodeId> producer;
  std::multiset<NodeId> readers;
  int output_uses = 0;
  Data data;  // set on constants

  bool is_constant() const { return data != nullptr; }
  template <class T>
  std::span<const T> elements() const {
    return {reinterpret_cast<const T*>(data.get()), static_cast<size_t>(shape.count())};
  }
};

struct Node {
  fb::OpUnion op;
  std::vector<ValueId> inputs;
  std::vector<ValueId> outputs;  // empty once the node is removed
  Origin origin;
  Assignment assignment;

  template <class Attributes>
  const Attributes* as() const {
    return attributes_of<Attributes>(op);
  }
};

struct Port {
  std::string name;
  ValueId value;
  fb::Color color = fb::Color::None;
  fb::Fit fit = fb::Fit::Stretch;
};

// Ids and references stay valid as the graph is edited.
class Graph {
 public:
  const Value& operator[](ValueId id) const { return values_[static_cast<size_t>(id)]; }
  const Node& operator[](NodeId id) const { return nodes_[static_cast<size_t>(id)]; }
  const std::vector<Port>& inputs() const { return inputs_; }
  const std::vector<Port>& outputs() const { return outputs_; }
  size_t node_count() const { return nodes_.size(); }

  // The nodes that the outputs need, each after those it reads.
  std::vector<NodeId> order() const;
  // Null unless the value is read exactly once, and is no output.
  const Node* only_reader(ValueId value) const;
  const Node* producer(ValueId value) const;
  template <class Attributes>
  const Attributes* produced_by(ValueId value) const {
    return producer(value) == nullptr ? nullptr : producer(value)->as<Attributes>();
  }

  // The port's own `value` is ignored.
  ValueId add_input(Port port, const TensorType& type);
  void add_output(Port port);
  // What only they needed stays until prune().
  std::vector<Port> take_outputs();
  ValueId add_constant(const TensorType& type, Data data);
  // Infers the outputs. If the inputs are constants, so are the outputs, and no node is added.
  std::vector<ValueId> add_node(fb::OpUnion op, std::vector<ValueId> inputs);
  template <class Attributes>
  ValueId add(Attributes attributes, std::vector<ValueId> inputs) {
    fb::OpUnion op;
    op.Set(std::move(attributes));
    return add_node(std::move(op), std::move(inputs))[0];
  }
  // For the nodes added from now on.
  const Origin& origin() const { return origin_; }
  void set_origin(Origin origin, Assignment assignment = {}) {
    origin_ = std::move(origin);
    assignment_ = std::move(assignment);
  }
  void continue_from(const Node& node) { set_origin(node.origin, node.assignment); }

  void assign(NodeId node, Assignment assignment) {
    nodes_[static_cast<size_t>(node)].assignment = std::move(assignment);
  }
  // To the value's producer, if it has one.
  void add_sources(ValueId value, const SourceNodes& sources);
  void set_position(NodeId node, size_t position) {
    nodes_[static_cast<size_t>(node)].origin.position = position;
  }
  void set_name(ValueId value, const std::string& name) { edit(value).name = name; }
  void set_quant(ValueId value, Quant quant) { edit(value).quant = std::move(quant); }
  void set_pin(ValueId value, std::optional<fb::Quant> pin) { edit(value).pin = pin; }
  void set_sum_units(ValueId weights, std::vector<float> units) {
    edit(weights).sum_units = std::move(units);
  }
  void set_reference(ValueId value, Reference reference) { edit(value).reference = reference; }
  // Gives the value the name and the meaning of one that it stands for, where it has none.
  void take_over(ValueId value, const Value& from);
  // Each value becomes its own reference.
  void mark_as_reference();

  // Everything that used `from` uses `to`, which must not depend on it.
  // What is no longer needed is removed, and its sources go to the producer of `to`.
  void replace(ValueId from, ValueId to);
  // The node's outputs keep their types. What it read before stays until prune().
  void set_input(const Node& node, size_t input, ValueId value);
  // Takes back the nodes added since node_count() was `count`, which nothing else reads. What they
  // read stays until prune().
  void drop_nodes_since(size_t count);
  // Removes the nodes that no output needs, and frees constants that nothing reads.
  void prune();
  // Puts a copy behind each output that is an input, a constant or another output too.
  void separate_outputs();

  std::vector<std::pair<std::string, std::string>> metadata;
  Budget budget;

 private:
  Value& edit(ValueId id) { return values_[static_cast<size_t>(id)]; }
  ValueId add_value(const TensorType& type);
  void link(fb::OpUnion op, std::vector<ValueId> inputs, const std::vector<ValueId>& outputs);
  void set_output(size_t number, ValueId value);
  bool is_unused(ValueId id) const;
  void remove_if_unused(NodeId id, SourceNodes* removed = nullptr);

  std::deque<Value> values_;
  std::deque<Node> nodes_;
  std::vector<Port> inputs_;
  std::vector<Port> outputs_;
  std::unordered_map<ValueId, std::vector<size_t>> output_numbers_;
  Origin origin_;
  Assignment assignment_;
};

Types types_of(const Graph& graph, const std::vector<ValueId>& values);

// "node 'conv1'", for messages.
inline std::string describe(const Node& node) { return "node '" + node.origin.name + "'"; }

}  // namespace knap::ir
