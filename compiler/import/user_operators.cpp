#include "compiler/import/user_operators.h"

#include "compiler/bounded/bounds.h"
#include "compiler/import/element_type.h"
#include "compiler/import/functions.h"
#include "compiler/import/scope.h"

namespace knap::import {
namespace {

std::unique_ptr<fb::KernelAttributeT> kernel_attribute(const onnx::AttributeProto& attribute) {
  require(!attribute.has_t() && !attribute.has_g() && !attribute.has_sparse_tensor() &&
              attribute.strings().empty() && attribute.tensors().empty(),
          "its attribute '", attribute.name(),
          "' is neither numbers nor one string, which is all that a kernel gets; export it as an "
          "input, or give the operator with --functions");
  auto made = std::make_unique<fb::KernelAttributeT>();
  made->name = attribute.name();
  made->text = attribute.s();
  std::vector<double>& numbers = made->numbers;
  if (attribute.type() == onnx::AttributeProto::FLOAT) numbers.push_back(attribute.f());
  if (attribute.type() == onnx::AttributeProto::INT)
    numbers.push_back(static_cast<double>(attribute.i()));
  for (const float number : attribute.floats()) numbers.push_back(number);
  for (const int64_t number : attribute.ints()) numbers.push_back(static_cast<double>(number));
  return made;
}

std::unique_ptr<fb::PortT> kernel_port(const SourceNode& node, const KernelOutput& output) {
  TensorType type{Type::F32, output.shape};
  if (output.like_input) {
    require(node.has_input(*output.like_input), "--kernel names its input ", *output.like_input,
            ", which it does not have; count them from input0");
    type = node.graph[node.input(*output.like_input)];
  }
  auto port = std::make_unique<fb::PortT>();
  port->type = output.type == Type::None ? type.type : output.type;
  port->shape = type.shape.vector();
  return port;
}

}  // namespace

void add_user_operators(OnnxFile& file, const UserOperators& operators) {
  for (const std::string& path : operators.function_files) {
    const OnnxFile library =
        in_context([&] { return "--functions " + path; }, [&] { return read_onnx_file(path); });
    require(library.model->functions_size() > 0, "--functions ", path,
            " holds no function; save an ONNX model that has the operator among its `functions`");
    file.model->mutable_functions()->MergeFrom(library.model->functions());
    file.bytes += library.bytes;
  }
  file.kernels = operators.kernels;
}

const std::vector<KernelOutput>* kernel_outputs(const OnnxFile& file, const onnx::NodeProto& node) {
  if (file.kernels.empty()) return nullptr;
  auto found = file.kernels.find(label_of(node));
  if (found == file.kernels.end()) found = file.kernels.find(operator_name(node));
  return found == file.kernels.end() ? nullptr : &found->second;
}

Values call_kernel(const SourceNode& source, const onnx::NodeProto& node,
                   const std::vector<KernelOutput>& outputs) {
  ir::Graph& graph = source.graph;
  require(outputs.size() == source.output_count(), "it has ", source.output_count(),
          " output(s), but --kernel gives ", outputs.size(),
          " shape(s); give one for each, with commas between them");
  fb::UserKernelT call;
  call.name = operator_name(node);
  for (const auto& attribute : node.attribute()) {
    if (attribute.name() != kOpsetAttribute) call.attributes.push_back(kernel_attribute(attribute));
  }
  for (const KernelOutput& output : outputs) call.outputs.push_back(kernel_port(source, output));
  Values inputs;
  // Every step reads something, so a node without inputs gets an empty one too.
  for (size_t i = 0; i < std::max<size_t>(source.input_count(), 1); ++i) {
    inputs.push_back(source.has_input(i) ? source.input(i)
                                         : ir::constant(graph, std::vector<float>{}));
    bounded::require_paddable(!source.bounds().is_bounded(inputs.back()), "hand one to a kernel");
  }
  fb::OpUnion op;
  op.Set(std::move(call));
  Values results = graph.add_node(std::move(op), inputs);
  for (ValueId& result : results) result = to_working_type(graph, result);
  return results;
}

}  // namespace knap::import
