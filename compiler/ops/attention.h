// What ONNX's attention and ONNX Runtime's share. Heads are batch x heads x time x size.
#pragma once

#include "compiler/ops/term.h"

namespace knap::ops {

// From and to batch x time x (heads * size).
Term split_heads(Term x, int64_t heads);
Term merge_heads(Term x);

void require_matching_heads(const Shape& query, const Shape& key, const Shape& value);
// A product for each head. Several heads of `x` may share one of `shared`.
Term grouped_product(Term x, Term shared);
float usual_scale(Term query);

// Turns the first values of each head in pairs. The angles are batch x time x pairs, or stretch
// to that.
Term rotated(Term heads, Term cosine, Term sine, int64_t turned, bool interleaved);

}  // namespace knap::ops
