// Which precision each convolution has. Layers go by the source model's names.
#pragma once

#include <map>

#include "compiler/partition/value_sizes.h"
#include "compiler/target.h"
#include "quantize/statistics/observe.h"

namespace knap::quantize {

using LayerPrecisions = std::map<std::string, Precision>;

std::string precision_name(Precision precision);
std::optional<Precision> precision_named(const std::string& name);

// In running order, each once: the convolutions that one source node became share a name.
std::vector<std::string> layer_names(const ir::Graph& graph);

// An entry for every layer. Refuses what `asked` cannot have.
LayerPrecisions choose_precisions(const ir::Graph& graph, const Target& target, Precision usual,
                                  const LayerPrecisions& asked);

LayerNames layers_in(const LayerPrecisions& layers, Precision precision);
std::set<ir::ValueId> float_layers_of(const ir::Graph& graph, const LayerPrecisions& layers);

partition::MeasuredPeaks measure_peaks(ir::Graph graph, const Calibration& data, Log& log);
// The layers whose input or sums come near either end of FP16's range on the data. Among INT8
// layers they stay FP32, which a ranges file can record.
LayerNames overflowing_layers(const ir::Graph& graph, const Calibration& data, Log& log);
// What each layer would be outside INT8: FP16 where the target has it and it is safe.
LayerPrecisions wide_precisions(const ir::Graph& graph, const Target& target,
                                const Calibration& data, Log& log);
void note_overflow(const std::string& layer, Log& log);
// Moves those of them that are FP16 to FP32, with a note.
void avoid_overflow(LayerPrecisions& layers, const LayerNames& overflowing, Log& log);

// The end of a message about an unknown name; empty if none is similar.
std::string did_you_mean(const std::string& name, const std::vector<std::string>& known);

}  // namespace knap::quantize
