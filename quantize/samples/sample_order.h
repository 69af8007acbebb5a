#pragma once

#include "compiler/ir/graph.h"
#include "compiler/log.h"
#include "quantize/samples/sample_list.h"
#include "quantize/samples/samples.h"

namespace knap::quantize {

// Of the finite values that one file gives to one input. All zero for an input that holds neither
// real numbers nor bytes.
struct Extent {
  double peak = 0;    // the largest magnitude
  double spread = 0;  // from the lowest to the highest
  bool whole = true;  // no value has a fraction
  bool has_nan = false;
};

struct Sample {
  std::vector<std::string> files;
  std::vector<Extent> extents;
};

// How large a sample is over all its inputs, in quarters of an octave.
int size_of(std::span<const Extent> extents);
int size_of(std::span<const io::Array> inputs);

// The samples of a folder or list, ordered by what the model gets from them. Files' names and
// formats then change nothing in the blob, and an unreadable file is found at once.
std::vector<Sample> survey_samples(const std::string& path, const ir::Graph& graph,
                                   const Calibration& data, Log& log);

// Puts different pictures into each batch, where the inputs take several.
void fill_batches(Calibration& data, const ir::Graph& graph);

// All of them, unscreened.
Calibration ordered_samples(const std::string& path, const ir::Graph& graph,
                            const import::ImageOptions& options, Log& log);

}  // namespace knap::quantize
