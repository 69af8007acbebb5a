#include "compiler/simplify/simplify.h"

#include <unordered_set>

#include "compiler/import/functions.h"
#include "compiler/import/inputs.h"
#include "compiler/import/source_files.h"
#include "compiler/import/support.h"
#include "compiler/simplify/annotation.h"
#include "compiler/simplify/trace.h"
#include "compiler/simplify/write_onnx.h"
#include "support/write_file.h"

namespace knap::simplify {
namespace {

using import::find_attribute;
using import::StoredTensor;
using onnx::TensorProto;

// From the names of one source graph.
struct Names {
  const Names* outer = nullptr;
  std::unordered_map<std::string_view, Tensor> own;

  const Tensor& operator[](const std::string& name) const {
    const auto found = own.find(name);
    require(found != own.end() || outer != nullptr, "'", name, "' has no value");
    return found != own.end() ? found->second : (*outer)[name];
  }
};

class Rewriter {
 public:
  Rewriter(import::Translator& translator, const Trace& trace)
      : translator_(translator), file_(translator.file), graph_(translator.graph), trace_(trace) {}

  void rewrite(const import::Options& options, onnx::GraphProto& target) {
    const onnx::GraphProto& source = file_.model->graph();
    main_ = &source;
    for (const auto& [name, fact] : trace_.at(main_).facts) taken_.emplace(name);
    for (const auto& input : source.input()) taken_.insert(input.name());
    for (const auto& dense : source.initializer()) taken_.insert(dense.name());
    for (const auto& sparse : source.sparse_initializer()) taken_.insert(sparse.values().name());
    target.set_name(source.name().empty() ? "main" : source.name());
    Names names;
    for (const ir::Port& port : graph_.inputs()) {
      const ir::Value& value = graph_[port.value];
      annotate(names.own[port.name] = {port.name, static_cast<int>(value.type), value.shape},
               *target.add_input());
    }
    const auto fixed = import::fixed_inputs(source, options);
    for (const auto& [name, value] : fixed) names.own[name] = constant(name, value);
    copy_nodes(source, names, target);
    std::unordered_set<std::string> seen;
    for (const ir::Port& port : graph_.outputs()) {
      if (!seen.insert(port.name).second) continue;
      const Tensor& result = names[port.name];
      annotate(
          result.name == port.name ? result : add_node(target, "Identity", {result}, port.name),
          *target.add_output());
    }
  }

  Constants constants;

 private:
  std::string unique(const std::string& name) {
    std::string result = name;
    while (!taken_.insert(result).second) result = join_text(name, "_", ++renamed_);
    return result;
  }

  // The main graph keeps its names.
  std::string name_in(const onnx::GraphProto& source, const std::string& name) {
    return &source == main_ ? name : unique(name);
  }

  // Values that share their bytes here are each written out.
  StoredTensor paid_for(StoredTensor tensor) {
    graph_.budget.spend_bytes(tensor.type.bytes());
    return tensor;
  }

  Tensor constant(const std::string& name, const StoredTensor& stored) {
    constants[name] = [stored] { return stored; };
    return {name, stored.onnx_type, stored.type.shape, true};
  }

  template <class Proto>
  void add_initializer(const onnx::GraphProto& source, const Proto& stored,
                       const TensorProto& values, Names& names) {
    if (names.own.contains(values.name())) return;
    const std::string name = name_in(source, values.name());
    constants[name] = [this, &stored] { return import::read_tensor(stored, file_); };
    names.own[values.name()] = {name, values.data_type(),
                                Shape(std::span(stored.dims().data(), stored.dims().size())), true};
  }

  // The result is like the first input.
  static Tensor add_node(onnx::GraphProto& target, const char* op, const Tensors& inputs,
                         const std::string& name) {
    onnx::NodeProto& node = *target.add_node();
    node.set_op_type(op);
    for (const Tensor& input : inputs) node.add_input(input.name);
    node.add_output(name);
    Tensor result = inputs[0];
    result.name = name;
    return result;
  }

  void copy_nodes(const onnx::GraphProto& source, Names& names, onnx::GraphProto& target) {
    for (const auto& dense : source.initializer()) add_initializer(source, dense, dense, names);
    for (const auto& sparse : source.sparse_initializer())
      add_initializer(source, sparse, sparse.values(), names);
    for (const onnx::NodeProto* node : trace_.at(&source).nodes) {
      const Tensors outputs =
          in_context([&] { return import::describe(*node); },
                     [&] { return rewrite_node(source, *node, names, target); });
      for (int i = 0; i < node->output_size(); ++i) {
        if (!node->output(i).empty()) names.own[node->output(i)] = outputs.at(i);
      }
    }
  }

  Tensors copy_body(const onnx::GraphProto& body, Names names, onnx::GraphProto& target) {
    copy_nodes(body, names, target);
    Tensors results;
    for (const auto& output : body.output()) results.push_back(names[output.name()]);
    return results;
  }

  bool is_traced(const onnx::NodeProto& node, const char* subgraph) const {
    const auto* attribute = find_attribute(node, subgraph);
    return attribute != nullptr && trace_.contains(&attribute->g());
  }

  Tensors rewrite_node(const onnx::GraphProto& source, const onnx::NodeProto& node,
                       const Names& names, onnx::GraphProto& target) {
    const std::string& op = node.op_type();
    Tensors inputs;
    for (const std::string& name : node.input())
      inputs.push_back(name.empty() ? Tensor{} : names[name]);
    if (op == "Identity") return inputs;
    if (op == "If" && inputs[0].is_constant) {
      for (const auto& branch : node.attribute()) {
        if (trace_.contains(&branch.g())) return copy_body(branch.g(), {&names, {}}, target);
      }
    }
    // A loop that takes no turn hands its carried values on.
    if (op == "Loop" && !is_traced(node, "body"))
      return {inputs.begin() + std::min<ptrdiff_t>(2, std::ssize(inputs)), inputs.end()};
    if (op == "Constant") {
      require(node.attribute_size() == (find_attribute(node, import::kOpsetAttribute) ? 2 : 1),
              "it has more than one value; export the model again");
      const onnx::AttributeProto& value = node.attribute(0);
      if (value.name() == "value" || value.name() == "sparse_value") {
        return {constant(name_in(source, node.output(0)),
                         value.has_sparse_tensor()
                             ? import::read_tensor(value.sparse_tensor(), file_)
                             : import::read_tensor(value.t(), file_))};
      }
    }
    onnx::NodeProto copy;
    const Tensors results = copy_attributes(node, inputs, names, copy);
    Tensors outputs;
    bool folds = true;
    for (int i = 0; i < node.output_size(); ++i) {
      Tensor& output = outputs.emplace_back();
      if (node.output(i).empty()) continue;
      const Fact& fact = trace_.at(&source).facts.at(node.output(i));
      const Type type = graph_[fact.value].type;
      const bool floating = type == Type::F32;
      output = {name_in(source, node.output(i)), integer_type(node, type, inputs), fact.shape};
      output.is_sequence = translator_.sequences.contains(fact.value);
      if (floating)
        output.type = results.empty() ? float_type(node, i, inputs) : results.at(i).type;
      output.is_dequantized =
          floating && fact.is_constant &&
          (op == "DequantizeLinear" || std::ranges::any_of(inputs, &Tensor::is_dequantized));
      output.is_sized_by_data =
          !fact.is_constant &&
          (sizes_by_data(op) || std::ranges::any_of(inputs, &Tensor::is_sized_by_data) ||
           std::ranges::any_of(results, &Tensor::is_sized_by_data));
      // Doubles were computed in FP32, which is not good enough to keep.
      folds &= fact.is_constant && !output.is_dequantized && output.type != TensorProto::DOUBLE &&
               output.type != TensorProto::BFLOAT16;
    }
    if (folds) return fold(source, node, outputs);
    if (!node.name().empty()) copy.set_name(unique_node_name(node.name()));
    copy.set_op_type(op);
    if (!import::domain_of(node.domain()).empty()) copy.set_domain(node.domain());
    for (const Tensor& input : inputs) copy.add_input(input.name);
    for (const Tensor& output : outputs) {
      copy.add_output(output.name);
      if (!output.name.empty()) annotate(output, *target.add_value_info());
    }
    target.add_node()->Swap(&copy);
    return outputs;
  }

  std::string unique_node_name(const std::string& name) {
    std::string result = name;
    while (!node_names_.insert(result).second) result = join_text(name, "_", ++renamed_);
    return result;
  }

  Tensors fold(const onnx::GraphProto& source, const onnx::NodeProto& node, Tensors outputs) {
    for (int i = 0; i < node.output_size(); ++i) {
      if (node.output(i).empty()) continue;
      outputs[i].is_constant = true;
      constants[outputs[i].name] = [this, &node, type = outputs[i].type,
                                    id = trace_.at(&source).facts.at(node.output(i)).value] {
        return in_context([&] { return import::describe(node); },
                          [&] {
                            const ir::Value& value =
                                graph_[ir::cast(graph_, id, import::storage_type(type))];
                            return paid_for({type, value, value.data});
                          });
      };
    }
    return outputs;
  }

  // Gives what the node's subgraphs yield for its outputs, if it has any.
  Tensors copy_attributes(const onnx::NodeProto& node, const Tensors& inputs, const Names& names,
                          onnx::NodeProto& copy) {
    Tensors results;
    onnx::AttributeProto* broken = nullptr;
    for (const auto& attribute : node.attribute()) {
      if (attribute.name() == import::kOpsetAttribute) {
        translator_.log.warn(join_text(import::describe(node), " is from a function of opset ",
                                       attribute.i(),
                                       ", and now has the model's; check the results"));
        continue;
      }
      onnx::AttributeProto& own = *copy.add_attribute();
      if (!attribute.has_g()) {
        own = attribute;
        own.clear_t();
        if (attribute.has_t())
          store(paid_for(import::read_tensor(attribute.t(), file_)), *own.mutable_t());
        continue;
      }
      own.set_name(attribute.name());
      own.set_type(onnx::AttributeProto::GRAPH);
      own.mutable_g()->set_name(attribute.name());
      if (trace_.contains(&attribute.g())) {
        results = copy_subgraph(node, attribute.g(), inputs, names, *own.mutable_g());
      } else {
        require(node.op_type() == "If" && broken == nullptr, "its attribute '", attribute.name(),
                "' is a graph that it does not use; export the model again");
        broken = &own;
      }
    }
    if (broken != nullptr) write_failure(inputs[0], results, *broken);
    if (node.op_type() == "Loop") results.erase(results.begin());
    return results;
  }

  Tensors copy_subgraph(const onnx::NodeProto& node, const onnx::GraphProto& body,
                        const Tensors& inputs, const Names& outer, onnx::GraphProto& target) {
    const bool has_lengths = node.op_type() == "Scan" && import::opset_of(file_, node) < 9;
    const int count = node.op_type() == "If" ? 0 : node.input_size() - (has_lengths ? 1 : 0);
    Names names{&outer, {}};
    for (int i = 0; i < std::max(count, node.op_type() == "Loop" ? 2 : 0); ++i) {
      const Fact& fact = trace_.at(&body).facts.at(body.input(i).name());
      const Type type = graph_[fact.value].type;
      Tensor argument{
          unique(body.input(i).name()),
          type == Type::F32 ? inputs.at(i + (has_lengths ? 1 : 0)).type : static_cast<int>(type),
          fact.shape};
      argument.is_sequence = translator_.sequences.contains(fact.value);
      annotate(names.own[body.input(i).name()] = argument, *target.add_input());
    }
    const Tensors results = copy_body(body, std::move(names), target);
    // Each output has to be a value of its own, from a node of this subgraph.
    std::unordered_set<std::string> produced;
    for (const auto& inner : target.node())
      produced.insert(inner.output().begin(), inner.output().end());
    for (const Tensor& result : results) {
      annotate(produced.erase(result.name) > 0
                   ? result
                   : add_node(target, "Identity", {result}, unique(result.name)),
               *target.add_output());
    }
    return results;
  }

  // In place of a branch that cannot run at these shapes. It reads past the end of a list, and so
  // fails as the branch would, but has the shapes of the other one.
  void write_failure(const Tensor& condition, const Tensors& like, onnx::AttributeProto& branch) {
    onnx::GraphProto& target = *branch.mutable_g();
    const auto step = [&](const char* op, const Tensors& inputs, int type, const Shape& shape) {
      const Tensor result{unique("not_at_these_shapes"), type, shape};
      add_node(target, op, inputs, result.name);
      target.mutable_node()->rbegin()->set_name(unique_node_name(result.name));
      annotate(result, *target.add_value_info());
      return result;
    };
    const auto filled = [&](int type, const Shape& shape) {
      const TensorType stored{import::storage_type(type), shape};
      graph_.budget.spend_bytes(stored.bytes());
      return constant(unique("zeros"), {type, stored, ir::allocate(stored.bytes()).first});
    };
    // Computed from the condition, so that no optimiser fails on it ahead of time.
    const Shape flag_shape = condition.shape.value_or(Shape{});
    const Tensor taken = branch.name() == "then_branch"
                             ? condition
                             : step("Not", {condition}, TensorProto::BOOL, flag_shape);
    Tensor one = step("Cast", {taken}, TensorProto::INT64, flag_shape);
    onnx::AttributeProto& to = *target.mutable_node()->rbegin()->add_attribute();
    to.set_name("to");
    to.set_type(onnx::AttributeProto::INT);
    to.set_i(TensorProto::INT64);
    if (flag_shape.rank() > 0) one = step("Squeeze", {one}, TensorProto::INT64, {});
    for (const Tensor& result : like) {
      require(!result.is_sequence, "it gives a sequence, and its ", branch.name(),
              " cannot run at these shapes; fix its condition with --input-value");
      Shape shape = result.shape.value_or(Shape{});
      for (int axis = 0; axis < shape.rank(); ++axis) shape[axis] = std::abs(shape[axis]);
      Shape list{1};
      list.append(shape);
      annotate(step("Gather", {filled(result.type, list), one}, result.type, shape),
               *target.add_output());
    }
  }

  import::Translator& translator_;
  const import::OnnxFile& file_;
  ir::Graph& graph_;
  const Trace& trace_;
  const onnx::GraphProto* main_ = nullptr;
  std::unordered_set<std::string> taken_;
  std::unordered_set<std::string> node_names_;
  size_t renamed_ = 0;
};

}  // namespace

NodeCounts simplify_onnx(const std::string& path, const std::string& output,
                         const import::Options& options, Log& log) {
  auto file = in_context([&] { return path; }, [&] { return import::read_onnx_file(path); });
  io::FileGuard files(import::source_files(file, options).paths);
  files.claim(output, "-o");
  io::check_writable(output);
  return in_context([&] { return path; },
                    [&] {
                      const int before = file.model->graph().node_size();
                      import::add_user_operators(file, options.user_operators);
                      import::inline_functions(file);
                      import::Translator translator(file, log);
                      Trace trace;
                      translator.observer = std::bind_front(record, std::ref(trace));
                      import::translate_model(translator, options);

                      onnx::ModelProto model;
                      model.set_producer_name("knapper");
                      *model.mutable_metadata_props() = file.model->metadata_props();
                      Rewriter rewriter(translator, trace);
                      rewriter.rewrite(options, *model.mutable_graph());
                      write_onnx(model, rewriter.constants, file.opsets, output, files);
                      return NodeCounts{before, model.graph().node_size()};
                    });
}

}  // namespace knap::simplify
