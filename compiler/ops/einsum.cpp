// Einsum, as matrix products of its operands from left to right.
#include "compiler/ops/matmul.h"

namespace knap::ops {
namespace {

// One character for each axis. Those that "..." stands for are digits, counted from its end.
struct Factor {
  ValueId value;
  std::string axes;
};

bool holds(const std::string& axes, char axis) { return axes.find(axis) != std::string::npos; }

std::string with_ellipsis(std::string text, int64_t count) {
  const size_t at = text.find("...");
  if (at == std::string::npos) return text;
  require(count >= 0, "its equation names more axes than an input has");
  return text.replace(at, 3, std::string("9876543210").substr(10 - count));
}

template <class Test>
std::string those(const std::string& axes, Test test) {
  std::string kept;
  std::ranges::copy_if(axes, std::back_inserter(kept), test);
  return kept;
}

class Einsum {
 public:
  explicit Einsum(ir::Graph& graph) : graph_(graph) {}

  Shape sizes(const Factor& term, const std::string& axes) const {
    Shape shape;
    for (const char axis : axes)
      shape.push_back(graph_[term.value].shape[static_cast<int64_t>(term.axes.find(axis))]);
    return shape;
  }

  ValueId ordered(const Factor& term, const std::string& axes) const {
    Shape order;
    for (const char axis : axes) order.push_back(static_cast<int64_t>(term.axes.find(axis)));
    return ir::transpose(graph_, term.value, order);
  }

  // An axis named twice takes the diagonal.
  Factor without_repeats(Factor term) const {
    for (size_t first = 0; first < term.axes.size(); ++first) {
      const size_t second = term.axes.find(term.axes[first], first + 1);
      if (second == std::string::npos) continue;
      Shape order;
      std::string axes;
      for (size_t axis = 0; axis < term.axes.size(); ++axis) {
        if (axis == first || axis == second) continue;
        order.push_back(static_cast<int64_t>(axis));
        axes += term.axes[axis];
      }
      order.append({static_cast<int64_t>(first), static_cast<int64_t>(second)});
      const ValueId moved = ir::transpose(graph_, term.value, order);
      const Shape& full = graph_[moved].shape;
      const int64_t size = full.back();
      require(full[full.rank() - 2] == size, "an axis that it names twice has two sizes");
      const int64_t rows = full.count(0, full.rank() - 2);
      const ValueId diagonal = ir::slice(graph_, ir::reshape(graph_, moved, {rows, size * size}),
                                         {0, 0}, {1, size + 1}, {rows, size});
      return without_repeats(
          {ir::reshape(graph_, diagonal, full.part(0, full.rank() - 1)), axes + term.axes[first]});
    }
    return term;
  }

  Factor keeping(const Factor& term, const std::string& wanted) const {
    Integers summed;
    for (size_t axis = 0; axis < term.axes.size(); ++axis) {
      if (!holds(wanted, term.axes[axis])) summed.push_back(static_cast<int64_t>(axis));
    }
    const std::string kept = those(term.axes, [&](char axis) { return holds(wanted, axis); });
    return {ir::reshape(graph_, ir::reduce(graph_, fb::ReduceKind::Sum, term.value, summed),
                        sizes(term, kept)),
            kept};
  }

  Factor multiplied(Factor a, Factor b, const std::string& wanted) const {
    a = keeping(a, wanted + b.axes);
    b = keeping(b, wanted + a.axes);
    const std::string batch =
        those(a.axes, [&](char axis) { return holds(b.axes, axis) && holds(wanted, axis); });
    const std::string inner = those(a.axes, [&](char axis) { return !holds(wanted, axis); });
    const std::string rows = those(a.axes, [&](char axis) { return !holds(b.axes, axis); });
    const std::string columns = those(b.axes, [&](char axis) { return !holds(a.axes, axis); });
    const Shape depth = broadcast(sizes(a, inner), sizes(b, inner));
    const auto as_matrices = [&](const Factor& term, const std::string& first,
                                 const std::string& second, bool inner_first) {
      const Shape left = inner_first ? depth : sizes(term, first);
      const Shape right = inner_first ? sizes(term, second) : depth;
      Shape full = sizes(term, batch);
      Shape flat = full;
      full.append(left);
      full.append(right);
      flat.append({left.count(), right.count()});
      return ir::reshape(graph_, ir::expand(graph_, ordered(term, batch + first + second), full),
                         flat);
    };
    const ValueId left = as_matrices(a, rows, inner, false);
    const ValueId product = multiply_matrices(graph_, left, as_matrices(b, inner, columns, true));
    Shape shape = graph_[product].shape.part(0, static_cast<int>(batch.size()));
    shape.append(sizes(a, rows));
    shape.append(sizes(b, columns));
    return {ir::reshape(graph_, product, shape), batch + rows + columns};
  }

 private:
  ir::Graph& graph_;
};

// Without "->": the broadcast axes, then in alphabetical order those named once.
std::string implied_result(const std::string& all) {
  std::string letters = those(all, [&](char axis) {
    return std::isalpha(axis) != 0 && std::ranges::count(all, axis) == 1;
  });
  std::ranges::sort(letters);
  return "..." + letters;
}

Values einsum(const SourceNode& node) {
  constexpr size_t kMaxOperands = 256;
  require(node.input_count() <= kMaxOperands, "its ", node.input_count(),
          " inputs are past the limit of ", kMaxOperands, "; split it into several");
  std::string equation = node.text("equation", "");
  std::erase(equation, ' ');
  const auto malformed = [&](bool wrong) {
    require(!wrong, "its equation '", equation, "' does not fit its inputs");
  };
  malformed(!std::ranges::all_of(equation, [](unsigned char c) {
    return std::isalpha(c) != 0 || holds(".,->", static_cast<char>(c));
  }));
  const size_t arrow = equation.find("->");
  const std::string sources = equation.substr(0, arrow);
  malformed(std::ranges::count(sources, ',') + 1 != static_cast<int64_t>(node.input_count()));
  const Einsum steps(node.graph);
  std::vector<Factor> terms;
  std::string all;
  int64_t broadcast_axes = 0;
  for (size_t start = 0; terms.size() < node.input_count();) {
    const std::string written = sources.substr(start, sources.find(',', start) - start);
    start += written.size() + 1;
    const int rank = node.shape(terms.size()).rank();
    const std::string axes = with_ellipsis(written, rank + 3 - std::ssize(written));
    malformed(std::ssize(axes) != rank);
    broadcast_axes = std::max<int64_t>(broadcast_axes, std::ranges::count_if(axes, [](char axis) {
                                         return std::isdigit(axis) != 0;
                                       }));
    all += axes;
    terms.push_back(steps.without_repeats({node.input(terms.size()), axes}));
  }
  const std::string result =
      with_ellipsis(arrow == std::string::npos ? implied_result(all) : equation.substr(arrow + 2),
                    broadcast_axes);
  malformed(!std::ranges::all_of(result, [&](char axis) {
    return holds(all, axis) && std::ranges::count(result, axis) == 1;
  }));
  Factor total = terms[0];
  for (size_t next = 1; next < terms.size(); ++next) {
    std::string wanted = result;
    for (size_t later = next + 1; later < terms.size(); ++later) wanted += terms[later].axes;
    total = steps.multiplied(total, terms[next], wanted);
  }
  return {steps.ordered(steps.keeping(total, result), result)};
}

}  // namespace

Operators einsum_operators() { return {{"Einsum", einsum}}; }

}  // namespace knap::ops
