#include "tools/inspect/onnx_report.h"

#include <fmt/core.h>

#include "support/printable.h"
#include "tools/common/json.h"

namespace knap::tools {
namespace {

using Ports = std::vector<import::Summary::Port>;

std::string port_lines(const char* kind, const Ports& ports) {
  std::string text;
  for (const auto& port : ports)
    text += fmt::format("{:<12}{}  {}  {}\n", kind, printable(port.name), port.type,
                        printable(port.shape));
  return text;
}

Json ports_json(const Ports& ports) {
  Json list = Json::array();
  for (const auto& port : ports)
    list.push_back({{"name", port.name}, {"type", port.type}, {"shape", port.shape}});
  return list;
}

}  // namespace

std::string onnx_report(const import::Summary& summary) {
  std::string text = fmt::format("IR version  {}\n", summary.ir_version);
  for (const auto& [domain, version] : summary.opsets)
    text += fmt::format("opset       {} {}\n", printable(domain), version);
  if (!summary.producer.empty())
    text += fmt::format("producer    {}\n", printable(summary.producer));
  text += port_lines("input", summary.inputs) + port_lines("output", summary.outputs);
  text += "\nOperators:\n";
  for (const auto& [name, count] : summary.operators)
    text += fmt::format("{:>8}  {}\n", count, printable(name));
  text += summary.unsupported.empty() ? "\nEvery operator is supported.\n" : "\nUnsupported:\n";
  for (const auto& node : summary.unsupported)
    text += fmt::format("  node '{}' ({}), opset {}\n", printable(node.name),
                        printable(node.operation), node.opset);
  if (!summary.problem.empty())
    text += fmt::format("\nWithout flags, compiling stops: {}\n", summary.problem);
  return text;
}

std::string onnx_report_json(const import::Summary& summary) {
  Json unsupported = Json::array();
  for (const auto& node : summary.unsupported)
    unsupported.push_back(
        {{"name", node.name}, {"operator", node.operation}, {"opset", node.opset}});
  return json_text({{"ir_version", summary.ir_version},
                    {"opsets", summary.opsets},
                    {"producer", summary.producer},
                    {"inputs", ports_json(summary.inputs)},
                    {"outputs", ports_json(summary.outputs)},
                    {"operators", summary.operators},
                    {"unsupported", unsupported},
                    {"problem", summary.problem.empty() ? Json() : Json(summary.problem)}});
}

}  // namespace knap::tools
