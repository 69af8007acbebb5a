// Random operators. Their noise has ONNX's distributions, but not ONNX Runtime's numbers.
#include "compiler/import/element_type.h"
#include "compiler/ops/term.h"

namespace knap::ops {
namespace {

Term noise(const SourceNode& node, const Shape& shape, bool normal = false) {
  const fb::RandomT op{.shape = shape.vector(), .normal = normal};
  return {node.graph, node.graph.add(op, {ir::constant(node.graph, node.next_noise_key())})};
}

Type asked_type(const SourceNode& node, Type fallback) {
  const Type type = node.has("dtype") ? import::element_type(node.integer("dtype")) : fallback;
  return is_float(type) ? Type::F32 : type;
}

template <bool Like>
Shape noise_shape(const SourceNode& node) {
  require(asked_type(node, Like ? node.type(0) : Type::F32) == Type::F32,
          "its result is not of a floating-point type; export it with a float dtype");
  require(Like || node.has("shape"), "its attribute 'shape' is missing; export the model again");
  return Like ? node.shape(0) : Shape(node.integers("shape"));
}

template <bool Like>
Values random_normal(const SourceNode& node) {
  return {noise(node, noise_shape<Like>(node), true) * node.real("scale", 1) +
          node.real("mean", 0)};
}

template <bool Like>
Values random_uniform(const SourceNode& node) {
  const float low = node.real("low", 0);
  return {noise(node, noise_shape<Like>(node)) * (node.real("high", 1) - low) + low};
}

Values bernoulli(const SourceNode& node) {
  const Term chances(node, 0);
  return {less(noise(node, chances.shape()), chances).cast(asked_type(node, Type::F32))};
}

// The largest of the logits plus Gumbel noise falls on each class with its probability.
Values multinomial(const SourceNode& node) {
  const Term logits = input_of_rank(node, 0, 2, 2);
  const int64_t batch = logits.shape()[0];
  const int64_t classes = logits.shape()[1];
  const int64_t samples = node.integer("sample_size", 1);
  require(samples > 0 && classes > 0, "it draws ", samples, " sample(s) from ", classes,
          " class(es); export it with at least one of each");
  const Term waits = noise(node, {batch, samples, classes}).apply(fb::UnaryKind::Log) * -1;
  const Term scores = logits.reshape({batch, 1, classes}) - waits.apply(fb::UnaryKind::Log);
  const Term best(node.graph,
                  node.graph.add(fb::ReduceT{.kind = fb::ReduceKind::ArgMax, .axis = 2}, {scores}));
  return {best.reshape({batch, samples}).cast(asked_type(node, Type::I32))};
}

}  // namespace

Operators random_operators() {
  return {
      {"Bernoulli", bernoulli,
       "the input is the chance of 1; ONNX Runtime 1.26 takes it for that of 0"},
      {"Multinomial", multinomial},
      {"RandomNormal", random_normal<false>},
      {"RandomNormalLike", random_normal<true>},
      {"RandomUniform", random_uniform<false>},
      {"RandomUniformLike", random_uniform<true>},
  };
}

}  // namespace knap::ops
