// A plan's last steps, which only rearrange and decode its heads. They need not run: an element of
// an output can be traced back through them, by its address, and computed alone.
#pragma once

#include <map>
#include <set>

#include "runtime/vision/tail/recipe.h"

namespace knap::vision {

class Tail {
 public:
  explicit Tail(const Program& program);

  size_t first_step() const { return first_; }
  // The earlier steps whose results the recipes so far read.
  std::vector<size_t> sources() const { return {sources_.begin(), sources_.end()}; }
  // Nothing if one of the elements needs more than a recipe can do. Recipes point into the tail.
  std::optional<Recipe> trace(size_t output, std::span<const int64_t> elements);

 private:
  class Tracer;

  const Program& program_;
  size_t first_;
  std::set<size_t> sources_;
  // By the table before and the step that changes it. The bytes' own values have neither.
  std::map<std::pair<const ByteTable*, size_t>, ByteTable> tables_;
};

}  // namespace knap::vision
