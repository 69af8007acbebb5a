// The attention that ONNX Runtime's transformer optimiser and its quantiser write.
#include "compiler/ops/attention.h"
#include "compiler/ops/matmul.h"
#include "compiler/ops/quantization.h"

namespace knap::ops {
namespace {

constexpr const char* kExportPlain = "; compile the model from before its attention was fused";

struct Heads {
  Term query, key, value;
};

// Where each operator has its optional inputs.
struct ExtraInputs {
  size_t mask;
  std::optional<size_t> score_bias;
};

Term hidden_unless(Term allowed, float penalty) {
  ir::Graph& graph = allowed.graph();
  return choose(allowed, {graph, ir::scalar(graph, 0)}, {graph, ir::scalar(graph, penalty)});
}

// Which keys each query may see. The mask holds flags, or each sequence's end and perhaps its
// start.
Term visible_keys(Term mask, const Shape& scores) {
  const int64_t batch = scores[0];
  const Shape& shape = mask.shape();
  if (shape == Shape{batch} || shape == Shape{2 * batch}) {
    const Term keys = positions(mask.graph(), scores[3]);
    const auto before = [&](int64_t first) {
      return less(keys, mask.slice(0, first, batch).cast(Type::I64).along(0, 4));
    };
    const Term before_end = before(0);
    return shape[0] == batch ? before_end : choose(before(batch), before_end.number(0), before_end);
  }
  const bool by_key = shape.rank() == 2 && (shape[0] == batch || shape[0] == 1) &&
                      (shape[1] == scores[3] || shape[1] == 1);
  require(by_key || shape == Shape{batch, scores[2], scores[3]}, "its mask ", shape,
          " does not fit ", batch, " sequence(s) of ", scores[2], " queries and ", scores[3],
          " keys; check the shapes given with --input-shape");
  return less(mask.number(0), mask).reshape({shape[0], 1, by_key ? 1 : shape[1], shape.back()});
}

Term scaled_scores(const SourceNode& node, const Heads& heads) {
  require_matching_heads(heads.query.shape(), heads.key.shape(), heads.value.shape());
  const float scale = node.real("scale", 0);
  return grouped_product(heads.query * (scale == 0 ? usual_scale(heads.query) : scale),
                         heads.key.transpose({0, 1, 3, 2}));
}

// The keys and values begin with `past` earlier ones.
Term attend(const SourceNode& node, const Heads& heads, int64_t past, ExtraInputs extra) {
  Term scores = scaled_scores(node, heads);
  const Shape shape = scores.shape();
  if (extra.score_bias && node.has_input(*extra.score_bias))
    scores = scores + input_stretching_to(node, *extra.score_bias, shape);
  if (node.has_input(extra.mask)) {
    scores = scores + hidden_unless(visible_keys({node, extra.mask}, shape),
                                    node.real("mask_filter_value", -10000));
  }
  if (node.integer("unidirectional", 0) != 0 && shape[2] > 1) {
    const Term ends = positions(node.graph, shape[2], 0, 2) + static_cast<double>(past + 1);
    scores = scores + hidden_unless(less(positions(node.graph, shape[3]), ends), -ir::kInfinity);
  }
  return merge_heads(grouped_product(scores.softmax(3), heads.value));
}

// Three layers, as the model had before, so that each gets an INT8 scale of its own.
Heads projected_heads(const SourceNode& node, Term x, Term weights) {
  require(weights.rank() == 2 && weights.shape()[0] == x.shape()[2], "its weights ",
          weights.shape(), " do not fit input ", x.shape(),
          "; check the shapes given with --input-shape");
  const int64_t width = weights.shape()[1];
  const Integers sizes = node.integers("qkv_hidden_sizes", Integers(3, width / 3));
  const auto is_part = [&](int64_t size) { return size > 0 && size < width; };
  require(sizes.size() == 3 && std::ranges::all_of(sizes, is_part) &&
              sizes[0] + sizes[1] + sizes[2] == width,
          "its weights ", weights.shape(), " do not split into queries, keys and values",
          kExportPlain);
  const auto project = [&](int64_t first, int64_t size) {
    Term sums(node.graph, multiply_matrices(node.graph, x, weights.slice(1, first, size)));
    if (node.has_input(2)) sums = sums + input_of_shape(node, 2, {width}).slice(0, first, size);
    return split_heads(sums, node.integer("num_heads"));
  };
  return {project(0, sizes[0]), project(sizes[0], sizes[1]), project(width - sizes[2], sizes[2])};
}

// Input `past` and the second output hold the keys on top of the values.
Values self_attention(const SourceNode& node, Term x, Term weights, size_t past,
                      ExtraInputs extra) {
  for (const char* flag : {"do_rotary", "past_present_share_buffer"})
    require(node.integer(flag, 0) == 0, "its ", flag, " is not supported", kExportPlain);
  Heads heads = projected_heads(node, x, weights);
  int64_t earlier = 0;
  if (node.has_input(past)) {
    const Shape fresh = heads.key.shape();
    earlier = input_of_rank(node, past, 5, 5).shape()[3];
    const Term both = input_of_shape(node, past, {2, fresh[0], fresh[1], earlier, fresh[3]});
    const auto after = [&](int64_t half, Term latest) {
      const Term kept = both.slice(0, half, 1).reshape(both.shape().part(1, 5));
      return join(node.graph, {kept, latest}, 2);
    };
    heads = {heads.query, after(0, heads.key), after(1, heads.value)};
  }
  const Term result = attend(node, heads, earlier, extra);
  if (!node.wants_output(1)) return {result};
  Shape present{2};
  present.append(heads.key.shape());
  return {result, join(node.graph, {heads.key, heads.value}, 0).reshape(present)};
}

Values packed_attention(const SourceNode& node) {
  return self_attention(node, input_of_rank(node, 0, 3, 3), {node, 1}, 4, {3, 5});
}

Values quantized_attention(const SourceNode& node) {
  const Term x = real_values(node, input_of_rank(node, 0, 3, 3), 3, 6, 0);
  return self_attention(node, x, real_values(node, node.input(1), 4, 7, -1), 8, {5, std::nullopt});
}

Heads separate_heads(const SourceNode& node) {
  const int64_t count = node.integer("num_heads");
  // Batch x time x heads x parts x size.
  const auto unpack = [&](size_t index, int64_t parts, int64_t part) {
    const Shape& shape = node.shape(index);
    return input_of_shape(node, index, {shape[0], shape[1], count, parts, shape[4]})
        .slice(3, part, 1)
        .reshape({shape[0], shape[1], count * shape[4]});
  };
  int64_t used = 0;
  const auto with_bias = [&](Term x) {
    // Keys and values that come as heads are from a cache, and have their bias already.
    if (x.rank() == 4) return x;
    if (node.has_input(3) && x.rank() == 3) {
      const Term bias = input_of_rank(node, 3, 1, 1);
      require(used + x.shape()[2] <= bias.shape()[0], "its bias ", bias.shape(), " is too short",
              kExportPlain);
      x = x + bias.slice(0, used, x.shape()[2]);
      used += x.shape()[2];
    }
    return split_heads(x, count);
  };
  if (node.shape(0).rank() == 5)
    return {with_bias(unpack(0, 3, 0)), with_bias(unpack(0, 3, 1)), with_bias(unpack(0, 3, 2))};
  const Term query = with_bias(input_of_rank(node, 0, 3, 3));
  if (node.shape(1).rank() == 5)
    return {query, with_bias(unpack(1, 2, 0)), with_bias(unpack(1, 2, 1))};
  return {query, with_bias({node, 1}), with_bias({node, 2})};
}

Values multi_head_attention(const SourceNode& node) {
  require(!node.has_input(8) && !node.has_input(9),
          "a cache that is shared with its result is not supported", kExportPlain);
  Heads heads = separate_heads(node);
  const int64_t fresh = heads.key.shape()[2];
  if (node.has_input(6)) {
    heads.key = join(node.graph, {node.input(6), heads.key}, 2);
    heads.value = join(node.graph, {node.input(7), heads.value}, 2);
  }
  return {attend(node, heads, heads.key.shape()[2] - fresh, {4, 5}), heads.key, heads.value};
}

// By the tables of cosines and sines at inputs `tables` and `tables + 1`.
Term rotated_at(const SourceNode& node, Term heads, Term places, size_t tables, int64_t turned,
                const char* interleaved) {
  const auto angles = [&](size_t index) {
    const Term table = input_of_rank(node, index, 2, 2);
    return table.slice(1, 0, std::clamp<int64_t>(turned / 2, 0, table.shape()[1])).gather(places);
  };
  return rotated(heads, angles(tables), angles(tables + 1), turned,
                 node.integer(interleaved, 0) != 0);
}

Values fused_rotary_embedding(const SourceNode& node) {
  const Term x = input_of_rank(node, 0, 3, 4);
  const int64_t pairs = std::max<int64_t>(input_of_rank(node, 2, 2, 2).shape()[1], 1);
  const int64_t count = node.integer("num_heads", 0);
  const Term heads =
      x.rank() == 4 ? x : split_heads(x, count > 0 ? count : x.shape()[2] / (2 * pairs));
  Term places = Term(node, 1).cast(Type::I64);
  // One number is where the sequence starts.
  if (places.shape().count() == 1) places = places + positions(node.graph, heads.shape()[2]);
  const int64_t turned = node.integer("rotary_embedding_dim", 0);
  const Term result =
      rotated_at(node, heads, places, 2, turned > 0 ? turned : heads.shape()[3], "interleaved");
  return {x.rank() == 4 ? result : merge_heads(result)};
}

Heads grouped_heads(const SourceNode& node) {
  const int64_t count = node.integer("num_heads");
  const int64_t shared = node.integer("kv_num_heads");
  if (node.has_input(1)) {
    const Term query = split_heads({node, 0}, count);
    return {query, split_heads({node, 1}, shared), split_heads({node, 2}, shared)};
  }
  require(std::min(count, shared) > 0 && std::max(count, shared) < kMaxElements,
          "its numbers of heads are out of range", kExportPlain);
  const Term all = split_heads({node, 0}, count + 2 * shared);
  return {all.slice(1, 0, count), all.slice(1, count, shared),
          all.slice(1, count + shared, shared)};
}

// Each sequence's first `earlier` entries of the cache at input `index`, then the fresh ones, then
// zeros up to `length`.
Term appended_cache(const SourceNode& node, size_t index, Term fresh, Term earlier,
                    int64_t length) {
  ir::Graph& graph = node.graph;
  const Shape& shape = fresh.shape();
  Values parts{fresh, fresh.number(0).expand({shape[0], shape[1], 1, shape[3]})};
  if (node.has_input(index)) parts.push_back(node.input(index));
  const Term all = join(graph, parts, 2);
  const Term places = positions(graph, length);
  const Term blank = places.number(static_cast<double>(shape[2]));
  Values sequences;
  for (int64_t i = 0; i < shape[0]; ++i) {
    const Term kept = earlier.slice(0, i, 1).reshape({});
    const Term sources = choose(less(places, kept), places + blank + 1,
                                (places - kept).combine(fb::BinaryKind::Min, blank));
    sequences.push_back(all.slice(0, i, 1).gather(sources, 2));
  }
  return join(graph, sequences, 0);
}

Values group_query_attention(const SourceNode& node) {
  enum Slot : size_t {
    kPastKey = 3,
    kPastValue,
    kLast,
    kTotal,
    kCosines,
    kPlaceIds = 9,
    kScoreBias,
    kSink
  };
  require(node.integer("smooth_softmax", 0) != 1 && !node.has_input(kSink) &&
              !node.has_input(kSink + 1),
          "a smooth softmax, a sink and a quantised cache are not supported", kExportPlain);
  ir::Graph& graph = node.graph;
  Heads heads = grouped_heads(node);
  const int64_t batch = heads.query.shape()[0];
  const int64_t steps = heads.query.shape()[2];
  const int64_t total = single_integer(node, kTotal);
  require(total >= steps && total < kMaxElements, "its total_sequence_length ", total,
          " does not fit ", steps, " queries; check --input-shape and --input-value");
  const Term earlier = total == steps ? Term(graph, ir::filled(graph, {batch, 1}, 0, Type::I64))
                                      : Term(node, kLast).cast(Type::I64).reshape({batch, 1}) +
                                            static_cast<double>(1 - steps);
  const Term places = earlier + positions(graph, steps);
  if (node.integer("do_rotary", 0) != 0) {
    const int64_t turned = 2 * input_of_rank(node, kCosines, 2, 2).shape()[1];
    const Term at = node.has_input(kPlaceIds) ? Term(node, kPlaceIds) : places;
    for (Term* x : {&heads.query, &heads.key})
      *x = rotated_at(node, *x, at, kCosines, turned, "rotary_interleaved");
  }
  const int64_t length = std::max(
      total, node.has_input(kPastKey) ? input_of_rank(node, kPastKey, 4, 4).shape()[2] : 0);
  heads.key = appended_cache(node, kPastKey, heads.key, earlier, length);
  heads.value = appended_cache(node, kPastValue, heads.value, earlier, length);
  const Term values = heads.value.slice(2, 0, total);
  Term scores = scaled_scores(node, {heads.query, heads.key.slice(2, 0, total), values});
  if (const float cap = node.real("softcap", 0); cap > 0)
    scores = (scores / cap).apply(fb::UnaryKind::Tanh) * cap;
  if (node.has_input(kScoreBias))
    scores = scores + input_stretching_to(node, kScoreBias, scores.shape());
  const Term ages = places.reshape({batch, 1, steps, 1}) - positions(graph, total);
  Term visible = less(ages.number(-1), ages);
  if (const int64_t window = node.integer("local_window_size", -1); window > 0)
    visible =
        visible.combine(fb::BinaryKind::And, less(ages, ages.number(static_cast<double>(window))));
  scores = scores + hidden_unless(visible, -ir::kInfinity);
  return {merge_heads(grouped_product(scores.softmax(3), values)), heads.key, heads.value};
}

}  // namespace

Operators fused_attention_operators() {
  constexpr const char* kLimits = "no rotation, and no cache shared with its result";
  return {
      {"com.microsoft.Attention", packed_attention, kLimits},
      {"com.microsoft.GroupQueryAttention", group_query_attention,
       "a known total length; no smooth softmax, sink or quantised cache"},
      {"com.microsoft.MultiHeadAttention", multi_head_attention, "no cache shared with its result"},
      {"com.microsoft.QAttention", quantized_attention, kLimits},
      {"com.microsoft.RotaryEmbedding", fused_rotary_embedding},
  };
}

}  // namespace knap::ops
