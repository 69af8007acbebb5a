// The file holds a checksum of the gains and the number of layers. Each layer then has its label,
// the shape and a checksum of its float form, and its tuned weights and biases. Numbers have 64
// bits, and a list has its length in front.
#include "quantize/scheme/weights_file.h"

#include <cmath>

#include "support/write_file.h"

namespace knap::quantize {
namespace {

uint64_t checksum_of_gains(const LabelledGains& gains) {
  Checksum sum;
  for (const auto& [label, factors] : gains) {
    sum.add_list(label);
    sum.add_list(factors);
  }
  return sum.number();
}

// With the gains that equalisation puts into the layer: its input's, through pools, and its own.
uint64_t checksum_of_layer(const ir::Graph& graph, const ir::Node& conv,
                           const LayerChecksums& layers, const Scheme& scheme) {
  Checksum sum = layers.at(conv.outputs[0]);
  ir::ValueId input = conv.inputs[0];
  while (graph.produced_by<fb::PoolT>(input) != nullptr) input = graph.producer(input)->inputs[0];
  for (const ir::ValueId value : {input, conv.outputs[0]})
    sum.add_list(scheme.gains.contains(value) ? scheme.gains.at(value) : std::vector<float>{});
  return sum.number();
}

std::string checksum_of(std::span<const std::byte> bytes) {
  Checksum sum;
  sum.add(bytes);
  return sum.text();
}

}  // namespace

std::vector<std::pair<std::string, const ir::Node*>> labelled_layers(const ir::Graph& graph) {
  std::vector<std::pair<std::string, const ir::Node*>> layers;
  std::vector<std::string> names;
  for (const ir::NodeId id : graph.order()) {
    if (graph[id].as<fb::ConvT>() == nullptr) continue;
    layers.emplace_back("", &graph[id]);
    names.push_back(graph[id].origin.name);
  }
  const Labels labels = labels_for(names);
  for (size_t i = 0; i < layers.size(); ++i) layers[i].first = labels[i];
  return layers;
}

LayerChecksums layer_checksums(const ir::Graph& graph) {
  LayerChecksums layers;
  for (const ir::NodeId id : graph.order()) {
    const ir::Node& node = graph[id];
    if (node.as<fb::ConvT>() == nullptr) continue;
    layers[node.outputs[0]].add_list(graph[node.inputs[1]].elements<float>());
    layers[node.outputs[0]].add_list(graph[node.inputs[2]].elements<float>());
  }
  return layers;
}

WeightsReader::WeightsReader(const std::string& path, const std::string& checksum)
    : file_(path), rest_(file_.bytes()) {
  require(checksum_of(rest_) == checksum, kDamaged);
}

std::vector<float> WeightsReader::take_floats(uint64_t count) {
  std::vector<float> numbers = take<float>(count);
  require(std::ranges::all_of(numbers, [](float x) { return std::isfinite(x); }), kDamaged);
  return numbers;
}

void WeightsReader::take_gains(uint64_t checksum) {
  require(take_number() == checksum,
          "they were tuned for other gains, and the gains have been edited");
}

std::string write_weights(const std::string& path, const ir::Graph& graph,
                          const LayerChecksums& layers, const LabelledGains& gains,
                          const Scheme& scheme) {
  std::vector<std::byte> file;
  const auto put = [&](std::span<const std::byte> bytes) {
    file.insert(file.end(), bytes.begin(), bytes.end());
  };
  const auto put_number = [&](uint64_t number) { put(std::as_bytes(std::span(&number, 1))); };
  const auto put_list = [&](const auto& list) {
    put_number(list.end() - list.begin());
    put(std::as_bytes(std::span(list.begin(), list.end())));
  };
  put_number(checksum_of_gains(gains));
  put_number(scheme.weights.size());
  for (const auto& [label, conv] : labelled_layers(graph)) {
    const auto tuned = scheme.weights.find(conv->outputs[0]);
    if (tuned == scheme.weights.end()) continue;
    put_list(label);
    put_list(graph[conv->inputs[1]].shape);
    put_number(checksum_of_layer(graph, *conv, layers, scheme));
    put_list(tuned->second.weights);
    put_list(tuned->second.bias);
  }
  io::write_file(path, {file});
  return checksum_of(file);
}

void read_weights(WeightsReader& file, const ir::Graph& graph, const LayerChecksums& layers,
                  const LabelledGains& gains, Scheme& scheme) {
  const auto in_order = labelled_layers(graph);
  const std::map by_label(in_order.begin(), in_order.end());
  file.take_gains(checksum_of_gains(gains));
  for (uint64_t left = file.take_number(); left > 0; --left) {
    const std::vector<char> label = file.take<char>(file.take_number());
    const std::vector<int64_t> shape = file.take<int64_t>(file.take_number());
    const uint64_t checksum = file.take_number();
    TunedWeights tuned{file.take_floats(file.take_number()), file.take_floats(file.take_number())};
    const auto layer = by_label.find({label.begin(), label.end()});
    if (layer == by_label.end()) continue;
    const ir::Node& conv = *layer->second;
    if (std::ranges::equal(shape, graph[conv.inputs[1]].shape) &&
        checksum == checksum_of_layer(graph, conv, layers, scheme))
      scheme.weights[conv.outputs[0]] = std::move(tuned);
  }
  file.finish();
}

}  // namespace knap::quantize
