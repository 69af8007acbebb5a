// BERT's first layer, as ONNX Runtime's transformer optimiser fuses it.
#include "compiler/ops/quantization.h"

namespace knap::ops {
namespace {

Values embed_and_normalize(const SourceNode& node, bool has_places) {
  enum Input : size_t {
    kWords,
    kSegments,
    kWordTable,
    kPlaceTable,
    kSegmentTable,
    kGain,
    kOffset,
    kMask,
    kPlaces
  };
  const Term words = input_of_rank(node, kWords, 2, 2);
  const Shape& shape = words.shape();
  const Term place_table = input_of_rank(node, kPlaceTable, 2, 2);
  require(has_places || shape[1] <= place_table.shape()[0], "it has ", shape[1],
          " tokens, but embeddings for ", place_table.shape()[0],
          " positions; choose a shorter length with --input-shape");
  Term sum = input_of_rank(node, kWordTable, 2, 2).gather(words);
  sum = sum + (has_places ? place_table.gather(input_stretching_to(node, kPlaces, shape))
                          : place_table.slice(0, 0, shape[1]));
  if (node.has_input(kSegments))
    sum = sum +
          input_of_rank(node, kSegmentTable, 2, 2).gather(input_of_shape(node, kSegments, shape));
  const Shape line{sum.shape().back()};
  const ValueId result =
      node.graph.add(fb::NormalizeT{.epsilon = node.real("epsilon", 1e-12F), .center = true},
                     {sum, input_of_shape(node, kGain, line), input_of_shape(node, kOffset, line)});
  if (!node.has_input(kMask))
    return {result, ir::filled(node.graph, {shape[0]}, 0, Type::I32), sum};
  const Term mask = input_of_shape(node, kMask, shape);
  return {result, equal(mask, mask.number(1)).cast(Type::I32).sum({1}).reshape({shape[0]}), sum};
}

Values embed_layer_normalization(const SourceNode& node) {
  return embed_and_normalize(node, node.has_input(8));
}

// Inputs 2 to 6 are bytes, with their scales from input 8 on and their zero points from 13 on.
Values quantized_embed_layer_normalization(const SourceNode& node) {
  SourceNode real = node;
  for (size_t index = 2; index <= 6; ++index) {
    if (node.has_input(index))
      real.replace_input(index, real_values(node, node.input(index), index + 6, index + 11, 0));
  }
  return embed_and_normalize(real, false);
}

}  // namespace

Operators embedding_operators() {
  return {
      {"com.microsoft.EmbedLayerNormalization", embed_layer_normalization},
      {"com.microsoft.QEmbedLayerNormalization", quantized_embed_layer_normalization},
  };
}

}  // namespace knap::ops
