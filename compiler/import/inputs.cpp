#include "compiler/import/inputs.h"

#include <unordered_set>

#include "compiler/import/input_cuts.h"
#include "compiler/import/input_values.h"
#include "compiler/text.h"

namespace knap::import {
namespace {

using Dimension = onnx::TensorShapeProto::Dimension;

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

ir::ValueId add_input(ir::Graph& graph, const onnx::ValueInfoProto& info, const TensorType& type) {
  graph.set_origin({info.name(), 0});
  const ir::ValueId value = to_working_type(graph, graph.add_input({info.name()}, type));
  graph.budget.check_tensor(type);
  graph.budget.check_tensor(graph[value]);
  return value;
}

// Those that a flag may name: the inputs after the cut, and the initializers listed as inputs.
std::vector<onnx::ValueInfoProto> settable_inputs(const onnx::GraphProto& source,
                                                  const Options& options) {
  std::vector<onnx::ValueInfoProto> inputs = inputs_after_cut(source, options);
  const std::vector<std::string> names = names_of(real_inputs(source));
  const std::unordered_set<std::string_view> real(names.begin(), names.end());
  std::ranges::copy_if(source.input(), std::back_inserter(inputs),
                       [&](const auto& info) { return !real.contains(info.name()); });
  return inputs;
}

// A flag's entries by input name, where no name stands for the only input.
template <class Entry>
std::map<std::string, Entry> by_input(const std::map<std::string, Entry>& written,
                                      const onnx::GraphProto& source, const Options& options,
                                      const char* flag) {
  std::vector<std::string> names;
  for (const auto& info : inputs_after_cut(source, options)) names.push_back(info.name());
  const std::vector<onnx::ValueInfoProto> settable = settable_inputs(source, options);
  std::map<std::string, Entry> entries;
  for (const auto& [key, entry] : written) {
    const std::string& name = key.empty() && names.size() == 1 ? names[0] : key;
    if (std::ranges::none_of(settable, [&](const auto& info) { return info.name() == name; })) {
      fail(KNAP_ERROR_MODEL, flag, " names '", name, "', which is not an input; the inputs are '",
           joined(names, "', '"), "'");
    }
    require(entries.emplace(name, entry).second, flag, " is given twice for '", name,
            "', once without its name; keep one");
  }
  return entries;
}

}  // namespace

std::vector<const onnx::ValueInfoProto*> real_inputs(const onnx::GraphProto& source) {
  std::unordered_set<std::string_view> seen;
  for (const auto& initializer : source.initializer()) seen.insert(initializer.name());
  for (const auto& sparse : source.sparse_initializer()) seen.insert(sparse.values().name());
  std::vector<const onnx::ValueInfoProto*> inputs;
  for (const auto& input : source.input()) {
    if (seen.insert(input.name()).second) inputs.push_back(&input);
  }
  return inputs;
}

std::vector<std::string> names_of(const std::vector<const onnx::ValueInfoProto*>& inputs) {
  std::vector<std::string> names(inputs.size());
  std::ranges::transform(inputs, names.begin(), [](const auto* info) { return info->name(); });
  return names;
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

std::map<std::string, StoredTensor> fixed_inputs(const onnx::GraphProto& source,
                                                 const Options& options) {
  const auto shapes = by_input(options.input_shapes, source, options, "--input-shape");
  const auto texts = by_input(options.input_values, source, options, "--input-value");
  std::map<std::string, StoredTensor> values;
  for (const auto& info : settable_inputs(source, options)) {
    const std::string& name = info.name();
    if (!texts.contains(name)) continue;
    const auto shape = shapes.contains(name) ? std::optional(shapes.at(name)) : std::nullopt;
    values[name] = in_context([&] { return join_text("--input-value for '", name, "'"); },
                              [&] { return read_input_value(info, texts.at(name), shape); });
  }
  return values;
}

void import_inputs(ir::Graph& graph, Scope& scope, const onnx::GraphProto& source,
                   const Options& options, Log& log) {
  const auto shapes = by_input(options.input_shapes, source, options, "--input-shape");
  const auto values = fixed_inputs(source, options);
  for (const auto& [name, value] : values) {
    graph.budget.add_file_bytes(value.type.bytes());
    scope.bind(name, add_stored(graph, value));
  }

  std::vector<std::string> open;
  std::vector<std::string> flags;
  for (const onnx::ValueInfoProto& info : inputs_after_cut(source, options)) {
    if (values.contains(info.name())) continue;
    in_context([&] { return join_text("input '", info.name(), "'"); },
               [&] {
                 require(info.type().has_tensor_type(),
                         "it is not a tensor; sequences, maps and optionals are not supported as "
                         "inputs, so export the model with an input for each tensor");
                 const Type type = element_type(info.type().tensor_type().elem_type());
                 const auto given = shapes.find(info.name());
                 const auto shape = given != shapes.end() ? given_shape(info, given->second, log)
                                                          : default_shape(info, log);
                 if (shape) return scope.bind(info.name(), add_input(graph, info, {type, *shape}));
                 open.push_back(join_text("input '", info.name(), "' has free dimensions (",
                                          declared_shape(info), ")"));
                 flags.push_back(shape_flag(info));
               });
  }
  require(open.empty(), joined(open, ", and "), ". Shapes are fixed at compile time: add ",
          joined(flags, " "), " with a size for each N");
}

}  // namespace knap::import
