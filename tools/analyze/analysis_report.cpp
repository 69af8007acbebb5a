#include "tools/analyze/analysis_report.h"

#include <fmt/core.h>

#include <cmath>

#include "tools/common/json.h"

namespace knap::tools {
namespace {

constexpr size_t kRowsShown = 20;

Json layer_json(const AnalyzedLayer& layer) {
  const quantize::LayerError& error = layer.error;
  Json json = {{"name", error.name},
               {"tensor", error.tensor},
               {"position", layer.position},
               {"operation", layer.step.operation},
               {"precision", layer.step.precision},
               {"shape", error.type.shape.vector()},
               {"own_error", error.own},
               {"accumulated_error", error.accumulated},
               {"seen", Json::array({error.values.lowest(), error.values.highest()})}};
  if (error.range) {
    json["range"] = Json::array({error.range->low, error.range->high});
    json["clipped"] = error.clipped;
  }
  if (!layer.step.device.empty()) {
    json["device"] = layer.step.device;
    json["estimated_us"] = layer.step.estimated_us;
  }
  if (!layer.step.cpu_reason.empty()) json["cpu_reason"] = layer.step.cpu_reason;
  if (layer.harm) json["harm"] = *layer.harm;
  if (layer.repaired) json["repaired"] = true;
  if (!layer.mend.empty()) json["mend"] = layer.mend;
  return json;
}

}  // namespace

std::string error_text(double error) {
  return std::isfinite(error) ? fmt::format("{:.2f}%", 100 * error) : "overflow";
}

std::string harm_text(std::optional<double> harm) {
  return harm ? fmt::format("{:.2f}", *harm) : "";
}

std::string remedy_text(const AnalyzedLayer& layer) {
  return layer.repaired ? "(widened by the repair)" : layer.mend;
}

std::string analysis_table(const Analysis& analysis) {
  std::string text =
      fmt::format("{} for {}: RMS error relative to float, on the worst of {} sample(s)\n",
                  printable(analysis.model), analysis.target, analysis.samples);
  for (const quantize::OutputError& output : analysis.outputs.errors)
    text += fmt::format("  {}: {}\n", printable(output.part), error_text(output.error));
  for (const quantize::Loss& loss : analysis.outputs.losses) {
    if (loss.unit != quantize::kPlainUnit) text += "  " + printable(loss.text()) + "\n";
  }
  const auto shown = std::span(analysis.layers).first(std::min(kRowsShown, analysis.layers.size()));
  size_t name_width = 5, operation_width = 9;
  for (const AnalyzedLayer& layer : shown) {
    name_width = std::max(name_width, printable(layer.error.name).size());
    operation_width = std::max(operation_width, layer.step.operation.size());
  }
  const auto add_row = [&](const std::string& harm, const std::string& own,
                           const std::string& accumulated, const Layer& step,
                           const std::string& mend) {
    text += fmt::format("{:>6} {:>8} {:>11}  {:<7} {:<6} {:<{}}  {:<{}}  {}", harm, own,
                        accumulated, step.precision, step.device, step.operation, operation_width,
                        printable(step.name), name_width, mend);
    text.erase(text.find_last_not_of(' ') + 1) += '\n';
  };
  text += '\n';
  add_row("harm", "own", "accumulated", {"layer", "operation", "type", "device"}, "to mend it");
  for (const AnalyzedLayer& layer : shown)
    add_row(harm_text(layer.harm), error_text(layer.error.own), error_text(layer.error.accumulated),
            layer.step, remedy_text(layer));
  if (shown.size() < analysis.layers.size()) {
    text += fmt::format("and {} more that do no more harm; --json and --html list them all\n",
                        analysis.layers.size() - shown.size());
  }
  if (const Choice* advice = analysis.advice()) {
    const Choice& now = analysis.choices[0];
    text += fmt::format(
        "\nThis takes the harm from {:.2f} to {:.2f}, and the estimated frame from {:.2f} to "
        "{:.2f} ms:\n{}\n",
        now.harm, advice->harm, now.microseconds / 1000, advice->microseconds / 1000,
        advice->command);
  }
  return text;
}

std::string analysis_json(const Analysis& analysis) {
  Json json = {{"model", analysis.model},     {"target", analysis.target},
               {"samples", analysis.samples}, {"outputs", Json::array()},
               {"losses", Json::array()},     {"choices", Json::array()},
               {"layers", Json::array()}};
  for (const auto& [part, error, average, sample] : analysis.outputs.errors) {
    json["outputs"].push_back(
        {{"part", part}, {"error", error}, {"average_error", average}, {"worst_sample", sample}});
  }
  for (const auto& [part, unit, figure, limits] : analysis.outputs.losses)
    json["losses"].push_back(
        {{"part", part}, {"share", figure}, {"measure", unit}, {"limit", limits.wanted}});
  for (const auto& [widened, microseconds, harm, command] : analysis.choices)
    json["choices"].push_back({{"widened", widened},
                               {"frame_ms", microseconds / 1000},
                               {"harm", harm},
                               {"command", command}});
  if (const Choice* advice = analysis.advice()) json["advice"] = advice->command;
  for (const AnalyzedLayer& layer : analysis.layers) json["layers"].push_back(layer_json(layer));
  return json_text(json);
}

}  // namespace knap::tools
