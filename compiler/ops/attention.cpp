// Attention, and the operators that surround it in language models.
#include "compiler/ops/attention.h"

#include <cmath>

namespace knap::ops {
namespace {

using fb::UnaryKind;

Term heads_input(const SourceNode& node, size_t index, const char* count) {
  const Term x = input_of_rank(node, index, 3, 4);
  return x.rank() == 4 ? x : split_heads(x, node.integer(count));
}

Term masked(const SourceNode& node, Term scores, int64_t past) {
  const Shape shape = scores.shape();
  const Term never = scores.number(-ir::kInfinity);
  const auto bias = [&](Term allowed) { return choose(allowed, never.number(0), never); };
  if (node.has_input(3)) {
    Term mask = input_of_rank(node, 3, 1, 4);
    mask = mask.type() == Type::Bool ? bias(mask) : mask.cast(Type::F32);
    // A short mask hides the keys past its end.
    Shape missing = mask.shape();
    missing[mask.rank() - 1] = shape[3] - missing.back();
    if (missing.back() > 0) mask = join(node.graph, {mask, never.expand(missing)}, mask.rank() - 1);
    scores = scores + mask;
    require(scores.shape() == shape, "its mask ", node.shape(3), " does not fit ", shape);
  }
  const Term keys = positions(node.graph, shape[3]);
  if (node.integer("is_causal", 0) != 0) {
    const Term ends = positions(node.graph, shape[2], 0, 2) + static_cast<double>(past + 1);
    scores = scores + bias(less(keys, ends));
  }
  if (node.has_input(6))
    scores = scores + bias(less(keys, input_of_shape(node, 6, {shape[0]}).along(0, 4)));
  return scores;
}

Values attention(const SourceNode& node) {
  const Term query = heads_input(node, 0, "q_num_heads");
  Term key = heads_input(node, 1, "kv_num_heads");
  Term value = heads_input(node, 2, "kv_num_heads");
  const int64_t fresh = key.shape()[2];
  if (node.has_input(4)) key = join(node.graph, {node.input(4), key}, 2);
  if (node.has_input(5)) value = join(node.graph, {node.input(5), value}, 2);
  require_matching_heads(query.shape(), key.shape(), value.shape());
  const Term scores =
      grouped_product(query * node.real("scale", usual_scale(query)), key.transpose({0, 1, 3, 2}));
  const float cap = node.real("softcap", 0);
  const Term capped = cap > 0 ? (scores / cap).apply(UnaryKind::Tanh) * cap : scores;
  const Term biased = masked(node, capped, key.shape()[2] - fresh);
  const Term weights = biased.softmax(3);
  const Term result = grouped_product(weights, value);
  const std::array stages = {scores, capped, biased, weights};
  const int64_t stage = node.integer("qk_matmul_output_mode", 0);
  require(stage >= 0 && stage < std::ssize(stages), "its qk_matmul_output_mode is unknown");
  return {node.shape(0).rank() == 3 ? merge_heads(result) : result, key, value, stages[stage]};
}

Values linear_attention(const SourceNode& node) {
  const std::string rule = node.text("update_rule", "gated_delta");
  const bool gated = rule == "gated" || rule == "gated_delta";
  const bool delta = rule == "delta" || rule == "gated_delta";
  require(gated || delta || rule == "linear", "its update rule '", rule, "' is unknown");
  const int64_t heads = node.integer("kv_num_heads");
  const Term query = split_heads({node, 0}, node.integer("q_num_heads"));
  const Term key = split_heads({node, 1}, heads);
  const Term value = split_heads({node, 2}, heads);
  require_matching_heads(query.shape(), key.shape(), value.shape());
  const int64_t steps = query.shape()[2];
  require(key.shape()[2] == steps, "its queries and keys differ in length");
  require_unrollable(steps);
  const Shape shape{key.shape()[0], heads, key.shape()[3], value.shape()[3]};
  Term state = node.has_input(3) ? input_of_shape(node, 3, shape) : key.number(0).expand(shape);
  // Without their rules these two are never read.
  const Term decay = gated ? split_heads({node, 4}, heads).apply(UnaryKind::Exp) : key;
  const Term rate = delta ? split_heads({node, 5}, input_of_rank(node, 5, 3).shape()[2]) : key;
  Values results;
  for (int64_t step = 0; step < steps; ++step) {
    const Term address = key.slice(2, step, 1);
    Term written = value.slice(2, step, 1);
    if (gated) state = state * decay.slice(2, step, 1).transpose({0, 1, 3, 2});
    if (delta) written = (written - mat_mul(address, state)) * rate.slice(2, step, 1);
    state = state + address.transpose({0, 1, 3, 2}) * written;
    require(state.shape() == shape, "its decay or beta does not fit its state ", shape);
    results.push_back(grouped_product(query.slice(2, step, 1), state));
  }
  const float scale = node.real("scale", 0);
  return {merge_heads(join(node.graph, results, 2)) * (scale == 0 ? usual_scale(query) : scale),
          state};
}

Values rotary_embedding(const SourceNode& node) {
  const Term x = heads_input(node, 0, "num_heads");
  const auto angles = [&](size_t index) {
    return node.has_input(3) ? Term(node, index).gather({node, 3}) : Term(node, index);
  };
  const int64_t turned = node.integer("rotary_embedding_dim", 0);
  const Term cosine = angles(1);
  const Term result = rotated(x, cosine, angles(2), turned == 0 ? x.shape()[3] : turned,
                              node.integer("interleaved", 0) != 0);
  return {node.shape(0).rank() == 3 ? merge_heads(result) : result};
}

// Its kernels have a few taps, so shifted products are cheaper than a change of layout.
Values causal_conv(const SourceNode& node) {
  const Term x = input_of_rank(node, 0, 3, 3);
  const Shape& shape = x.shape();
  const int64_t taps = input_of_rank(node, 1, 3).shape()[2];
  require_unrollable(taps);
  const Term weights = input_of_shape(node, 1, {shape[1], 1, taps}).reshape({shape[1], taps});
  const Shape kept{shape[0], shape[1], taps - 1};
  const Term past = node.has_input(3) ? input_of_shape(node, 3, kept) : x.number(0).expand(kept);
  const Term all = join(node.graph, {past, x}, 2);
  Term result = all.slice(2, 0, shape[2]) * weights.slice(1, 0, 1);
  for (int64_t tap = 1; tap < taps; ++tap)
    result = result + all.slice(2, tap, shape[2]) * weights.slice(1, tap, 1);
  if (node.has_input(2)) result = result + input_of_shape(node, 2, {shape[1]}).along(0, 2);
  const std::string activation = node.text("activation", "none");
  require(activation == "none" || activation == "silu" || activation == "swish", "its activation '",
          activation, "' is unknown");
  return {activation == "none" ? result : result.apply(UnaryKind::Silu),
          all.slice(2, shape[2], taps - 1)};
}

}  // namespace

Term split_heads(Term x, int64_t heads) {
  const Shape& shape = x.shape();
  require(x.rank() == 3 && heads > 0 && shape[2] % heads == 0, "shape ", shape,
          " does not split into ", heads,
          " heads; check its number of heads, and the shapes given with --input-shape");
  return x.reshape({shape[0], shape[1], heads, shape[2] / heads}).transpose({0, 2, 1, 3});
}

Term merge_heads(Term x) {
  const Shape& shape = x.shape();
  return x.transpose({0, 2, 1, 3}).reshape({shape[0], shape[2], shape[1] * shape[3]});
}

void require_matching_heads(const Shape& query, const Shape& key, const Shape& value) {
  require(query[0] == key[0] && key[1] > 0 && query[1] % key[1] == 0 && query[3] == key[3] &&
              key.part(0, 3) == value.part(0, 3),
          "its queries ", query, ", keys ", key, " and values ", value, " do not fit each other");
}

// Heads of `x` that share a head of `shared` are stacked as rows, so that nothing is repeated.
Term grouped_product(Term x, Term shared) {
  const Shape& shape = x.shape();
  const int64_t groups = shared.shape()[1];
  return mat_mul(x.reshape({shape[0], groups, shape[1] / groups * shape[2], shape[3]}), shared)
      .reshape({shape[0], shape[1], shape[2], shared.shape()[3]});
}

float usual_scale(Term query) { return 1 / std::sqrt(static_cast<float>(query.shape()[3])); }

Term rotated(Term heads, Term cosine, Term sine, int64_t turned, bool interleaved) {
  ir::Graph& graph = heads.graph();
  const Shape& shape = heads.shape();
  require(turned > 0 && turned <= shape[3] && turned % 2 == 0, "it cannot rotate ", turned, " of ",
          shape[3], " values in pairs");
  // The two values of a pair are neighbours, or half the rotated length apart.
  const int pair_axis = interleaved ? 4 : 3;
  Shape pairs{shape[0], shape[1], shape[2], turned / 2, turned / 2};
  pairs[pair_axis] = 2;
  Shape spread = pairs;
  spread[1] = spread[pair_axis] = 1;
  for (Term* angles : {&cosine, &sine})
    *angles = angles->expand({shape[0], shape[2], turned / 2}).reshape(spread);
  const Term both = heads.slice(3, 0, turned).reshape(pairs);
  const Term real = both.slice(pair_axis, 0, 1);
  const Term imaginary = both.slice(pair_axis, 1, 1);
  const Term result =
      join(graph, {real * cosine - imaginary * sine, real * sine + imaginary * cosine}, pair_axis)
          .reshape({shape[0], shape[1], shape[2], turned});
  if (turned == shape[3]) return result;
  return join(graph, {result, heads.slice(3, turned, shape[3] - turned)}, 3);
}

Operators attention_operators() {
  return {
      {"Attention", attention},
      {"CausalConvWithState", causal_conv},
      {"LinearAttention", linear_attention, "unrolled; at most 16,384 steps"},
      {"RotaryEmbedding", rotary_embedding},
  };
}

}  // namespace knap::ops
