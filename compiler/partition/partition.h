// Decides where and how each node runs, before any is lowered.
#pragma once

#include "compiler/partition/precisions.h"

namespace knap::partition {

// Gives each node its Assignment. The scalings are for insert_conversions().
HalfScalings partition(ir::Graph& graph, const Target& target, const Fp16Wishes& wishes = {});

// The microseconds that a convolution of a float graph would take in this precision beyond its
// time in INT8, without the conversions around it.
double extra_time(const ir::Graph& graph, const ir::Node& conv, Precision precision,
                  const Target& target);

}  // namespace knap::partition
