#include "compiler/import/inputs.h"

#include <unordered_set>

#include "compiler/import/tensors.h"
#include "compiler/text.h"

namespace knap::import {
namespace {

using Dimension = onnx::TensorShapeProto::Dimension;

// Some exporters write -1 for a free dimension.
bool is_fixed(const Dimension& dim) { return dim.has_dim_value() && dim.dim_value() >= 0; }

Shape given_shape(const onnx::ValueInfoProto& info, const Shape& shape, Log& log) {
  const auto& declared = info.type().tensor_type();
  if (!declared.has_shape()) return shape;
  const std::string conflict =
      join_text("--input-shape gives ", shape, ", but the model declares ", declared_shape(info));
  require(declared.shape().dim_size() == shape.rank(), conflict, "; give ",
          declared.shape().dim_size(), " dimension(s)");
  for (int axis = 0; axis < shape.rank(); ++axis) {
    const Dimension& dim = declared.shape().dim(axis);
    if (!is_fixed(dim) || dim.dim_value() == shape[axis]) continue;
    log.note(join_text("input '", info.name(), "': ", conflict,
                       "; a model with sizes built in must be exported again at the new size"));
    break;
  }
  return shape;
}

// Nothing if a dimension other than the batch is free.
std::optional<Shape> default_shape(const onnx::ValueInfoProto& info, Log& log) {
  const auto& declared = info.type().tensor_type();
  if (!declared.has_shape()) return std::nullopt;
  Shape shape;
  for (const Dimension& dim : declared.shape().dim()) {
    if (!is_fixed(dim) && shape.rank() > 0) return std::nullopt;
    shape.push_back(is_fixed(dim) ? dim.dim_value() : 1);
  }
  if (shape.rank() > 0 && !is_fixed(declared.shape().dim(0))) {
    log.note(join_text("input '", info.name(),
                       "' has a free batch size, taken as 1; change it with --input-shape"));
  }
  return shape;
}

std::string shape_flag(const onnx::ValueInfoProto& info) {
  std::vector<std::string> dims;
  for (const Dimension& dim : info.type().tensor_type().shape().dim()) {
    dims.push_back(is_fixed(dim) ? to_text(dim.dim_value()) : (dims.empty() ? "1" : "N"));
  }
  return "--input-shape " +
         shell_word(info.name() + "=" + (dims.empty() ? "NxN" : joined(dims, "x")));
}

}  // namespace

std::vector<const onnx::ValueInfoProto*> real_inputs(const onnx::GraphProto& source) {
  std::unordered_set<std::string_view> seen;
  for (const auto& initializer : source.initializer()) seen.insert(initializer.name());
  std::vector<const onnx::ValueInfoProto*> inputs;
  for (const auto& input : source.input()) {
    if (seen.insert(input.name()).second) inputs.push_back(&input);
  }
  return inputs;
}

std::string declared_shape(const onnx::ValueInfoProto& info) {
  const auto& declared = info.type().tensor_type();
  if (!declared.has_shape()) return "no shape";
  std::vector<std::string> dims;
  for (const Dimension& dim : declared.shape().dim()) {
    dims.push_back(is_fixed(dim) ? to_text(dim.dim_value())
                                 : "[" + (dim.dim_param().empty() ? "?" : dim.dim_param()) + "]");
  }
  return dims.empty() ? "scalar" : joined(dims, "x");
}

void import_inputs(ir::Graph& graph, Scope& scope, const onnx::GraphProto& source,
                   const Options& options, Log& log) {
  const auto inputs = real_inputs(source);
  std::vector<std::string> names(inputs.size());
  std::ranges::transform(inputs, names.begin(), [](const auto* info) { return info->name(); });
  std::map<std::string, Shape> shapes;
  for (const auto& [written, shape] : options.input_shapes) {
    const std::string& name = written.empty() && names.size() == 1 ? names[0] : written;
    require(std::ranges::count(names, name) > 0, "--input-shape names '", name,
            "', which is not an input; the inputs are '", joined(names, "', '"), "'");
    shapes[name] = shape;
  }

  std::vector<std::string> open;
  std::vector<std::string> flags;
  for (const onnx::ValueInfoProto* info : inputs) {
    in_context([&] { return join_text("input '", info->name(), "'"); },
               [&] {
                 require(info->type().has_tensor_type(),
                         "it is not a tensor; sequences, maps and optionals are not supported");
                 const Type type = element_type(info->type().tensor_type().elem_type());
                 const auto given = shapes.find(info->name());
                 const auto shape = given != shapes.end() ? given_shape(*info, given->second, log)
                                                          : default_shape(*info, log);
                 if (shape)
                   return scope.bind(
                       info->name(),
                       to_working_type(graph, graph.add_input({info->name()}, {type, *shape})));
                 open.push_back(join_text("input '", info->name(), "' has free dimensions (",
                                          declared_shape(*info), ")"));
                 flags.push_back(shape_flag(*info));
               });
  }
  require(open.empty(), joined(open, ", and "), ". Shapes are fixed at compile time: add ",
          joined(flags, " "), " with a size for each N");
}

}  // namespace knap::import
