// What is known at compile time about the small integer lists that exporters compute sizes in.
#pragma once

#include "compiler/ir/builder.h"

namespace knap::bounded {

struct Interval {
  static constexpr double kUnknown = 1e30;

  double low = -kUnknown, high = kUnknown;
  bool from_count = false;           // it depends on the size of a bounded result
  std::optional<ir::ValueId> count;  // set if it is exactly that count

  bool is_fixed() const { return low == high; }
};

class Intervals {
 public:
  explicit Intervals(ir::Graph& graph) : graph_(graph) {}

  void add_count(ir::ValueId count, int64_t bound);
  // One for each element, or none if the value is no small list of integers or flags.
  const std::vector<Interval>& of(ir::ValueId value, int depth = 0);

 private:
  using List = std::vector<Interval>;

  List derive(ir::ValueId value, int depth);
  List moved(const fb::OpUnion& op, std::vector<ir::ValueId> inputs, size_t lists, int depth);
  List stretched(ir::ValueId value, const Shape& shape, int depth);

  ir::Graph& graph_;
  std::unordered_map<ir::ValueId, List> known_;
};

}  // namespace knap::bounded
