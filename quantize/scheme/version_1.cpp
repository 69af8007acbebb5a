#include "quantize/scheme/version_1.h"

#include "compiler/checksum.h"

namespace knap::quantize {

Version1::Version1(const ir::Graph& graph, const std::string& fingerprint) : graph_(graph) {
  Checksum sum;
  for (const ir::NodeId id : graph.order()) {
    const ir::Node& node = graph[id];
    if (const auto* image = node.as<fb::ImageT>()) {
      sum.add(std::as_bytes(std::span(image->mean)));
      sum.add(std::as_bytes(std::span(image->deviation)));
    }
    if (node.as<fb::ConvT>() == nullptr) continue;
    sum.add(std::as_bytes(graph[node.inputs[1]].elements<float>()));
    const Shape& shape = graph[node.outputs[0]].shape;
    sum.add(std::as_bytes(std::span(shape.begin(), shape.end())));
  }
  require(sum.text() == fingerprint,
          "it was saved for another model, or with another --target, --input-shape, --output, "
          "--mean or --std; use the same ones, or calibrate again with --save-ranges");
}

// A value without a name goes by its node's.
Labels Version1::labels(const std::vector<ir::ValueId>& tensors) const {
  std::vector<std::string> names;
  for (const ir::ValueId value : tensors) {
    const ir::Node* producer = graph_.producer(value);
    names.push_back(graph_[value].name.empty() && producer != nullptr ? producer->origin.name
                                                                      : graph_[value].name);
  }
  return labels_for(names);
}

// After the gains' checksum, each convolution in running order has a flag, and if that is set, its
// weights and biases.
void Version1::read_weights(WeightsReader& file, Scheme& scheme) const {
  Checksum gains;
  for (const auto& entry : scheme.gains) gains.add(std::as_bytes(std::span(entry.second)));
  file.take_gains(gains.number());
  for (const ir::NodeId id : graph_.order()) {
    const ir::Node& node = graph_[id];
    if (node.as<fb::ConvT>() == nullptr || file.take<uint32_t>(1)[0] == 0) continue;
    scheme.weights[node.outputs[0]] = {file.take_floats(graph_[node.inputs[1]].shape.count()),
                                       file.take_floats(graph_[node.inputs[2]].shape.count())};
  }
  file.finish();
}

}  // namespace knap::quantize
