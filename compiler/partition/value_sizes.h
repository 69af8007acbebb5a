// How large a graph's floats are likely to be, to within a few powers of two.
#pragma once

#include <map>
#include <tuple>

#include "compiler/ir/graph.h"

namespace knap::partition {

// The finite peaks of each channel on sample inputs. The sums come before the activation.
struct LayerPeaks {
  std::vector<float> input, sums;
};

// By name, input channels and output channels. Convolutions that agree in those share an entry.
using LayerKey = std::tuple<std::string, int64_t, int64_t>;
using MeasuredPeaks = std::map<LayerKey, LayerPeaks>;
LayerKey layer_key(const ir::Graph& graph, const ir::Node& conv);

// All lists go by channel.
struct LayerSizes {
  enum class Evidence {
    kSamples,
    kWeights,  // the layers before it tell how its input channels compare
    kNone,
    // Only some channels have huge weights, here or further on, and nothing tells whether their
    // inputs are tiny.
    kAmbiguous
  };

  Evidence evidence;
  std::vector<double> input;
  std::vector<double> products;  // the sums without the bias
  std::vector<double> sums;
  // The size at which a channel would start to count in what reads it, as one that has decayed to
  // nothing does not. Zero where any size counts.
  std::vector<double> input_counts_from, sums_count_from;
};

// For each FP32 convolution, by its output. Without peaks, the model's inputs count as near 1.
std::map<ir::ValueId, LayerSizes> estimate_sizes(const ir::Graph& graph,
                                                 const MeasuredPeaks& measured);

// The largest magnitude among each filter's weights for one input channel.
void for_filter_slices(const ir::Graph& graph, const ir::Node& conv,
                       FunctionRef<void(int64_t out, int64_t in, double largest)> visit);

}  // namespace knap::partition
