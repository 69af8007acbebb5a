#include "tests/fuzz/onnx_mutator.h"

#include <google/protobuf/reflection.h>

#include <cmath>
#include <cstring>
#include <map>
#include <random>

#include "compiler/ops/table.h"

// NOLINTNEXTLINE(readability-identifier-naming): libFuzzer's name
extern "C" size_t LLVMFuzzerMutate(uint8_t* data, size_t size, size_t max_size);

namespace knap::fuzz {
namespace {

using google::protobuf::FieldDescriptor;
using google::protobuf::Message;
using onnx::TensorProto;

constexpr int64_t kMaxStoredElements = 2048;

void collect(Message& message, std::vector<Message*>& found) {
  found.push_back(&message);
  const auto& access = *message.GetReflection();
  std::vector<const FieldDescriptor*> fields;
  access.ListFields(message, &fields);
  for (const FieldDescriptor* field : fields) {
    if (field->message_type() == nullptr) continue;
    if (!field->is_repeated()) collect(*access.MutableMessage(&message, field), found);
    for (int i = 0; field->is_repeated() && i < access.FieldSize(message, field); ++i)
      collect(*access.MutableRepeatedMessage(&message, field, i), found);
  }
}

// The last of each name in the models so far, by operator. It is the mutator's dictionary.
auto& known_attributes() {
  static std::map<std::string, std::map<std::string, onnx::AttributeProto>> attributes;
  return attributes;
}

class Mutator {
 public:
  Mutator(onnx::ModelProto& model, unsigned seed)
      : model_(model), graph_(*model.mutable_graph()), random_(seed) {
    collect(model, messages_);
  }

  void run() {
    for (const onnx::NodeProto* node : all<onnx::NodeProto>()) {
      if (ops::find_operator(node->domain(), node->op_type()) == nullptr) continue;
      auto& known = known_attributes()[node->op_type()];
      for (const auto& attribute : node->attribute()) {
        if (known.size() < 24 && !attribute.has_g()) known[attribute.name()] = attribute;
      }
    }
    using M = Mutator;
    constexpr std::array kChanges = {&M::any_field,       &M::any_field,       &M::attribute_value,
                                     &M::attribute_value, &M::add_attribute,   &M::tensor_element,
                                     &M::tensor_element,  &M::one_size,        &M::one_size,
                                     &M::equal_sizes,     &M::equal_sizes,     &M::rewire,
                                     &M::rewire,          &M::change_operator, &M::element_types,
                                     &M::fix_input,       &M::add_output,      &M::wrap,
                                     &M::versions};
    (this->*pick(kChanges))();
  }

  void chain(onnx::ModelProto& tail) {
    onnx::GraphProto& more = *tail.mutable_graph();
    if (more.input().empty() || graph_.output().empty()) return;
    const std::string first = more.input(0).name();
    const std::string link = pick(graph_.output()).name();
    const std::string mark = std::to_string(below(1000));
    const auto rename = [&](std::string& name) {
      if (!name.empty()) name = name == first ? link : name + mark;
    };
    more.mutable_input()->DeleteSubrange(0, 1);
    Mutator inside(tail, 0);
    for (auto* info : inside.all<onnx::ValueInfoProto>()) rename(*info->mutable_name());
    for (auto* tensor : inside.all<TensorProto>()) rename(*tensor->mutable_name());
    for (auto* node : inside.all<onnx::NodeProto>()) {
      std::ranges::for_each(*node->mutable_input(), rename);
      std::ranges::for_each(*node->mutable_output(), rename);
    }
    if (below(2) == 0) graph_.clear_output();
    if (below(2) == 0) *model_.mutable_opset_import() = tail.opset_import();
    graph_.MergeFrom(more);
  }

 private:
  int below(int64_t count) { return static_cast<int>(random_() % count); }

  template <class List>
  auto pick(List&& list) -> std::remove_reference_t<decltype(list[0])>& {
    return list[below(std::ssize(list))];
  }

  template <class Proto>
  std::vector<Proto*> all() {
    std::vector<Proto*> found;
    for (Message* message : messages_) {
      if (message->GetDescriptor() == Proto::descriptor())
        found.push_back(static_cast<Proto*>(message));
    }
    return found;
  }

  // A spare one if the model has none.
  template <class Proto>
  Proto& any() {
    static Proto spare;
    spare.Clear();
    const std::vector<Proto*> found = all<Proto>();
    return found.empty() ? spare : *pick(found);
  }

  int64_t number(int64_t old) {
    const int kind = below(8);
    if (kind < 3) return below(8) - 2;
    if (kind < 5) return static_cast<int64_t>(static_cast<uint64_t>(old) + below(5) - 2);
    if (kind < 6) return below(70);
    constexpr std::array kPowers = {8, 10, 12, 14, 15, 16, 20, 24, 27, 30, 31, 32, 62, 63};
    const uint64_t large = (uint64_t{1} << pick(kPowers)) - below(2);
    return static_cast<int64_t>(below(4) == 0 ? 0 - large : large);
  }

  float real(float old) {
    constexpr std::array kEdges = {0.F,   1.F,  0.5F,  1e-45F,   1e-38F,
                                   1e-9F, 1e9F, 3e38F, INFINITY, NAN};
    const float value = below(2) == 0 ? pick(kEdges) : old * static_cast<float>(below(9)) / 2;
    return below(4) == 0 ? -value : value;
  }

  std::string text(std::string old) {
    if (below(2) == 0) return value_name();
    const size_t size = old.size();
    old.resize(size + 24);
    old.resize(LLVMFuzzerMutate(reinterpret_cast<uint8_t*>(old.data()), size, old.size()));
    return old;
  }

  std::string value_name() {
    std::vector<std::string> names{""};
    for (const auto* info : all<onnx::ValueInfoProto>()) names.push_back(info->name());
    for (const auto* tensor : all<TensorProto>()) names.push_back(tensor->name());
    for (const auto* node : all<onnx::NodeProto>())
      names.insert(names.end(), node->output().begin(), node->output().end());
    return pick(names);
  }

  std::string new_name() { return "n" + std::to_string(below(10000)); }

  void any_field() {
    Message& message = *pick(messages_);
    std::vector<const FieldDescriptor*> fields;
    message.GetReflection()->ListFields(message, &fields);
    const auto& type = *message.GetDescriptor();
    change(message,
           fields.empty() || below(4) == 0 ? type.field(below(type.field_count())) : pick(fields));
  }

  void attribute_value() {
    auto& attribute = any<onnx::AttributeProto>();
    std::vector<const FieldDescriptor*> fields;
    attribute.GetReflection()->ListFields(attribute, &fields);
    std::erase_if(fields,
                  [](auto* field) { return field->name() == "name" || field->enum_type(); });
    if (!fields.empty()) change(attribute, pick(fields));
  }

  template <class T, class Change>
  void change_list(Message& message, const FieldDescriptor* field, Change changed) {
    const auto list = message.GetReflection()->GetMutableRepeatedFieldRef<T>(&message, field);
    if (list.empty() || below(6) == 0) return list.Add(changed(T{}));
    const int index = below(list.size());
    list.Set(index, changed(list.Get(index)));
  }

  void change(Message& message, const FieldDescriptor* field) {
    const auto& access = *message.GetReflection();
    const int size = field->is_repeated() ? access.FieldSize(message, field) : 0;
    if (below(8) == 0) {
      if (size == 0) return access.ClearField(&message, field);
      access.SwapElements(&message, field, below(size), size - 1);
      return access.RemoveLast(&message, field);
    }
    const bool many = field->is_repeated();
    switch (field->cpp_type()) {
      case FieldDescriptor::CPPTYPE_INT64:
        if (many) return change_list<int64_t>(message, field, [&](auto x) { return number(x); });
        return access.SetInt64(&message, field, number(access.GetInt64(message, field)));
      case FieldDescriptor::CPPTYPE_INT32:
        if (many) return change_list<int32_t>(message, field, [&](auto) { return below(300); });
        return access.SetInt32(&message, field, below(20));
      case FieldDescriptor::CPPTYPE_FLOAT:
        if (many) return change_list<float>(message, field, [&](auto x) { return real(x); });
        return access.SetFloat(&message, field, real(access.GetFloat(message, field)));
      case FieldDescriptor::CPPTYPE_STRING:
        if (many) return change_list<std::string>(message, field, [&](auto x) { return text(x); });
        return access.SetString(&message, field, text(access.GetString(message, field)));
      case FieldDescriptor::CPPTYPE_ENUM:
        return access.SetEnum(&message, field,
                              field->enum_type()->value(below(field->enum_type()->value_count())));
      case FieldDescriptor::CPPTYPE_MESSAGE:
        return copy_into(message, field);
      default:
        return;
    }
  }

  // Another message of the field's type, from anywhere in the model.
  void copy_into(Message& message, const FieldDescriptor* field) {
    std::vector<Message*> alike = messages_;
    std::erase_if(alike,
                  [&](auto* other) { return other->GetDescriptor() != field->message_type(); });
    const std::string bytes = alike.empty() ? "" : pick(alike)->SerializeAsString();
    const auto& access = *message.GetReflection();
    (field->is_repeated() ? access.AddMessage(&message, field)
                          : access.MutableMessage(&message, field))
        ->ParseFromString(bytes);
  }

  void add_attribute() {
    auto& node = any<onnx::NodeProto>();
    const auto known = known_attributes().find(node.op_type());
    if (known == known_attributes().end() || known->second.empty()) return;
    *node.add_attribute() =
        std::next(known->second.begin(), below(std::ssize(known->second)))->second;
    node.mutable_attribute()->SwapElements(0, node.attribute_size() - 1);
  }

  static int width_of(const TensorProto& tensor) {
    return std::max(element_bytes(static_cast<Type>(tensor.data_type())), 1);
  }

  void set_element(TensorProto& tensor, size_t index, bool wild) {
    char* at = tensor.mutable_raw_data()->data() + index * width_of(tensor);
    const int64_t whole = wild ? number(*at) : below(4);
    const float fraction = wild ? real(1) : static_cast<float>(below(8) + 1) / 4;
    tensor.data_type() == TensorProto::FLOAT ? std::memcpy(at, &fraction, sizeof fraction)
                                             : std::memcpy(at, &whole, width_of(tensor));
  }

  void tensor_element() {
    auto& tensor = any<TensorProto>();
    const auto count = std::ssize(tensor.raw_data()) / width_of(tensor);
    if (count > 0) set_element(tensor, below(count), true);
  }

  // Gives the tensor as much data as its shape takes, if that is little.
  void refill(TensorProto& tensor) {
    double count = 1;
    for (const int64_t size : tensor.dims()) count *= static_cast<double>(size);
    if (!(count >= 0 && count <= kMaxStoredElements)) return;
    const size_t had = tensor.raw_data().size() / width_of(tensor);
    const auto wanted = static_cast<size_t>(count);
    tensor.mutable_raw_data()->resize(wanted * width_of(tensor));
    for (size_t i = had; i < wanted; ++i) set_element(tensor, i, false);
  }

  void one_size() {
    if (below(2) == 0) {
      auto& tensor = any<TensorProto>();
      change(tensor, TensorProto::descriptor()->FindFieldByName("dims"));
      return refill(tensor);
    }
    if (graph_.input().empty()) return;
    auto& shape =
        *pick(*graph_.mutable_input()).mutable_type()->mutable_tensor_type()->mutable_shape();
    if (shape.dim().empty() || below(6) == 0) return shape.add_dim()->set_dim_value(1 + below(2));
    if (below(6) == 0) return shape.mutable_dim()->RemoveLast();
    auto& dim = pick(*shape.mutable_dim());
    dim.set_dim_value(number(dim.dim_value()));
  }

  // Sizes that are equal mostly have to be.
  void equal_sizes() {
    const int64_t from = any<onnx::TensorShapeProto::Dimension>().dim_value();
    const int64_t to = number(from);
    for (auto* dim : all<onnx::TensorShapeProto::Dimension>()) {
      if (dim->dim_value() == from) dim->set_dim_value(to);
    }
    for (auto* tensor : all<TensorProto>()) {
      if (tensor->data_type() == TensorProto::INT64 && tensor->dims_size() == 1) continue;
      std::ranges::replace(*tensor->mutable_dims(), from, to);
      refill(*tensor);
    }
  }

  void element_types() {
    const int from = any<onnx::TypeProto::Tensor>().elem_type();
    const int to = 1 + below(13);
    for (auto* type : all<onnx::TypeProto::Tensor>()) {
      if (type->elem_type() == from) type->set_elem_type(to);
    }
    for (auto* tensor : all<TensorProto>()) {
      if (tensor->data_type() != from) continue;
      tensor->set_data_type(to);
      tensor->clear_raw_data();
      refill(*tensor);
    }
  }

  std::string new_constant(int type, int rank) {
    TensorProto& tensor = *graph_.add_initializer();
    tensor.set_name(new_name());
    tensor.set_data_type(type);
    for (int axis = 0; axis < rank; ++axis) tensor.add_dims(below(5));
    refill(tensor);
    return tensor.name();
  }

  void rewire() {
    auto& node = any<onnx::NodeProto>();
    if (below(8) == 0) return node.add_output(new_name());
    const std::string name =
        below(3) > 0
            ? value_name()
            : new_constant(below(2) == 0 ? TensorProto::FLOAT : TensorProto::INT64, below(3));
    (node.input().empty() || below(4) == 0 ? *node.add_input() : pick(*node.mutable_input())) =
        name;
  }

  // In place, or on a new last node.
  void change_operator() {
    const bool appends = below(2) == 0 && !graph_.output().empty();
    onnx::NodeProto& node = appends ? *graph_.add_node() : any<onnx::NodeProto>();
    const std::string name = pick(ops::all_operators()).name;
    const size_t dot = name.rfind('.');
    node.set_op_type(name.substr(dot + 1));
    node.set_domain(dot == std::string::npos ? "" : name.substr(0, dot));
    if (!appends) return;
    std::string& output = *pick(*graph_.mutable_output()).mutable_name();
    node.add_input(std::exchange(output, new_name()));
    node.add_output(output);
    if (below(2) == 0)
      node.add_input(below(2) == 0 ? value_name() : new_constant(TensorProto::INT64, 1));
  }

  void fix_input() {
    if (graph_.input().empty()) return;
    const onnx::ValueInfoProto& input = pick(graph_.input());
    TensorProto& tensor = *graph_.add_initializer();
    tensor.set_name(input.name());
    tensor.set_data_type(input.type().tensor_type().elem_type());
    for (const auto& dim : input.type().tensor_type().shape().dim())
      tensor.add_dims(dim.dim_value());
    refill(tensor);
  }

  void add_output() { graph_.add_output()->set_name(value_name()); }

  void versions() {
    any<onnx::OperatorSetIdProto>().set_version(1 + below(28));
    model_.set_model_version(below(8));
  }

  // Moves all nodes into a function, an If or a Loop.
  void wrap() {
    onnx::GraphProto body;
    body.mutable_node()->Swap(graph_.mutable_node());
    onnx::NodeProto& node = *graph_.add_node();
    for (auto& output : *graph_.mutable_output()) {
      *body.add_output() = output;
      output.set_name(new_name());
      node.add_output(output.name());
    }
    if (below(3) == 0) return wrap_in_function(body, node);
    onnx::ValueInfoProto& flag = *graph_.add_input();
    flag.set_name(new_name());
    flag.mutable_type()->mutable_tensor_type()->set_elem_type(TensorProto::BOOL);
    flag.mutable_type()->mutable_tensor_type()->mutable_shape();
    const auto add_graph = [&](const char* name) {
      node.add_attribute()->set_name(name);
      *node.mutable_attribute()->rbegin()->mutable_g() = body;
    };
    if (below(2) == 0) {
      node.set_op_type("If");
      node.add_input(flag.name());
      add_graph("then_branch");
      return add_graph("else_branch");
    }
    node.set_op_type("Loop");
    node.add_input(new_constant(TensorProto::INT64, 0));
    // The first input is carried where data may stop the loop; else the outputs are stacked.
    const bool carries = below(2) == 0;
    node.add_input(carries ? flag.name() : "");
    for (const char* name : {"turn", "goes_on"}) body.add_input()->set_name(name);
    if (carries) {
      node.add_input(graph_.input(0).name());
      *body.add_input() = graph_.input(0);
    }
    body.add_output()->set_name("goes_on");
    for (int i = body.output_size() - 1; i > 0; --i) body.mutable_output()->SwapElements(i, i - 1);
    add_graph("body");
  }

  void wrap_in_function(const onnx::GraphProto& body, onnx::NodeProto& call) {
    onnx::FunctionProto& function = *model_.add_functions();
    function.set_name(new_name());
    *function.mutable_opset_import() = model_.opset_import();
    *function.mutable_node() = body.node();
    for (const auto& input : graph_.input()) call.add_input(input.name());
    for (const auto& tensor : graph_.initializer()) call.add_input(tensor.name());
    *function.mutable_input() = call.input();
    for (const auto& output : body.output()) function.add_output(output.name());
    call.set_op_type(function.name());
    for (auto& node : *function.mutable_node()) {
      if (node.attribute().empty() || below(2) == 0) continue;
      *call.add_attribute() = node.attribute(0);
      node.mutable_attribute(0)->set_ref_attr_name(node.attribute(0).name());
    }
  }

  onnx::ModelProto& model_;
  onnx::GraphProto& graph_;
  std::minstd_rand random_;
  std::vector<Message*> messages_;
};

}  // namespace

void mutate(onnx::ModelProto& model, unsigned seed) { Mutator(model, seed).run(); }

void chain(onnx::ModelProto& model, onnx::ModelProto tail, unsigned seed) {
  Mutator(model, seed).chain(tail);
}

}  // namespace knap::fuzz
