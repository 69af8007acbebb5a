// A plan as a YAML file that people edit. docs/quantization.md has the format.
#pragma once

#include "quantize/plan/weights_file.h"
#include "quantize/search/layer_precision.h"

namespace knap::quantize {

class RangesFile {
 public:
  // For a graph that is prepared, and not yet equalised.
  explicit RangesFile(const ir::Graph& graph);

  void write(const std::string& path, const Plan& plan, const LayerPrecisions& layers) const;
  LayerPrecisions read(const std::string& path, Plan& plan) const;

 private:
  std::string fingerprint_;
  // In running order. The labels are the names as the file has them: unique, and valid text.
  std::vector<ir::ValueId> tensors_;
  std::vector<ir::ValueId> parts_;  // those of the tensors whose range may be left out
  std::vector<std::string> tensor_labels_, layers_, layer_labels_;
  std::vector<WeightSlot> slots_;
};

std::string weights_path_for(const std::string& ranges_path);
// The tuned weights that reading this file would read too. A renamed copy keeps the old name.
std::optional<std::string> weights_named_by(const std::string& ranges_path);

}  // namespace knap::quantize
