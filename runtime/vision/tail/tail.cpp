#include "runtime/vision/tail/tail.h"

#include <numeric>

#include "runtime/ops/unary.h"

namespace knap::vision {
namespace {

using Kind = Term::Kind;

constexpr int64_t kLongestRow = 64;
constexpr size_t kMostTerms = 1 << 14, kMostSteps = 256;

bool is_traceable(const Program& program, const fb::StepT& step) {
  const auto is_plain = [&](uint32_t tensor) {
    return program.view(tensor).type == Type::F32 || program.view(tensor).type == Type::I8;
  };
  if (step.npu != nullptr || step.watch != nullptr || !std::ranges::all_of(step.inputs, is_plain) ||
      !std::ranges::all_of(step.outputs, is_plain))
    return false;
  const bool gives_floats = program.view(step.outputs[0]).type == Type::F32;
  if (const auto* binary = step.op.AsBinary())
    return gives_floats && binary->kind <= fb::BinaryKind::Div;
  if (const auto* softmax = step.op.AsSoftmax())
    return !softmax->logarithm && !softmax->nan_to_zero;
  using enum fb::Op;
  const fb::Op op = step.op.type;
  return op_def(step.op).view != nullptr || op == Concat || op == Relayout || op == Dequantize ||
         op == Lookup || (gives_floats && (op == Unary || op == MatMul));
}

// In elements from the view's first.
int64_t offset_of(const View& view, const Shape& index) {
  if (view.lanes != 0)
    return index[0] * view.strides[0] + index[1] / view.lanes * view.strides[1] +
           index[2] * view.strides[2] + index[3] * view.strides[3] + index[1] % view.lanes;
  int64_t offset = 0;
  // Broadcasts line up at the last axis.
  for (int axis = 0, rank = view.shape.rank(); axis < rank; ++axis)
    offset += view.shape[axis] == 1 ? 0 : index[index.rank() - rank + axis] * view.strides[axis];
  return offset;
}

// The inverse, for a view that a step writes.
std::optional<Shape> index_at(const View& view, int64_t offset) {
  const Shape dims = view.stored_shape();
  if (offset < 0 || dims.count() == 0) return std::nullopt;
  Shape index = Shape::filled(dims.rank(), 0);
  std::vector<int> axes(dims.rank());
  std::iota(axes.begin(), axes.end(), 0);
  std::ranges::sort(axes, std::greater(), [&](int axis) { return view.strides[axis]; });
  for (const int axis : axes) {
    if (dims[axis] == 1 || view.strides[axis] <= 0) continue;
    index[axis] = std::min(offset / view.strides[axis], dims[axis] - 1);
    offset -= index[axis] * view.strides[axis];
  }
  if (view.lanes != 0) index = {index[0], index[1] * view.lanes + index[4], index[2], index[3]};
  return offset == 0 && (view.lanes == 0 || index[1] < view.shape[1]) ? std::optional(index)
                                                                      : std::nullopt;
}

struct Untraceable {};

}  // namespace

class Tail::Tracer {
 public:
  explicit Tracer(Tail& tail) : tail_(tail), program_(tail.program_), plan_(program_.plan()) {}

  // What lies there before the step.
  uint32_t term_at(const fb::TensorT& place, int64_t address, size_t before) {
    const int64_t size = element_bytes(place.type);
    if (place.space == fb::Space::Constant && place.type == Type::F32)
      return add({Kind::kConstant, address});
    for (size_t step = before; step-- > 0;) {
      const uint32_t output = plan_.steps[step]->outputs[0];
      const fb::TensorT& written = *plan_.tensors[output];
      if (written.space != place.space || written.port != place.port || written.type != place.type)
        continue;
      const std::optional<Shape> index =
          index_at(program_.view(output), (address - static_cast<int64_t>(written.offset)) / size);
      if (!index) continue;
      if (step >= tail_.first_) return result_of(step, *index);
      if (place.space != fb::Space::Arena) break;
      tail_.sources_.insert(step);
      return add(place.type == Type::F32 ? Term{Kind::kFloat, address}
                                         : Term{Kind::kByte, address, 0, table_after(nullptr, 0)});
    }
    throw Untraceable();
  }

  Recipe recipe;

 private:
  uint32_t add(Term term) {
    if (recipe.terms.size() == kMostTerms) throw Untraceable();
    recipe.terms.push_back(std::move(term));
    return recipe.terms.size() - 1;
  }

  const View& input_of(size_t step, size_t input) const {
    return program_.view(plan_.steps[step]->inputs[input]);
  }

  uint32_t operand(size_t step, size_t input, const Shape& index,
                   std::optional<View> seen_as = {}) {
    const fb::TensorT& tensor = *plan_.tensors[plan_.steps[step]->inputs[input]];
    const View& view = seen_as ? *seen_as : input_of(step, input);
    const auto moved = seen_as ? static_cast<int64_t>(reinterpret_cast<intptr_t>(view.data)) : 0;
    return term_at(tensor,
                   static_cast<int64_t>(tensor.offset) + moved +
                       offset_of(view, index) * element_bytes(view.type),
                   step);
  }

  const ByteTable* table_after(const ByteTable* before, size_t step) {
    const auto [entry, is_new] = tail_.tables_.try_emplace({before, step});
    ByteTable& table = entry->second;
    if (!is_new) return &table;
    const fb::OpUnion& op = plan_.steps[step]->op;
    if (before == nullptr) {
      std::iota(table.begin(), table.end(), -128.F);
    } else if (const auto* unary = op.AsUnary()) {
      apply_function(unary->function, program_.kernels(), before->data(), table.data(),
                     std::ssize(table));
    } else {
      std::ranges::transform(*before, table.begin(), [&](float byte) {
        if (const auto* real = op.AsDequantize())
          return (byte - static_cast<float>(real->quant.zero())) * real->quant.scale();
        const auto level = static_cast<size_t>(byte + 128);
        return op.AsLookup()->bytes.empty() ? op.AsLookup()->floats[level]
                                            : static_cast<float>(op.AsLookup()->bytes[level]);
      });
    }
    return &table;
  }

  // Terms of bytes are never shared, so a function can change one in place.
  uint32_t function_of(size_t step, const Shape& index) {
    const uint32_t source = operand(step, 0, index);
    Term& term = recipe.terms[source];
    if (term.kind != Kind::kByte)
      return add({.kind = Kind::kFunction, .op = &plan_.steps[step]->op, .operands = {source}});
    term.table = table_after(term.table, step);
    return source;
  }

  uint32_t viewed(size_t step, const Shape& index) {
    View input = input_of(step, 0);
    input.data = nullptr;
    const fb::OpUnion& op = plan_.steps[step]->op;
    if (const std::optional<View> view = op_def(op).view(op, input))
      return operand(step, 0, index, view);
    if (op.type != fb::Op::Reshape) throw Untraceable();
    const int64_t position = offset_of(View::dense({input.type, op.AsReshape()->shape}), index);
    return operand(step, 0, index_at(View::dense({input.type, input.shape}), position).value());
  }

  uint32_t part_of_join(size_t step, Shape index) {
    const int axis = plan_.steps[step]->op.AsConcat()->axis;
    size_t input = 0;
    for (; index[axis] >= input_of(step, input).shape[axis]; ++input)
      index[axis] -= input_of(step, input).shape[axis];
    return operand(step, input, index);
  }

  // Along an axis of an input.
  void add_row(std::vector<uint32_t>& operands, size_t step, size_t input, Shape index, int axis) {
    const Shape& shape = input_of(step, input).shape;
    const int64_t length = shape[axis + shape.rank() - index.rank()];
    if (length > kLongestRow) throw Untraceable();
    for (index[axis] = 0; index[axis] < length; ++index[axis])
      operands.push_back(operand(step, input, index));
  }

  uint32_t computed(size_t step, const Shape& index) {
    const fb::OpUnion& op = plan_.steps[step]->op;
    Term term{.kind = Kind::kBinary, .op = &op};
    if (op.type == fb::Op::Binary) {
      term.operands = {operand(step, 0, index), operand(step, 1, index)};
    } else if (op.type == fb::Op::MatMul) {
      term.kind = Kind::kDot;
      add_row(term.operands, step, 0, index, index.rank() - 1);
      add_row(term.operands, step, 1, index, index.rank() - 2);
    } else {
      term.kind = Kind::kSoftmax;
      add_row(term.operands, step, 0, index, op.AsSoftmax()->axis);
    }
    const uint32_t first = add(term);
    for (size_t i = 1; term.kind == Kind::kSoftmax && i < term.operands.size(); ++i)
      add({Kind::kGiven});
    return first;
  }

  uint32_t result_of(size_t step, Shape index) {
    using enum fb::Op;
    const fb::OpUnion& op = plan_.steps[step]->op;
    if (op_def(op).view != nullptr) return viewed(step, index);
    if (op.type == Concat) return part_of_join(step, index);
    if (op.type == Relayout) return operand(step, 0, index);
    if (op.type == Unary || op.type == Lookup || op.type == Dequantize)
      return function_of(step, index);
    const int64_t in_row = op.type == Softmax ? std::exchange(index[op.AsSoftmax()->axis], 0) : 0;
    const std::pair key(step, index.vector());
    if (!known_.contains(key)) known_[key] = computed(step, index);
    return known_[key] + in_row;
  }

  Tail& tail_;
  const Program& program_;
  const fb::PlanT& plan_;
  std::map<std::pair<size_t, std::vector<int64_t>>, uint32_t> known_;
};

Tail::Tail(const Program& program) : program_(program), first_(program.plan().steps.size()) {
  const auto& steps = program.plan().steps;
  while (first_ > 0 && steps.size() - first_ < kMostSteps &&
         is_traceable(program, *steps[first_ - 1]))
    --first_;
}

std::optional<Recipe> Tail::trace(size_t output, std::span<const int64_t> elements) {
  fb::TensorT port;
  port.type = program_.plan().outputs[output]->type;
  port.space = fb::Space::Output;
  port.port = output;
  Tracer tracer(*this);
  try {
    for (const int64_t element : elements)
      tracer.recipe.results.push_back(
          tracer.term_at(port, element * element_bytes(port.type), program_.plan().steps.size()));
  } catch (const Untraceable&) {
    return std::nullopt;
  }
  return std::move(tracer.recipe);
}

}  // namespace knap::vision
