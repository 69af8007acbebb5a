#include "compiler/bounded/intervals.h"

#include <cmath>
#include <numeric>

namespace knap::bounded {
namespace {

using fb::BinaryKind;
using ir::ValueId;

constexpr int64_t kMaxListed = 32;
constexpr int kMaxDepth = 64;

Interval span_of(std::initializer_list<double> values) {
  const auto [low, high] = std::minmax(values);
  // Past this a double is inexact, and the model's own arithmetic may wrap.
  return std::max(-low, high) < 0x1p53 ? Interval{low, high} : Interval{};
}

Interval truth(bool always, bool never) { return {always ? 1.0 : 0.0, never ? 0.0 : 1.0}; }

Interval combined(BinaryKind kind, const Interval& a, const Interval& b) {
  switch (kind) {
    case BinaryKind::Add:
      return span_of({a.low + b.low, a.high + b.high});
    case BinaryKind::Sub:
      return span_of({a.low - b.high, a.high - b.low});
    case BinaryKind::Mul:
      return span_of({a.low * b.low, a.low * b.high, a.high * b.low, a.high * b.high});
    case BinaryKind::Div:
      if (a.low < 0 || a.high > 0x1p53 || b.low < 1) return {};
      return span_of({std::floor(a.low / b.high), std::floor(a.high / b.low)});
    case BinaryKind::Min:
      if (a.high <= b.low || b.high <= a.low) return a.high <= b.low ? a : b;
      return {std::min(a.low, b.low), std::min(a.high, b.high)};
    case BinaryKind::Max:
      return {std::max(a.low, b.low), std::max(a.high, b.high)};
    case BinaryKind::Equal:
      return truth(false, a.high < b.low || b.high < a.low);
    case BinaryKind::Less:
      return truth(a.high<b.low, a.low> b.high);
    default:
      return {};
  }
}

Interval combine(BinaryKind kind, const Interval& a, const Interval& b) {
  const bool same = a.is_fixed() && b.is_fixed() && a.low == b.low && std::abs(a.low) < 0x1p53;
  Interval result = kind == BinaryKind::Equal && same ? Interval{1, 1} : combined(kind, a, b);
  result.from_count = a.from_count || b.from_count;
  return result;
}

Interval either(const Interval& flag, const Interval& a, const Interval& b) {
  if (flag.is_fixed()) return flag.low != 0 ? a : b;
  return {std::min(a.low, b.low), std::max(a.high, b.high),
          flag.from_count || a.from_count || b.from_count};
}

}  // namespace

void Intervals::add_count(ValueId count, int64_t bound) {
  if (!graph_[count].is_constant()) known_[count] = {{0, static_cast<double>(bound), true, count}};
}

const std::vector<Interval>& Intervals::of(ValueId value, int depth) {
  if (const auto found = known_.find(value); found != known_.end()) return found->second;
  const ir::Value& info = graph_[value];
  List list;
  if (info.shape.count() <= kMaxListed &&
      (info.type == Type::I64 || info.type == Type::I32 || info.type == Type::Bool)) {
    if (depth < kMaxDepth) list = derive(value, depth + 1);
    list.resize(info.shape.count());
    const double limit = info.type == Type::I32 ? 0x1p31 : 2;
    const double lowest = info.type == Type::I32 ? -limit : 0;
    for (Interval& element : list) {
      if (info.type != Type::I64 && (element.low < lowest || element.high >= limit))
        element = {lowest, limit - 1, element.from_count};
    }
  }
  return known_[value] = std::move(list);
}

// Runs the operator on the elements' numbers, to see where each goes.
Intervals::List Intervals::moved(const fb::OpUnion& op, std::vector<ValueId> inputs, size_t lists,
                                 int depth) {
  List all;
  for (ValueId& input : std::span(inputs).first(lists)) {
    const List& list = of(input, depth);
    if (std::ssize(list) != graph_[input].shape.count()) return {};
    std::vector<int64_t> numbers(list.size());
    std::iota(numbers.begin(), numbers.end(), std::ssize(all));
    all.insert(all.end(), list.begin(), list.end());
    input = ir::constant(graph_, graph_[input].shape, numbers);
  }
  List result;
  for (const int64_t number : ir::integers_of(graph_, graph_.add_node(op, inputs)[0]))
    result.push_back(all[number]);
  return result;
}

Intervals::List Intervals::stretched(ValueId value, const Shape& shape, int depth) {
  fb::OpUnion op;
  op.Set(fb::ExpandT{.shape = shape.vector()});
  List list = moved(op, {value}, 1, depth);
  list.resize(shape.count());
  return list;
}

Intervals::List Intervals::derive(ValueId value, int depth) {
  List list;
  if (graph_[value].is_constant()) {
    for (const int64_t number : ir::integers_of(graph_, value))
      list.push_back({static_cast<double>(number), static_cast<double>(number)});
    return list;
  }
  const ir::Node* node = graph_.producer(value);
  if (node == nullptr) return {};
  const std::vector<ValueId>& in = node->inputs;
  if (node->as<fb::CastT>() != nullptr) return of(in[0], depth);
  if (node->as<fb::ConcatT>() != nullptr) return moved(node->op, in, in.size(), depth);
  if (op_def(node->op).view != nullptr ||
      (node->as<fb::GatherT>() != nullptr && graph_[in[1]].is_constant()))
    return moved(node->op, in, 1, depth);
  const Shape& shape = graph_[value].shape;
  if (const auto* reduce = node->as<fb::ReduceT>(); reduce != nullptr && shape.count() == 1) {
    constexpr std::array kSteps = {BinaryKind::Add, BinaryKind::Mul, BinaryKind::Max,
                                   BinaryKind::Min};
    const List& all = of(in[0], depth);
    if (reduce->kind > fb::ReduceKind::Min || all.empty()) return {};
    return {std::accumulate(all.begin() + 1, all.end(), all[0], [&](const auto& a, const auto& b) {
      return combine(kSteps[static_cast<size_t>(reduce->kind)], a, b);
    })};
  }
  const auto* binary = node->as<fb::BinaryT>();
  if (binary == nullptr && node->as<fb::SelectT>() == nullptr) return {};
  std::vector<List> operands;
  for (const ValueId input : in) operands.push_back(stretched(input, shape, depth));
  for (int64_t i = 0; i < shape.count(); ++i) {
    list.push_back(binary != nullptr ? combine(binary->kind, operands[0][i], operands[1][i])
                                     : either(operands[0][i], operands[1][i], operands[2][i]));
  }
  return list;
}

}  // namespace knap::bounded
