#include "compiler/ir/origin.h"

#include <algorithm>
#include <iterator>

namespace knap::ir {

void SourceNodes::add(const SourceNodes& others) {
  std::vector<std::pair<uint32_t, uint32_t>> all;
  std::ranges::merge(stretches_, others.stretches_, std::back_inserter(all));
  stretches_.clear();
  for (const auto& [first, last] : all) {
    if (stretches_.empty() || first > stretches_.back().second + 1)
      stretches_.emplace_back(first, last);
    stretches_.back().second = std::max(stretches_.back().second, last);
  }
}

std::vector<uint32_t> SourceNodes::list() const {
  std::vector<uint32_t> nodes;
  for (const auto& [first, last] : stretches_) {
    for (uint32_t node = first; node <= last; ++node) nodes.push_back(node);
  }
  return nodes;
}

}  // namespace knap::ir
