#include "compiler/import/functions.h"

#include "compiler/import/translator.h"

namespace knap::import {
namespace {

using NodeList = google::protobuf::RepeatedPtrField<onnx::NodeProto>;
using Opsets = std::map<std::string, int64_t>;

// Fields that are newer than some libonnx releases, by their numbers in onnx.proto.
constexpr int kNodeOverload = 8;
constexpr int kFunctionDefaults = 11;
constexpr int kFunctionOverload = 13;

// The contents of a string or message field, whether or not this libonnx knows it.
std::vector<std::string> field_bytes(const google::protobuf::Message& message, int number) {
  google::protobuf::UnknownFieldSet fields;
  fields.ParseFromString(message.SerializeAsString());
  std::vector<std::string> found;
  for (int i = 0; i < fields.field_count(); ++i) {
    const auto& field = fields.field(i);
    if (field.number() == number &&
        field.type() == google::protobuf::UnknownField::TYPE_LENGTH_DELIMITED)
      found.emplace_back(field.length_delimited());
  }
  return found;
}

std::string overload_of(const google::protobuf::Message& message, int number) {
  const std::vector<std::string> found = field_bytes(message, number);
  return found.empty() ? "" : found.back();
}

struct Function {
  const onnx::FunctionProto* source = nullptr;
  onnx::NodeProto defaults;  // only its attributes
  Opsets opsets;             // those that differ from the model's
  size_t bytes = 0;          // in memory
};

// What the copies of all bodies may still take.
class Room {
 public:
  explicit Room(int64_t file_bytes) : max_bytes_(ir::grown(kMaxBytes, file_bytes)) {}

  void take(int nodes, size_t bytes) {
    nodes_ += nodes;
    bytes_ += static_cast<int64_t>(bytes);
    require(nodes_ <= kMaxExpandedNodes && bytes_ <= max_bytes_,
            "its functions expand past the limit of ", kMaxExpandedNodes, " nodes or ",
            max_bytes_ >> 20, " MiB; split the model into smaller ones");
  }

 private:
  static constexpr int64_t kMaxBytes = int64_t{512} << 20;

  int64_t max_bytes_;
  int64_t nodes_ = 0;
  int64_t bytes_ = 0;
};

void check_nesting(const onnx::NodeProto& node, size_t depth) {
  for (const auto& attribute : node.attribute()) {
    require(!attribute.has_g() || depth < kMaxNesting, "its subgraphs nest more than ", kMaxNesting,
            " deep, which is the limit; export the model with flatter control flow");
    for (const auto& inner : attribute.g().node()) check_nesting(inner, depth + 1);
  }
}

// One call's copy of a function's body.
class Instance {
 public:
  Instance(const Function& function, const onnx::NodeProto& call, std::string prefix, Room& room)
      : function_(function), call_(call), prefix_(std::move(prefix)), room_(room) {
    for (const auto* node : {&call, &function.defaults}) {
      for (const auto& attribute : node->attribute())
        attributes_.emplace(attribute.name(), &attribute);
    }
  }

  NodeList nodes() {
    const onnx::FunctionProto& source = *function_.source;
    require(
        call_.input_size() <= source.input_size() && call_.output_size() <= source.output_size(),
        describe(call_), " has more inputs or outputs than its function; export the model again");
    names_[""] = "";
    for (int i = 0; i < source.input_size(); ++i)
      names_[source.input(i)] = i < call_.input_size() ? std::string_view(call_.input(i)) : "";
    NodeList body;
    for (int i = 0; i < call_.output_size(); ++i) {
      if (call_.output(i).empty() || names_.emplace(source.output(i), call_.output(i)).second)
        continue;
      onnx::NodeProto& copy = *body.Add();
      copy.set_op_type("Identity");
      copy.add_input(std::string(names_.at(source.output(i))));
      copy.add_output(call_.output(i));
      room_.take(1, copy.input(0).size());
    }
    for (const auto& node : source.node()) adapt(*body.Add() = node);
    return body;
  }

 private:
  void rename(std::string& name) const {
    const auto found = names_.find(name);
    name = found == names_.end() ? prefix_ + name : std::string(found->second);
    room_.take(0, name.size());
  }

  void adapt(onnx::GraphProto& graph) const {
    graph.clear_value_info();
    for (auto& info : *graph.mutable_input()) rename(*info.mutable_name());
    for (auto& info : *graph.mutable_output()) rename(*info.mutable_name());
    for (auto& tensor : *graph.mutable_initializer()) rename(*tensor.mutable_name());
    for (auto& tensor : *graph.mutable_sparse_initializer())
      rename(*tensor.mutable_values()->mutable_name());
    for (auto& node : *graph.mutable_node()) adapt(node);
  }

  void adapt(onnx::NodeProto& node) const {
    node.set_name(prefix_ + label_of(node));
    room_.take(1, node.name().size());
    for (std::string& name : *node.mutable_input()) rename(name);
    for (std::string& name : *node.mutable_output()) rename(name);
    google::protobuf::RepeatedPtrField<onnx::AttributeProto> written;
    written.Swap(node.mutable_attribute());
    for (auto& attribute : written) {
      if (attribute.ref_attr_name().empty()) {
        if (attribute.has_g()) adapt(*attribute.mutable_g());
        node.add_attribute()->Swap(&attribute);
        continue;
      }
      const auto given = attributes_.find(attribute.ref_attr_name());
      if (given == attributes_.end()) continue;
      room_.take(0, given->second->SpaceUsedLong());
      (*node.add_attribute() = *given->second).set_name(attribute.name());
    }
    const auto opset = function_.opsets.find(domain_of(node.domain()));
    if (opset == function_.opsets.end()) return;
    onnx::AttributeProto& own = *node.add_attribute();
    own.set_name(kOpsetAttribute);
    own.set_i(opset->second);
  }

  const Function& function_;
  const onnx::NodeProto& call_;
  std::string prefix_;
  Room& room_;
  std::unordered_map<std::string_view, std::string_view> names_;
  std::unordered_map<std::string_view, const onnx::AttributeProto*> attributes_;
};

class Inliner {
 public:
  explicit Inliner(OnnxFile& file) : room_(file.bytes) {
    for (const auto& source : file.model->functions()) {
      Function& function = functions_[{domain_of(source.domain()), source.name()}]
                                     [overload_of(source, kFunctionOverload)];
      function = {.source = &source,
                  .defaults = default_attributes(source),
                  .bytes = source.SpaceUsedLong()};
      for (const auto& opset : source.opset_import()) {
        const std::string domain = domain_of(opset.domain());
        if (file.opsets.emplace(domain, opset.version()).first->second != opset.version())
          function.opsets[domain] = opset.version();
      }
    }
  }

  // For each node that the graph then has, gives the place of the one that it came from.
  std::vector<uint32_t> expand(onnx::GraphProto& graph, size_t depth) {
    NodeList written;
    written.Swap(graph.mutable_node());
    std::vector<uint32_t> places;
    uint32_t next_place = 0;
    for (auto& node : written) {
      if (depth > 0) {
        place(node, graph, depth);
      } else {
        in_context([&] { return describe(node); }, [&] { place(node, graph, depth); });
      }
      places.resize(graph.node_size(), next_place++);
    }
    return places;
  }

 private:
  const Function* function_for(const onnx::NodeProto& node) const {
    const auto named = functions_.find({domain_of(node.domain()), node.op_type()});
    if (named == functions_.end()) return nullptr;
    const auto found = named->second.find(overload_of(node, kNodeOverload));
    return found == named->second.end() ? nullptr : &found->second;
  }

  void place(onnx::NodeProto& node, onnx::GraphProto& graph, size_t depth) {
    // Also for a call, whose subgraphs would grow deeper with each function that hands them on.
    check_nesting(node, depth);
    const Function* function = function_for(node);
    if (function == nullptr) {
      for (auto& attribute : *node.mutable_attribute()) {
        if (attribute.has_g()) expand(*attribute.mutable_g(), depth + 1);
      }
      return graph.add_node()->Swap(&node);
    }
    require(std::ranges::count(active_, function) == 0, "function '", node.op_type(),
            "' calls itself, which ONNX forbids; export the model without recursion");
    require(active_.size() < kMaxNesting, "its functions nest more than ", kMaxNesting,
            " deep, which is the limit; export the model with its functions inlined");
    room_.take(1, function->bytes);
    // Calls may share a name, so a number keeps their values apart.
    NodeList body =
        Instance(*function, node, join_text(label_of(node), "#", calls_++, "/"), room_).nodes();
    active_.push_back(function);
    for (auto& inner : body) place(inner, graph, depth);
    active_.pop_back();
  }

  // By domain and name, then by overload.
  std::map<std::pair<std::string, std::string>, std::map<std::string, Function>> functions_;
  std::vector<const Function*> active_;
  int64_t calls_ = 0;
  Room room_;
};

}  // namespace

onnx::NodeProto default_attributes(const onnx::FunctionProto& function) {
  onnx::NodeProto defaults;
  for (const std::string& bytes : field_bytes(function, kFunctionDefaults)) {
    require(defaults.add_attribute()->ParseFromString(bytes), "function '", function.name(),
            "' has a damaged attribute; export the model again");
  }
  return defaults;
}

void inline_functions(OnnxFile& file) {
  file.written_places = Inliner(file).expand(*file.model->mutable_graph(), 0);
}

}  // namespace knap::import
