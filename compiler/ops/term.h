// Values with arithmetic on them, so that a lowering reads like its formula.
#pragma once

#include "compiler/ops/table.h"

namespace knap::ops {

class Term {
 public:
  Term(ir::Graph& graph, ValueId id) : graph_(&graph), id_(id) {}
  Term(const SourceNode& node, size_t input) : Term(node.graph, node.input(input)) {}
  operator ValueId() const { return id_; }

  ir::Graph& graph() const { return *graph_; }
  const Shape& shape() const { return graph()[id_].shape; }
  int rank() const { return shape().rank(); }
  Type type() const { return graph()[id_].type; }
  // A scalar of this term's type.
  Term number(double value) const;

  Term cast(Type to) const;
  Term reshape(const Shape& to) const;
  Term transpose(const Shape& order) const;
  Term expand(const Shape& to) const;
  Term slice(int axis, int64_t start, int64_t size) const;
  Term gather(Term indices, int axis = 0) const;
  // Its elements as a list along `axis`, in a tensor whose other axes have size 1.
  Term along(int axis, int rank) const;
  Term apply(fb::UnaryKind kind, float alpha = 0, float beta = 0) const;
  Term combine(fb::BinaryKind kind, Term other) const;
  // The axes stay, with size 1.
  Term sum(const Integers& axes) const;
  Term mean(const Integers& axes) const;
  Term softmax(int axis, bool logarithm = false) const;

 private:
  ir::Graph* graph_;
  ValueId id_;
};

Term operator+(Term a, Term b);
Term operator-(Term a, Term b);
Term operator*(Term a, Term b);
Term operator/(Term a, Term b);
Term operator+(Term a, double b);
Term operator*(Term a, double b);
Term operator/(Term a, double b);
Term less(Term a, Term b);
Term equal(Term a, Term b);
Term choose(Term condition, Term chosen, Term otherwise);
Term mat_mul(Term a, Term b);
Term join(ir::Graph& graph, const Values& parts, int axis);

// first, first + 1, ..., end - 1.
Integers counting(int64_t first, int64_t end);
// The I64 values 0 to size - 1, along one axis.
Term positions(ir::Graph& graph, int64_t size, int axis = 0, int rank = 1);
// As I64, with negative ones counted from the end. One outside its size fails the run.
Term checked_indices(Term indices, const Integers& sizes);
// ONNX's GatherElements.
Term gather_elements(Term data, Term indices, int axis);

// FP32 as it is, and other types as I64 values in the same order; and back.
Term to_ordered(Term x);
Term from_ordered(Term x, Type type);

// These refuse an input that does not fit.
Term input_of_rank(const SourceNode& node, size_t index, int lowest, int highest = kMaxRank);
Term input_of_shape(const SourceNode& node, size_t index, const Shape& shape);
Term input_stretching_to(const SourceNode& node, size_t index, const Shape& shape);
int64_t single_integer(const SourceNode& node, size_t index);
// Refuses a recurrence with no steps, or with too many to write out.
void require_unrollable(int64_t steps);

}  // namespace knap::ops
