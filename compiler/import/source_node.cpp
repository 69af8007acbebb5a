#include "compiler/import/source_node.h"

#include <unordered_set>

#include "compiler/import/translator.h"
#include "compiler/text.h"

namespace knap::import {

SourceNode::SourceNode(ir::Graph& target, Scope& scope, const onnx::NodeProto& node,
                       int64_t version)
    : graph(target), opset(version), scope_(scope), node_(node) {}

size_t SourceNode::input_count() const { return node_.input_size(); }

bool SourceNode::has_input(size_t index) const {
  return index < input_count() && !node_.input(static_cast<int>(index)).empty();
}

SourceNode SourceNode::with_input(size_t index, ValueId value) const {
  SourceNode changed = *this;
  changed.replace_input(index, value);
  return changed;
}

bounded::Bounds& SourceNode::bounds() const { return scope_.translator().bounds; }

Sequences& SourceNode::sequences() const { return scope_.translator().sequences; }

std::optional<Packing> SourceNode::packing(size_t index) const {
  return scope_.translator().packing(input(index));
}

std::unordered_map<ValueId, ValueId>& SourceNode::float_forms() const {
  return scope_.translator().float_forms;
}

Integers SourceNode::next_noise_key() const { return scope_.translator().next_noise_key(node_); }

ValueId SourceNode::input(size_t index) const {
  if (replaced_.contains(index)) return replaced_.at(index);
  require(has_input(index), "its input ", index, " is missing");
  const ValueId value = scope_.resolve(node_.input(static_cast<int>(index)));
  scope_.translator().note_if_non_finite(value);
  return value;
}

Values SourceNode::inputs() const {
  Values values{input(0)};
  for (size_t index = 1; index < input_count(); ++index) values.push_back(input(index));
  return values;
}

ValueId SourceNode::constant_input(size_t index) const {
  const ValueId value = input(index);
  if (graph[value].is_constant()) return value;
  fail(kRefusal, "its input '", node_.input(static_cast<int>(index)),
       "' must be known at compile time, but ", how_to_fix(value));
}

std::string SourceNode::how_to_fix(ValueId value) const {
  std::unordered_set<ValueId> sources{value};
  for (Values pending{value}; !pending.empty();) {
    const ir::Node* producer = graph.producer(pending.back());
    pending.pop_back();
    if (producer == nullptr) continue;
    for (const ValueId source : producer->inputs) {
      if (sources.insert(source).second) pending.push_back(source);
    }
  }
  std::vector<std::string> names;
  std::vector<std::string> flags;
  for (const ir::Port& port : graph.inputs()) {
    if (!sources.contains(port.value)) continue;
    names.push_back("'" + port.name + "'");
    flags.push_back("--input-value " + shell_word(port.name) + "=...");
  }
  if (names.empty()) return "is too large to work out; export the model with it as an initializer";
  return join_text("depends on the model's input", names.size() > 1 ? "s " : " ",
                   joined(names, ", "), "; add ", joined(flags, " "),
                   " with numbers or a .npy file");
}

Values SourceNode::call(const std::string& name, const Values& arguments) const {
  require(required(name).has_g(), "its attribute '", name, "' is not a graph");
  return scope_.translator().call(required(name).g(), scope_, arguments, label_of(node_));
}

void SourceNode::note(const std::string& text) const {
  const std::string remark = describe(node_) + ": " + text;
  if (scope_.translator().is_news(remark)) scope_.translator().log.note(remark);
}

void SourceNode::warn(const std::string& text) const {
  const std::string remark = describe(node_) + ": " + text;
  if (scope_.translator().is_news(remark)) scope_.translator().log.warn(remark);
}

size_t SourceNode::output_count() const { return node_.output_size(); }

bool SourceNode::wants_output(size_t index) const {
  return index < output_count() && !node_.output(static_cast<int>(index)).empty();
}

const onnx::AttributeProto* SourceNode::find(const std::string& name) const {
  return find_attribute(node_, attribute_prefix + name);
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

std::vector<std::string> SourceNode::texts(const std::string& name) const {
  if (!has(name)) return {};
  return {find(name)->strings().begin(), find(name)->strings().end()};
}

ValueId SourceNode::tensor(const std::string& name) const {
  const onnx::AttributeProto& attribute = required(name);
  return attribute.has_sparse_tensor() ? scope_.translator().tensor(attribute.sparse_tensor())
                                       : scope_.translator().tensor(attribute.t());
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
