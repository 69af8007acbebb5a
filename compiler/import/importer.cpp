#include "compiler/import/importer.h"

#include "compiler/import/cut_points.h"
#include "compiler/import/inputs.h"
#include "compiler/import/tensors.h"
#include "compiler/ops/table.h"
#include "compiler/text.h"

namespace knap::import {
namespace {

class Importer {
 public:
  Importer(const OnnxFile& file, const Options& options, Log& log)
      : file_(file),
        source_(file.model->graph()),
        options_(options),
        log_(log),
        scope_(graph_, file, source_, nullptr) {}

  ir::Graph run() {
    check_requested_outputs();
    std::vector<std::string> outputs = options_.outputs;
    if (outputs.empty()) {
      for (const auto& output : source_.output()) outputs.push_back(output.name());
    }
    require(!outputs.empty(), "the model has no outputs; name some with --output");
    const auto nodes = scope_.schedule(outputs, log_);
    check_supported(nodes);
    import_inputs(graph_, scope_, source_, options_, log_);
    for (const onnx::NodeProto* node : nodes)
      in_context([&] { return describe(*node); }, [&] { import_node(*node); });
    for (const std::string& name : outputs) graph_.add_output({name, with_declared_type(name)});
    for (const auto& entry : file_.model->metadata_props())
      graph_.metadata.emplace_back(entry.key(), entry.value());
    graph_.prune();
    return std::move(graph_);
  }

 private:
  int64_t opset_of(const onnx::NodeProto& node) const {
    const auto found = file_.opsets.find(domain_of(node.domain()));
    return found == file_.opsets.end() ? 1 : found->second;
  }

  void check_requested_outputs() const {
    std::string unknown;
    for (const std::string& name : options_.outputs) {
      if (scope_.declares(name)) continue;
      const std::string similar = scope_.suggestions(name);
      unknown += join_text("\n  '", name,
                           "': ", similar.empty() ? "no similar name" : "similar to " + similar);
    }
    if (unknown.empty()) return;
    fail(KNAP_ERROR_MODEL,
         "--output names tensors that are not in this graph (names change between exporter "
         "versions):",
         unknown, "\nLeave --output out to compile the whole graph.", cut_advice());
  }

  std::string cut_advice() const {
    Options cut = options_;
    cut.outputs = cut_points(source_);
    if (cut.outputs.empty() || cut.outputs == options_.outputs) return "";
    std::vector<std::string> lines = cut.outputs;
    try {
      Log quiet;
      const ir::Graph graph = Importer(file_, cut, quiet).run();
      for (size_t i = 0; i < lines.size(); ++i)
        lines[i] += join_text("  ", graph[graph.outputs()[i].value].shape);
    } catch (const Error&) {
      // The names help even where the shapes cannot be worked out.
    }
    for (std::string& name : cut.outputs)
      name = (name.starts_with("-") ? "--output=" : "--output ") + shell_word(name);
    return join_text(
        "\nThe last convolution of each branch, where such a graph is usually cut:\n  ",
        joined(lines, "\n  "), "\nTo cut there:\n  ", joined(cut.outputs, " "));
  }

  void check_supported(const std::vector<const onnx::NodeProto*>& nodes) const {
    std::string unsupported;
    for (const onnx::NodeProto* node : nodes) {
      if (ops::find_operator(domain_of(node->domain()), node->op_type()) != nullptr) continue;
      unsupported += join_text("\n  ", describe(*node), ", ", node->domain(),
                               node->domain().empty() ? "" : " ", "opset ", opset_of(*node));
    }
    if (unsupported.empty()) return;
    fail(KNAP_ERROR_MODEL, "these operators are not supported:", unsupported,
         "\nExport the model without them, or cut the graph before them with --output.",
         cut_advice());
  }

  void import_node(const onnx::NodeProto& node) {
    graph_.set_origin({label_of(node), ++position_});
    const SourceNode source(graph_, file_, scope_, node, opset_of(node));
    const Values outputs =
        ops::find_operator(domain_of(node.domain()), node.op_type())->build(source);
    for (int i = 0; i < node.output_size(); ++i) {
      if (node.output(i).empty()) continue;
      require(i < std::ssize(outputs), "its output ", i, " is not supported");
      scope_.bind(node.output(i), outputs[i]);
    }
  }

  // Floating-point values were computed in FP32, whatever the model's own type.
  ValueId with_declared_type(const std::string& name) {
    const ValueId value = scope_.resolve(name);
    for (const auto& output : source_.output()) {
      const int declared = output.type().tensor_type().elem_type();
      if (output.name() != name || declared == 0 || graph_[value].type != Type::F32) continue;
      const Type type = in_context([&] { return join_text("output '", name, "'"); },
                                   [&] { return element_type(declared); });
      if (is_float(type)) return ir::cast(graph_, value, type);
    }
    return value;
  }

  const OnnxFile& file_;
  const onnx::GraphProto& source_;
  const Options& options_;
  Log& log_;
  ir::Graph graph_;
  Scope scope_;
  size_t position_ = 0;
};

}  // namespace

ir::Graph import_onnx(const std::string& path, const Options& options, Log& log) {
  return in_context([&] { return path; },
                    [&] {
                      const OnnxFile file = read_onnx_file(path);
                      return Importer(file, options, log).run();
                    });
}

}  // namespace knap::import
