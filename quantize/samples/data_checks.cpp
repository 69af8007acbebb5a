#include "quantize/samples/data_checks.h"

namespace knap::quantize {
namespace {

constexpr size_t kFewSamples = 10;

// Nothing for an input that is neither pixels nor FP32.
std::optional<Histogram> histogram_of(const Trial& trial, size_t input) {
  Histogram seen;
  for (const std::vector<io::Array>& sample : trial.inputs()) {
    const View view = sample[input].view();
    const auto count = static_cast<size_t>(view.shape.count());
    if (count < 2 || (view.type != Type::F32 && view.type != Type::U8)) return std::nullopt;
    view.type == Type::F32
        ? seen.add({view.as<float>(), count})
        : seen.add(std::vector<float>(view.as<uint8_t>(), view.as<uint8_t>() + count));
  }
  return seen;
}

// Trained squeeze-and-excite layers are often dead, and their gates then constant.
bool is_side_branch(const ir::Graph& graph, const ir::Node& layer) {
  const ir::Node* source = graph.producer(layer.inputs[0]);
  if (source != nullptr && source->as<fb::ConvT>() != nullptr)
    source = graph.producer(source->inputs[0]);
  return source != nullptr && source->as<fb::PoolT>() != nullptr &&
         graph[source->inputs[0]].readers.size() > 1 &&
         graph[source->outputs[0]].shape.count(2, 4) == 1;
}

}  // namespace

void check_samples(const ir::Graph& graph, const Calibration& data, const Trial& trial, Log& log) {
  size_t count = 0;
  for (const auto& files : data.samples)
    count += files.size() / std::max<size_t>(graph.inputs().size(), 1);
  if (count < kFewSamples) {
    log.warn(join_text("only ", count,
                       " calibration sample(s): real inputs may go past the ranges that they give; "
                       "use 20 or more"));
  }
  if (!data.image.mean.empty() && data.image.deviation.empty()) {
    log.warn(
        "--mean is given without --std, so the pixels are not scaled; add the model's --std, or "
        "--std 1 if that is meant");
  }
  if (!data.image.deviation.empty() && std::ranges::max(data.image.deviation) < 1) {
    log.warn(
        "--std is below 1, but it applies to pixels of 0..255; if --mean and --std are meant for "
        "0..1, multiply both by 255");
  }
  for (size_t i = 0; i < graph.inputs().size(); ++i) {
    const ir::Port& port = graph.inputs()[i];
    const std::optional<Histogram> seen = histogram_of(trial, i);
    if (!seen) continue;
    if (seen->lowest() == seen->highest()) {
      log.warn(join_text("input '", port.name, "' is constant (", rounded_text(seen->lowest()),
                         ") in the samples checked; calibrate with data like the real input"));
    }
    const bool like_pixels = seen->lowest() >= 0 && seen->highest() > 100 && seen->highest() <= 255;
    if (import::picture_channel_axis(graph[port.value]) &&
        (like_pixels || !is_npy(data.samples[0][i]))) {
      log.warn(join_text("without --mean and --std, input '", port.name,
                         "' is fed pixels of 0..255; most models need --std 255 or their own "
                         "normalisation, and --std 1 says that this one does not"));
    }
  }
}

void check_statistics(const ir::Graph& graph, const Statistics& statistics, Log& log) {
  std::vector<std::string> constant;
  for (const ir::NodeId id : graph.order()) {
    const ir::Node& node = graph[id];
    const auto seen = statistics.find(node.outputs[0]);
    if (node.as<fb::ConvT>() != nullptr && seen != statistics.end() &&
        seen->second.lowest() == seen->second.highest() && graph[seen->first].shape.count() > 1 &&
        !is_side_branch(graph, node))
      constant.push_back(node.origin.name);
  }
  if (constant.empty()) return;
  log.warn(join_text(constant.size(), " layer(s) gave a constant on every sample, first '",
                     constant[0],
                     "', so their ranges say nothing; check the samples, --mean and --std"));
}

}  // namespace knap::quantize
