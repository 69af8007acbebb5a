#include <fmt/core.h>

#include <array>
#include <cmath>
#include <map>

#include "tools/analyze/analysis_report.h"

namespace knap::tools {
namespace {

constexpr const char* kHead = R"(<!DOCTYPE html>
<html lang="en"><head><meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
<style>
:root { color-scheme: light dark; --ink: #1d2430; --faint: #5f6b7c; --rule: #dfe3ea; --paper: #fff;
  --panel: #f4f6f9; --own: #d9590f; --sum: #6f4fc9; --npu: #12876b; --cpu: #3277c9; }
@media (prefers-color-scheme: dark) { :root { --ink: #e4e8ef; --faint: #9aa5b5; --rule: #333b48;
  --paper: #151920; --panel: #1f252f; --own: #f58b45; --sum: #ab93f2; --npu: #3dbf9c; --cpu: #6aa9f0; } }
body { font: 14px/1.45 system-ui, sans-serif; color: var(--ink); background: var(--paper);
  max-width: 1240px; margin: 24px auto; padding: 0 20px; }
h1 { font-size: 22px; margin: 0; overflow-wrap: anywhere; } h2 { font-size: 16px; margin: 28px 0 2px; }
p, small { color: var(--faint); } p { margin: 2px 0 10px; } small { display: block; }
.cards { display: flex; flex-wrap: wrap; gap: 10px; }
.cards div { background: var(--panel); border-radius: 6px; padding: 8px 14px; overflow-wrap: anywhere; }
.cards b { font-size: 20px; }
table { border-collapse: collapse; width: 100%; }
th { position: sticky; top: 0; background: var(--paper); text-align: left; color: var(--faint); }
th, td { padding: 6px 10px; border-bottom: 1px solid var(--rule); }
tr { scroll-margin-top: 40px; } tr:target { background: var(--panel); }
.number { text-align: right; white-space: nowrap; font-variant-numeric: tabular-nums; }
.name { overflow-wrap: anywhere; }
code { font-size: 12px; background: var(--panel); padding: 1px 4px; user-select: all; }
svg { display: block; } svg text { fill: var(--faint); font-size: 11px; }
.grid { stroke: var(--rule); } .band { fill: var(--own); opacity: .14; } .edge { stroke: var(--own); }
.bins { fill: var(--faint); } polyline { fill: none; stroke: var(--sum); stroke-width: 1.5; pointer-events: none; }
.own { fill: var(--own); color: var(--own); } .sum { color: var(--sum); }
.npu { fill: var(--npu); color: var(--npu); } .cpu { fill: var(--cpu); color: var(--cpu); }
</style>
)";

constexpr double kChartWidth = 1200, kChartHeight = 130, kAxisWidth = 60;

std::string escaped(const std::string& text) {
  std::string safe;
  for (const char c : printable(text)) {
    if (std::string_view("&<>\"'").find(c) != std::string_view::npos) {
      safe += fmt::format("&#{};", static_cast<int>(c));
    } else {
      safe += c;
    }
  }
  return safe;
}

std::string time_text(double microseconds) {
  return microseconds < 1000 ? fmt::format("{:.0f} µs", microseconds)
                             : fmt::format("{:.2f} ms", microseconds / 1000);
}

std::string cards(const Analysis& analysis) {
  std::string html = "<div class=cards>";
  const auto card = [&](const std::string& figure, const std::string& caption) {
    html += fmt::format("<div><b>{}</b><small>{}</small></div>", figure, caption);
  };
  for (const quantize::OutputError& output : analysis.outputs.errors)
    card(error_text(output.error), "error of " + escaped(output.part));
  for (const quantize::Loss& loss : analysis.outputs.losses) {
    if (loss.unit != quantize::kPlainUnit)
      card(error_text(loss.figure), escaped(loss.unit + ", in " + loss.part));
  }
  std::map<std::string, double> times;
  for (const Layer& step : analysis.steps) times[step.device] += step.estimated_us;
  for (const auto& [device, time] : times)
    card(time_text(time), device == "npu" ? "estimated on the NPU" : "estimated on the CPU");
  return html + "</div>\n";
}

struct Bar {
  double value = 0;
  std::string style, hint;
  double line = 0;
};

// One bar for each layer in running order, linked to its row.
std::string chart(const std::vector<Bar>& bars, bool with_line, std::string (*label)(double)) {
  double top = 0;
  for (const Bar& bar : bars) {
    for (const double value : {bar.value, bar.line})
      top = std::isfinite(value) ? std::max(top, value) : top;
  }
  if (top == 0) top = 1;
  const auto y = [&](double value) { return kChartHeight * (1 - std::min(value / top, 1.0)); };
  std::string svg = fmt::format("<svg viewBox='0 -8 {} {}'>", kChartWidth, kChartHeight + 16);
  for (const double level : {0.0, top / 2, top}) {
    svg += fmt::format(
        "<path class=grid d='M{0} {1:.1f}H{2}'/><text x='{3}' y='{1:.1f}' dy='4' "
        "text-anchor='end'>{4}</text>",
        kAxisWidth, y(level), kChartWidth, kAxisWidth - 6, label(level));
  }
  const double pitch =
      (kChartWidth - kAxisWidth) / static_cast<double>(std::max<size_t>(bars.size(), 1));
  std::string points;
  for (size_t i = 0; i < bars.size(); ++i) {
    const double x = kAxisWidth + pitch * static_cast<double>(i);
    svg += fmt::format(
        "<a href='#layer{}'><rect class='{}' x='{:.2f}' y='{:.1f}' width='{:.2f}' "
        "height='{:.1f}'><title>{}</title></rect></a>\n",
        i, bars[i].style, x + pitch * 0.1, y(bars[i].value), pitch * 0.8,
        kChartHeight - y(bars[i].value), escaped(bars[i].hint));
    points += fmt::format("{:.1f},{:.1f} ", x + pitch / 2, y(bars[i].line));
  }
  return svg + (with_line ? "<polyline points='" + points + "'/>" : "") + "</svg>\n";
}

std::string charts(const Analysis& analysis) {
  std::vector<Bar> errors(analysis.layers.size()), times(analysis.layers.size());
  for (const auto& [error, position, step, harm, repaired, mend] : analysis.layers) {
    errors[position] = {error.own, "own",
                        fmt::format("{}: own {}, accumulated {}", error.name, error_text(error.own),
                                    error_text(error.accumulated)),
                        error.accumulated};
    times[position] = {step.estimated_us, step.device,
                       error.name + ": " + time_text(step.estimated_us)};
  }
  return "<h2>Error, in running order</h2><p><b class=own>Own</b>: the layer alone, fed the float "
         "model's values rounded to its input's scale. <b class=sum>Accumulated</b>: with every "
         "layer before it. A bar leads to its row.</p>" +
         chart(errors, true, &error_text) +
         "<h2>Estimated time, in running order</h2><p><b class=npu>NPU</b>: from a model of one "
         "core at its top clock. <b class=cpu>CPU</b>: timed on one thread of the machine that "
         "wrote this "
         "page. Your board will differ.</p>" +
         chart(times, false, &time_text);
}

std::string harm_against_time(const Analysis& analysis) {
  if (analysis.choices.empty()) return "";
  constexpr double kHeight = 180, kMargin = 40;
  const auto [quickest, slowest] = std::ranges::minmax(analysis.choices, {}, &Choice::microseconds);
  const double top = std::max(analysis.choices[0].harm, 1.0);
  const auto y = [&](double harm) { return kHeight * (1 - harm / top); };
  std::string svg = fmt::format("<svg viewBox='0 -20 {} {}'>", kChartWidth, kHeight + 28), points,
              rows;
  for (const auto& [level, label] : {std::pair(0.0, "0"), {1.0, "the limit"}}) {
    svg += fmt::format(
        "<path class=grid d='M{0} {1:.1f}H{2}'/><text x='{3}' y='{1:.1f}' dy='4' "
        "text-anchor='end'>{4}</text>",
        kAxisWidth, y(level), kChartWidth, kAxisWidth - 6, label);
  }
  for (const Choice& choice : analysis.choices) {
    const double share = (choice.microseconds - quickest.microseconds) /
                         std::max(slowest.microseconds - quickest.microseconds, 1.0);
    const double x = kAxisWidth + kMargin + share * (kChartWidth - kAxisWidth - 2 * kMargin);
    svg += fmt::format(
        "<circle class=own cx='{0:.1f}' cy='{1:.1f}' r='4'/><text x='{0:.1f}' y='{1:.1f}' dy='-8' "
        "text-anchor='middle'>{2}</text>",
        x, y(choice.harm), time_text(choice.microseconds));
    points += fmt::format("{:.1f},{:.1f} ", x, y(choice.harm));
    rows += fmt::format(
        "\n<tr><td class=number>{}<td class=number>{}<td class=name "
        "width='80%'><details{}><summary>{}</summary><code>{}</code></details>",
        harm_text(choice.harm), time_text(choice.microseconds),
        &choice == analysis.advice() ? " open" : "",
        choice.widened == 0 ? "As it is"
                            : fmt::format("With {} more layer(s) widened", choice.widened),
        escaped(choice.command));
  }
  return "<h2>Harm against time</h2><p>Each point is a build that was tried. Harm is how far its "
         "outputs are from float, "
         "as a share of the limit for their kind. The time is the estimate for a frame.</p>" +
         svg + "<polyline points='" + points +
         "'/></svg>\n<table><tr><th class=number>Harm<th class=number>Frame<th>Command" + rows +
         "</table>\n";
}

std::string placement(const Analysis& analysis) {
  std::map<std::array<std::string, 3>, std::vector<const Layer*>> groups;
  for (const Layer& step : analysis.steps)
    groups[{step.device, step.precision, step.cpu_reason}].push_back(&step);
  std::string html =
      "<h2>Placement</h2><table><tr><th>Device<th>Type<th class=number>Estimated "
      "time<th>Reason<th>Steps";
  for (const auto& [key, steps] : groups) {
    const auto& [device, precision, reason] = key;
    double time = 0;
    std::string names;
    for (const Layer* step : steps) {
      time += step->estimated_us;
      names += fmt::format("<small>{} ({})</small>", escaped(step->name), step->operation);
    }
    const char* plain_reason =
        analysis.target == "cpu" ? "the target is cpu"
                                 : (device == "npu" ? "the NPU can run it" : "it has no NPU form");
    html += fmt::format(
        "\n<tr><td class={0}>{0}<td>{1}<td class=number>{2}<td>{3}<td class=name "
        "width='40%'><details><summary>{4}</summary>{5}</details>",
        device, precision, time_text(time), reason.empty() ? plain_reason : escaped(reason),
        steps.size(), names);
  }
  return html + "</table>\n";
}

std::string histogram(const quantize::LayerError& layer) {
  constexpr int kBins = 55, kBinWidth = 4, kWidth = kBins * kBinWidth, kHeight = 30;
  const std::vector<quantize::Histogram::Bin> bins = layer.values.bins();
  if (bins.empty()) return "";
  double low = bins.front().value, high = bins.back().value;
  if (layer.range) {
    low = std::min<double>(low, layer.range->low);
    high = std::max<double>(high, layer.range->high);
  }
  if (!std::isfinite(high - low)) return "";
  const auto x = [&](double value) {
    return high > low ? kWidth * (value - low) / (high - low) : 0;
  };
  std::array<double, kBins> counts{};
  for (const auto& bin : bins)
    counts[std::clamp(static_cast<int>(x(bin.value)) / kBinWidth, 0, kBins - 1)] += bin.count;
  const double tallest = std::log1p(std::ranges::max(counts));
  std::string svg =
      fmt::format("<svg width='{0}' height='{1}' viewBox='-1 0 {0} {1}'><path class=bins d='M0 {2}",
                  kWidth + 2, kHeight + 13, kHeight);
  for (const double count : counts)
    svg += fmt::format("V{:.0f}h{}", kHeight * (1 - std::log1p(count) / tallest), kBinWidth);
  svg += fmt::format("V{}z'/>", kHeight);
  if (layer.range) {
    svg += fmt::format(
        "<path class=band d='M{0:.1f} 0H{1:.1f}V{2}H{0:.1f}z'/><path class=edge d='M{0:.1f} "
        "0V{2}M{1:.1f} 0V{2}'/>",
        x(layer.range->low), x(layer.range->high), kHeight);
  }
  return svg + fmt::format(
                   "<text y='{0}'>{1:.3g}</text><text x='{2}' y='{0}' "
                   "text-anchor='end'>{3:.3g}</text></svg>",
                   kHeight + 11, low, kWidth, high);
}

std::string layer_rows(const Analysis& analysis) {
  std::string html =
      "<h2>Layers, worst first</h2><p>Histograms show the float values after equalisation, with "
      "counts on a log scale. The <b class=own>shaded part</b> is the chosen INT8 range. Add a "
      "layer's flag to the command to mend it.</p><table><tr><th>Layer<th class=number>Harm<th "
      "class=number>Own"
      "<th class=number>Accumulated<th>Runs as<th class=number>Est. time<th>Values<th "
      "class=number>Range";
  for (const auto& [error, position, step, harm, repaired, mend] : analysis.layers) {
    html += fmt::format(
        "\n<tr id=layer{}><td class=name><span title='{}'>{}</span><small>{}</small>"
        "<td class=number><b>{}</b><td class=number>{}<td class=number>{}<td>{}<small>{}, "
        "{}</small>",
        position, escaped(error.tensor), escaped(error.name),
        mend.empty() ? (repaired ? "Widened by the repair; the harm is what it did in INT8." : "")
                     : "<code>" + escaped(mend) + "</code>",
        harm_text(harm), error_text(error.own), error_text(error.accumulated), step.operation,
        step.precision,
        step.device.empty() ? "in place"
                            : fmt::format("<span class={0} title='{1}'>{0}</span>", step.device,
                                          escaped(step.cpu_reason)));
    html += fmt::format("<td class=number>{}<td>{}<td class=number>", time_text(step.estimated_us),
                        histogram(error));
    if (error.range) {
      html += fmt::format("{:.3g} to {:.3g}<small>{:.3f}% clipped</small>", error.range->low,
                          error.range->high, 100 * error.clipped);
    } else if (error.type.type == Type::I8) {
      html += "<small>by channel</small>";
    }
  }
  return html + "</table>\n";
}

}  // namespace

std::string analysis_page(const Analysis& analysis) {
  return kHead +
         fmt::format(
             "<title>{0}: Knapper analysis</title></head><body><h1>{0}</h1><p>Compiled for {1}. "
             "Errors are RMS, relative to the float model, on the worst of {2} sample(s).</p>\n",
             escaped(analysis.model), escaped(analysis.target), analysis.samples) +
         cards(analysis) + harm_against_time(analysis) + charts(analysis) + placement(analysis) +
         layer_rows(analysis) + "</body></html>\n";
}

}  // namespace knap::tools
