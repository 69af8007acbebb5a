// Where ranges files of version 1 differ. They are tied to the graph after the passes.
#pragma once

#include "quantize/scheme/weights_file.h"

namespace knap::quantize {

class Version1 {
 public:
  // For a graph that is not yet equalised. Refuses one that does not have the file's fingerprint.
  Version1(const ir::Graph& graph, const std::string& fingerprint);

  Labels labels(const std::vector<ir::ValueId>& tensors) const;
  // Into a scheme that has its gains.
  void read_weights(WeightsReader& file, Scheme& scheme) const;

 private:
  const ir::Graph& graph_;
};

}  // namespace knap::quantize
