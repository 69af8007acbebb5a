// The sections of a ranges file that choose precisions as the vendor's hybrid quantisation does: by
// tensor.
#pragma once

#include "compiler/import/identity.h"
#include "quantize/scheme/yaml_text.h"
#include "quantize/search/layer_precision.h"

namespace knap::quantize {

inline constexpr const char* kTensorsSection = "custom_quantize_layers";
inline constexpr const char* kStretchesSection = "custom_hybrid";

LayerPrecisions read_hybrid_sections(const YAML::Node& root, const import::Identity& source,
                                     const ir::Graph& graph);

}  // namespace knap::quantize
