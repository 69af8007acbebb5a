#include "compiler/import/importer.h"

#include "compiler/import/byte_tables.h"
#include "compiler/import/cut_points.h"
#include "compiler/import/functions.h"
#include "compiler/import/identity.h"
#include "compiler/import/input_cuts.h"
#include "compiler/import/inputs.h"
#include "compiler/import/source_files.h"
#include "compiler/import/support.h"
#include "compiler/import/tensors.h"
#include "compiler/text.h"

namespace knap::import {
namespace {

class Importer {
 public:
  Importer(Translator& translator, const Options& options)
      : translator_(translator),
        file_(translator.file),
        source_(file_.model->graph()),
        options_(options),
        log_(translator.log),
        graph_(translator.graph),
        scope_(translator, source_, nullptr) {}

  void run() {
    translator_.set_limits(options_.limits);
    translator_.seed = options_.seed;
    check_opset(file_, log_);
    cut_at_inputs(scope_, source_, options_);
    check_requested_outputs();
    const std::vector<std::string> outputs = output_names(source_, options_);
    require(!outputs.empty(), "the model has no outputs; name some with --output");
    const auto nodes = scope_.schedule(outputs, log_);
    const std::vector<UnsupportedNode> unsupported = unsupported_nodes(file_, nodes);
    if (!std::ranges::all_of(unsupported, &UnsupportedNode::in_branch)) refuse(unsupported);
    import_inputs(graph_, scope_, source_, options_, log_);
    try {
      translator_.translate(source_, scope_, nodes);
    } catch (const UnsupportedNodeReached&) {
      refuse(unsupported);
    }
    for (const auto* list : {&source_.value_info(), &source_.output()}) {
      for (const auto& info : *list)
        declared_types_[info.name()] = info.type().tensor_type().elem_type();
    }
    for (const std::string& name : outputs)
      graph_.add_output(
          {name, translator_.bounds.trimmed(with_declared_type(name), scope_.resolve(name))});
    for (const auto& entry : file_.model->metadata_props())
      graph_.metadata.emplace_back(entry.key(), entry.value());
  }

 private:
  void check_requested_outputs() const {
    std::string unknown;
    for (const std::string& name : options_.outputs) {
      if (scope_.declares(name)) continue;
      const std::string similar = scope_.suggestions(name);
      unknown += join_text(
          "\n  '", printable(name),
          "': ", similar.empty() ? "no similar name" : "similar to " + printable(similar));
    }
    if (unknown.empty()) return;
    throw Error(Error::Lines{join_text(
        "--output names tensors that are not in this graph (names change between exporter "
        "versions):",
        unknown, "\nLeave --output out to compile the whole graph.", cut_advice())});
  }

  std::string cut_advice() const {
    Options cut = options_;
    cut.outputs = cut_points(source_);
    std::erase_if(cut.outputs, [&](const std::string& name) {
      return missing_input(scope_, source_, options_, {name}).has_value();
    });
    if (cut.outputs.empty() || cut.outputs == options_.outputs) return "";
    std::vector<std::string> lines(cut.outputs.size());
    std::ranges::transform(cut.outputs, lines.begin(), printable);
    try {
      Log quiet;
      Translator trial(file_, quiet);
      Importer(trial, cut).run();
      const ir::Graph& graph = trial.graph;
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

  [[noreturn]] void refuse(const std::vector<UnsupportedNode>& nodes) const {
    std::string unsupported;
    for (const auto& [node, in_branch] : nodes) {
      unsupported += "\n  " + printable(join_text(describe(*node), ", ", node->domain(),
                                                  node->domain().empty() ? "" : " ", "opset ",
                                                  opset_of(file_, *node)));
    }
    throw Error(Error::Lines{join_text("these operators are not supported:", unsupported, "\n",
                                       ways_to_support(nodes), cut_advice())});
  }

  // Floating-point values were computed in FP32, whatever the model's own type.
  ValueId with_declared_type(const std::string& name) {
    const ValueId value = scope_.resolve(name);
    const int declared = declared_types_[name];
    require(!translator_.sequences.contains(value), "output '", name,
            "' is a sequence; name the tensors that go into it with --output, or export the model "
            "with them as its outputs");
    require(!packing_of(declared), "output '", name,
            "' has fewer than 8 bits; name a tensor before or after it with --output");
    if (declared == 0 || graph_[value].type != Type::F32) return value;
    const Type type = in_context([&] { return join_text("output '", name, "'"); },
                                 [&] { return element_type(declared); });
    return is_float(type) ? ir::cast(graph_, value, type) : value;
  }

  Translator& translator_;
  const OnnxFile& file_;
  const onnx::GraphProto& source_;
  const Options& options_;
  Log& log_;
  ir::Graph& graph_;
  Scope scope_;
  std::unordered_map<std::string, int> declared_types_;
};

}  // namespace

void translate_model(Translator& translator, const Options& options) {
  Importer(translator, options).run();
  translator.graph.budget.stop_counting_values();
}

std::vector<std::string> input_names(const std::string& path, const Options& options) {
  return in_context([&] { return path; },
                    [&] {
                      const OnnxFile file = read_onnx_file(path);
                      const onnx::GraphProto& source = file.model->graph();
                      if (options.inputs.empty()) return names_of(real_inputs(source));
                      Log quiet;
                      Translator translator(file, quiet);
                      Scope scope(translator, source, nullptr);
                      cut_at_inputs(scope, source, options);
                      return options.inputs;
                    });
}

ir::Graph import_onnx(const std::string& path, const Options& options, Log& log,
                      Identity* identity) {
  OnnxFile file = in_context([&] { return path; }, [&] { return read_onnx_file(path); });
  if (options.after_parsing) options.after_parsing(source_files(file, options));
  return in_context([&] { return path; },
                    [&] {
                      add_user_operators(file, options.user_operators);
                      if (identity != nullptr) identity->add_model(file, options.limits);
                      inline_functions(file);
                      Translator translator(file, log);
                      translate_model(translator, options);
                      translator.graph.prune();
                      read_byte_tables_as_floats(translator.graph);
                      if (identity != nullptr)
                        identity->add_import(file, options, translator.graph);
                      return std::move(translator.graph);
                    });
}

}  // namespace knap::import
