// The binary file of tuned weights that lies beside a ranges file.
#pragma once

#include "compiler/checksum.h"
#include "quantize/scheme/labels.h"
#include "quantize/scheme/scheme.h"
#include "runtime/core/mapped_file.h"

namespace knap::quantize {

using LabelledGains = std::map<std::string, std::vector<float>>;

// Each convolution under a label of its own, in running order.
std::vector<std::pair<std::string, const ir::Node*>> labelled_layers(const ir::Graph& graph);

// Of each convolution's weights and biases, by its output. Taken before equalisation, whose last
// bits depend on the order of the layers.
using LayerChecksums = std::map<ir::ValueId, Checksum>;
LayerChecksums layer_checksums(const ir::Graph& graph);

// Takes a file of any version from front to back. Errors give the cause; the caller names the file.
class WeightsReader {
 public:
  WeightsReader(const std::string& path, const std::string& checksum);

  template <class T>
  std::vector<T> take(uint64_t count) {
    require(count <= rest_.size() / sizeof(T), kDamaged);
    std::vector<T> items(count);
    const auto bytes = std::as_writable_bytes(std::span(items));
    std::ranges::copy(rest_.first(bytes.size()), bytes.begin());
    rest_ = rest_.subspan(bytes.size());
    return items;
  }
  uint64_t take_number() { return take<uint64_t>(1)[0]; }
  std::vector<float> take_floats(uint64_t count);
  // Refuses gains other than those that the weights were tuned for.
  void take_gains(uint64_t checksum);
  void finish() const { require(rest_.empty(), kDamaged); }

 private:
  static constexpr const char* kDamaged = "it is damaged, or was saved with other ranges";

  MappedFile file_;
  std::span<const std::byte> rest_;
};

// Gives the file's checksum.
std::string write_weights(const std::string& path, const ir::Graph& graph,
                          const LayerChecksums& layers, const LabelledGains& gains,
                          const Scheme& scheme);

// Only for the layers whose float weights, biases and gains are those that they were tuned for.
void read_weights(WeightsReader& file, const ir::Graph& graph, const LayerChecksums& layers,
                  const LabelledGains& gains, Scheme& scheme);

}  // namespace knap::quantize
