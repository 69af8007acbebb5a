// A scheme as a YAML file that people edit. docs/quantization.md has the format.
#pragma once

#include "compiler/import/identity.h"
#include "quantize/bands/bands.h"
#include "quantize/scheme/weights_file.h"
#include "quantize/search/layer_precision.h"

namespace knap::quantize {

class RangesFile {
 public:
  // For a graph that is prepared, and not yet split or equalised.
  RangesFile(const import::Identity& source, const ir::Graph& graph, bool in_npu_form);

  // The graph has been split so, and is not yet equalised.
  void note_bands(const ir::Graph& graph, const Bands& bands);
  void write(const std::string& path, const ir::Graph& graph, const Scheme& scheme,
             const LayerPrecisions& layers, Sizes sizes = Sizes::kThese) const;
  // In place of make_scheme(): splits and equalises the graph, and gives its scheme. Adds the
  // file's precisions to `layers`, whose own entries win. Ranges that the file lacks are measured
  // on `data`, if any.
  Scheme read(const std::string& path, ir::Graph& graph, LayerPrecisions& layers,
              const Calibration& data, Log& log, Sizes sizes = Sizes::kThese);

 private:
  void read_bands(const std::string& path, ir::Graph& graph, Sizes sizes, Log& log);

  const import::Identity& source_;
  std::map<std::string, ir::ValueId> whole_layers_;  // by label
  std::string band_lines_;
  LayerChecksums checksums_;
  bool in_npu_form_;
};

// Whether the file is for a graph that was reshaped for an NPU before calibration.
bool is_for_npu_form(const std::string& ranges_path);

std::string weights_path_for(const std::string& ranges_path);
// The tuned weights that reading this file would read too. A renamed copy keeps the old name.
std::optional<std::string> weights_named_by(const std::string& ranges_path);

}  // namespace knap::quantize
