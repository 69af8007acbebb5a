#include "tools/common/report.h"

#include <fmt/core.h>

#include <map>

#include "runtime/model.h"
#include "runtime/ops/conv_driver.h"
#include "tools/common/estimate.h"
#include "tools/common/json.h"

namespace knap::tools {
namespace {

std::string lower_case(std::string text) {
  for (char& c : text) c = static_cast<char>(std::tolower(static_cast<unsigned char>(c)));
  return text;
}

std::string conv_text(const fb::ConvT& conv, const Shape& weights) {
  std::string text = fmt::format("{} {}x{}", is_depthwise(conv, weights) ? "Depthwise" : "Conv",
                                 weights[2], weights[3]);
  if (conv.strides[0] > 1) text += fmt::format("/{}", conv.strides[0]);
  if (conv.residual == fb::Residual::BeforeActivation) text += " + Add";
  if (conv.activation.kind() != fb::UnaryKind::Identity)
    text += join_text(" + ", fb::EnumNameUnaryKind(conv.activation.kind()));
  if (!conv.slopes.empty()) text += " + Prelu";
  return conv.residual == fb::Residual::AfterActivation ? text + " + Add" : text;
}

std::string operation_text(const fb::OpUnion& op) {
  if (const auto* unary = op.AsUnary()) return fb::EnumNameUnaryKind(unary->function.kind());
  if (const auto* binary = op.AsBinary()) return fb::EnumNameBinaryKind(binary->kind);
  if (const auto* binary = op.AsQuantizedBinary()) return fb::EnumNameBinaryKind(binary->kind);
  if (const auto* binary = op.AsNpuBinary()) return fb::EnumNameBinaryKind(binary->kind);
  if (const auto* pool = op.AsPool())
    return pool->kind == fb::PoolKind::Max ? "MaxPool" : "AveragePool";
  return op.type == fb::Op::PackedProduct ? "MatMul" : fb::EnumNameOp(op.type);
}

int64_t total_macs(const std::vector<Layer>& layers, const std::string& device = "") {
  int64_t macs = 0;
  for (const Layer& layer : layers)
    macs += device.empty() || layer.device == device ? layer.macs : 0;
  return macs;
}

double share(int64_t part, int64_t whole) {
  return whole == 0 ? 0 : static_cast<double>(part) / static_cast<double>(whole);
}

std::string estimate_text(const Estimate& estimate) {
  const std::string frame = fmt::format("  estimate {:.2f} ms a frame", estimate.frame() / 1000);
  if (estimate.npu_runs == 0) return fmt::format("{} on one {}\n", frame, estimate.cpu_core);
  return frame + fmt::format(
                     ": {:.2f} on {} NPU core(s) in {} run(s), {:.2f} crossing, {:.2f} on the CPU, "
                     "and {:.2f} there after the last run\n",
                     estimate.npu / 1000, estimate.cores, estimate.npu_runs,
                     estimate.crossing / 1000, estimate.cpu / 1000, estimate.tail / 1000);
}

// Why multiplies stay on the CPU.
std::string placement_text(const std::vector<Layer>& layers) {
  std::string text;
  std::map<std::string, std::vector<Layer>> left;
  for (const Layer& layer : layers) {
    if (layer.macs > 0 && !layer.cpu_reason.empty()) left[layer.cpu_reason].push_back(layer);
  }
  for (const auto& [reason, group] : left) {
    const std::string others =
        group.size() > 1 ? fmt::format(" and {} more", group.size() - 1) : "";
    text +=
        fmt::format("  on CPU   '{}'{}: {}\n", printable(group[0].name), others, printable(reason));
  }
  return text;
}

Json ports_json(const std::vector<std::unique_ptr<fb::PortT>>& ports) {
  Json list = Json::array();
  for (const auto& port : ports) {
    list.push_back({{"name", port->name}, {"type", to_text(port->type)}, {"shape", port->shape}});
    if (port->color == fb::Color::None) continue;
    list.back()["color"] = lower_case(fb::EnumNameColor(port->color));
    list.back()["resize"] = lower_case(fb::EnumNameFit(port->fit));
  }
  return list;
}

}  // namespace

std::vector<Layer> layers_of(const Program& program) {
  const Estimate estimate = estimate_frame(program);
  std::vector<Layer> layers;
  for (const auto& step : program.plan().steps) {
    const View& output = program.view(step->outputs[0]);
    Layer layer{step->name, operation_text(step->op), to_text(output.type),
                step->npu != nullptr ? "npu" : "cpu", output.shape};
    layer.estimated_us = estimate.steps[layers.size()];
    layer.macs = multiplies_of(program, *step);
    layer.cpu_reason = step->cpu_reason;
    layer.sources = step->sources;
    if (const auto* conv = step->op.AsConv()) {
      const Shape& weights = program.view(step->inputs[1]).shape;
      layer.operation = conv_text(*conv, weights);
      layer.precision = to_text(program.view(step->inputs[1]).type);
    }
    layers.push_back(layer);
  }
  return layers;
}

std::string describe_port(const fb::PortT& port) {
  std::string text = join_text("'", printable(port.name), "' ", port_type(port));
  if (port.color == fb::Color::None) return text;
  return fmt::format("{} ({} image, {})", text, lower_case(fb::EnumNameColor(port.color)),
                     lower_case(fb::EnumNameFit(port.fit)));
}

std::string size_text(int64_t bytes) {
  if (bytes < 1000) return fmt::format("{} B", bytes);
  return bytes < 1'000'000 ? fmt::format("{:.1f} kB", share(bytes, 1000))
                           : fmt::format("{:.2f} MB", share(bytes, 1'000'000));
}

std::string summary(const Program& program) {
  const fb::PlanT& plan = program.plan();
  std::string text = estimate_text(estimate_frame(program));
  text += fmt::format("  target   {}\n", printable(program.model().target()));
  for (const auto& port : plan.inputs) text += fmt::format("  input    {}\n", describe_port(*port));
  for (const auto& port : plan.outputs)
    text += fmt::format("  output   {}\n", describe_port(*port));
  for (const Program& other : program.model().programs()) {
    if (&other == &program) continue;
    text += "  or input";
    for (const auto& port : other.plan().inputs) text += " " + describe_port(*port) + ",";
    text += fmt::format(" estimated at {:.2f} ms\n", estimate_frame(other).frame() / 1000);
  }
  text += fmt::format("  memory   {} of weights, {} for each instance\n",
                      size_text(std::ssize(program.model().constants())),
                      size_text(static_cast<int64_t>(plan.arena_bytes)));
  const std::vector<Layer> layers = layers_of(program);
  text += fmt::format("  layers   {}, with {:.3g} GMAC\n", layers.size(),
                      share(total_macs(layers), 1'000'000'000));
  std::map<std::string, std::vector<Layer>> groups;
  for (const Layer& layer : layers)
    groups[layer.precision + " on the " + layer.device].push_back(layer);
  for (const auto& [name, group] : groups) {
    text += fmt::format("    {:>5} {:<20} {:5.1f}% of the multiplies\n", group.size(), name,
                        100 * share(total_macs(group), total_macs(layers)));
  }
  return text + placement_text(layers);
}

std::string layer_table(const Program& program) {
  constexpr const char* kRow = "{:<28} {:<8} {:<6} {:<18} {:>8} {:>8}  {}\n";
  std::string text =
      fmt::format(kRow, "operation", "type", "device", "output", "MMAC", "est. us", "layer");
  for (const Layer& layer : layers_of(program)) {
    text += fmt::format(
        kRow, layer.operation, layer.precision, layer.device, to_text(layer.shape),
        layer.macs > 0 ? fmt::format("{:.1f}", share(layer.macs, 1'000'000)) : "",
        fmt::format("{:.0f}", layer.estimated_us),
        printable(layer.cpu_reason.empty() ? layer.name
                                           : layer.name + " (" + layer.cpu_reason + ")"));
  }
  return text;
}

std::string summary_json(const Program& program) {
  const fb::PlanT& plan = program.plan();
  const std::vector<Layer> layers = layers_of(program);
  const Estimate estimate = estimate_frame(program);
  double npu_layers = 0;
  for (const Layer& layer : layers) npu_layers += layer.device == "npu" ? layer.estimated_us : 0;
  Json json = {{"target", program.model().target()},
               {"compiler", program.model().compiler()},
               {"inputs", ports_json(plan.inputs)},
               {"outputs", ports_json(plan.outputs)},
               {"weight_bytes", std::ssize(program.model().constants())},
               {"arena_bytes", plan.arena_bytes},
               {"macs", total_macs(layers)},
               {"npu_mac_share", share(total_macs(layers, "npu"), total_macs(layers))},
               {"estimated_npu_ms", npu_layers / 1000},
               {"npu_runs", estimate.npu_runs},
               {"estimate",
                {{"npu_ms", estimate.npu / 1000},
                 {"crossing_ms", estimate.crossing / 1000},
                 {"cpu_ms", estimate.cpu / 1000},
                 {"tail_ms", estimate.tail / 1000},
                 {"frame_ms", estimate.frame() / 1000}}},
               {"metadata", Json::object()},
               {"layers", Json::array()}};
  for (const Program& each : program.model().programs()) {
    json["plans"].push_back({{"inputs", ports_json(each.plan().inputs)},
                             {"outputs", ports_json(each.plan().outputs)},
                             {"arena_bytes", each.plan().arena_bytes},
                             {"frame_ms", estimate_frame(each).frame() / 1000}});
  }
  for (const auto& entry : program.model().metadata()) json["metadata"][entry->name] = entry->value;
  for (const Layer& layer : layers) {
    json["layers"].push_back({{"name", layer.name},
                              {"operation", layer.operation},
                              {"precision", layer.precision},
                              {"device", layer.device},
                              {"shape", layer.shape.vector()},
                              {"macs", layer.macs},
                              {"estimated_us", layer.estimated_us},
                              {"onnx_nodes", layer.sources}});
    if (!layer.cpu_reason.empty()) json["layers"].back()["cpu_reason"] = layer.cpu_reason;
  }
  return json_text(json);
}

}  // namespace knap::tools
