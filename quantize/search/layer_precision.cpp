#include "quantize/search/layer_precision.h"

#include <cmath>

#include "compiler/passes/match.h"
#include "compiler/text.h"

namespace knap::quantize {
namespace {

// Half of FP16's largest number, as real data goes further than the samples.
constexpr float kSafeInFp16 = 32752;
constexpr float kLeastPeakInFp16 = 0x1p-10F;

void raise_peaks(std::vector<float>& peaks, const View& view) {
  for_surfaces(view, [&](const Surface& surface) {
    float* channels = peaks.data() + surface.first_channel;
    for (int64_t pixel = 0; pixel < surface.pixels; ++pixel) {
      for (int64_t lane = 0; lane < surface.lanes; ++lane) {
        const float size = std::abs(surface.data[pixel * surface.step + lane]);
        channels[lane] = std::max(channels[lane], std::isfinite(size) ? size : 0);
      }
    }
  });
}

void check_name(const ir::Graph& graph, const std::vector<std::string>& known,
                const std::string& name) {
  if (std::ranges::count(known, name) > 0) return;
  const bool exists = std::ranges::any_of(
      graph.order(), [&](ir::NodeId id) { return graph[id].origin.name == name; });
  fail(KNAP_ERROR_MODEL, "--layer-precision: ",
       exists ? join_text("'", name, "' is not a convolution, and takes its precision from them")
              : join_text("there is no layer '", name, "'"),
       "; name a convolution as `knapper inspect` shows it in the compiled model",
       did_you_mean(name, known));
}

}  // namespace

std::string precision_name(Precision precision) {
  return precision == Precision::kInt8 ? "int8" : (precision == Precision::kFp16 ? "fp16" : "fp32");
}

std::optional<Precision> precision_named(const std::string& name) {
  for (const Precision precision : {Precision::kInt8, Precision::kFp16, Precision::kFp32}) {
    if (precision_name(precision) == name) return precision;
  }
  return std::nullopt;
}

std::string did_you_mean(const std::string& name, const std::vector<std::string>& known) {
  const std::vector<std::string> similar = similar_names(name, known);
  return similar.empty() ? "" : ". Did you mean '" + joined(similar, "' or '") + "'?";
}

std::vector<std::string> layer_names(const ir::Graph& graph) {
  std::vector<std::string> names;
  LayerNames seen;
  for (const ir::NodeId id : graph.order()) {
    if (graph[id].as<fb::ConvT>() != nullptr && seen.insert(graph[id].origin.name).second)
      names.push_back(graph[id].origin.name);
  }
  return names;
}

LayerPrecisions choose_precisions(const ir::Graph& graph, const Target& target, Precision usual,
                                  const LayerPrecisions& asked) {
  const std::vector<std::string> names = layer_names(graph);
  LayerPrecisions layers;
  for (const std::string& name : names) layers[name] = usual;
  for (const auto& [name, precision] : asked) {
    check_name(graph, names, name);
    require(precision != Precision::kInt8 || usual == Precision::kInt8, "--layer-precision: '",
            name, "' cannot be int8 in an ", precision_name(usual),
            " build; use --precision int8 with --calibration, and name the float layers");
    // Without FP16, the nearest thing keeps one set of flags good for every target.
    layers[name] =
        precision == Precision::kFp16 && !target.traits().has_fp16 ? Precision::kFp32 : precision;
  }
  return layers;
}

LayerNames layers_in(const LayerPrecisions& layers, Precision precision) {
  LayerNames names;
  for (const auto& [name, its] : layers) {
    if (its == precision) names.insert(name);
  }
  return names;
}

std::set<ir::ValueId> float_layers_of(const ir::Graph& graph, const LayerPrecisions& layers) {
  std::set<ir::ValueId> outputs;
  for (const ir::NodeId id : graph.order()) {
    const ir::Node& node = graph[id];
    if (node.as<fb::ConvT>() == nullptr) continue;
    if (layers.at(node.origin.name) != Precision::kInt8 || passes::is_expectation(graph, node))
      outputs.insert(node.outputs[0]);
  }
  return outputs;
}

partition::MeasuredPeaks measure_peaks(ir::Graph graph, const Calibration& data, Log& log) {
  passes::unfuse_activations(graph, [](const ir::Node&) { return true; });
  partition::MeasuredPeaks measured;
  std::map<ir::ValueId, std::vector<std::vector<float>*>> lists;
  std::vector<ir::ValueId> watched;
  const auto watch = [&](ir::ValueId value, std::vector<float>& peaks) {
    peaks.resize(graph[value].shape[1]);
    if (!lists.contains(value)) watched.push_back(value);
    lists[value].push_back(&peaks);
  };
  for (const ir::NodeId id : graph.order()) {
    const ir::Node& node = graph[id];
    if (node.as<fb::ConvT>() == nullptr || graph[node.outputs[0]].type != Type::F32) continue;
    partition::LayerPeaks& layer = measured[partition::layer_key(graph, node)];
    watch(node.inputs[0], layer.input);
    watch(node.outputs[0], layer.sums);
  }
  observe(graph, watched, data, log, "checking FP16's range",
          [&](ir::ValueId value, const View& view, size_t) {
            for (std::vector<float>* peaks : lists[value]) raise_peaks(*peaks, view);
          });
  return measured;
}

LayerNames overflowing_layers(const ir::Graph& graph, const Calibration& data, Log& log) {
  const auto is_outside = [](const std::vector<float>& peaks) {
    const float peak = std::ranges::max(peaks);
    return peak > kSafeInFp16 || (peak > 0 && peak < kLeastPeakInFp16);
  };
  LayerNames overflowing;
  for (const auto& [key, layer] : measure_peaks(graph, data, log)) {
    if (is_outside(layer.input) || is_outside(layer.sums)) overflowing.insert(std::get<0>(key));
  }
  return overflowing;
}

LayerPrecisions wide_precisions(const ir::Graph& graph, const Target& target,
                                const Calibration& data, Log& log) {
  if (!target.traits().has_fp16) return choose_precisions(graph, target, Precision::kFp32, {});
  LayerPrecisions layers = choose_precisions(graph, target, Precision::kFp16, {});
  for (const std::string& name : overflowing_layers(graph, data, log))
    layers[name] = Precision::kFp32;
  return layers;
}

void note_overflow(const std::string& layer, Log& log) {
  log.note(join_text("layer '", layer, "' stays in FP32, as its values could leave FP16's range"));
}

void avoid_overflow(LayerPrecisions& layers, const LayerNames& overflowing, Log& log) {
  for (const std::string& name : overflowing) {
    if (layers.at(name) != Precision::kFp16) continue;
    layers[name] = Precision::kFp32;
    note_overflow(name, log);
  }
}

}  // namespace knap::quantize
