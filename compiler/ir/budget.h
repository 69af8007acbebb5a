// What a model may cost the compiler, so that a small file cannot ask for hours or terabytes.
// docs/models.md states the limits.
#pragma once

#include <cstdint>
#include <optional>

#include "runtime/core/tensor.h"

namespace knap::ir {

struct Limits {
  int64_t tensor_bytes = int64_t{2} << 30;    // of one that exists at run time
  int64_t constant_bytes = int64_t{1} << 30;  // of all that the compiler reads or works out
  int64_t loaded_bytes = int64_t{2} << 30;    // of what loading prepares for all layers
  int64_t steps = 1'000'000'000;              // a step is about one operation on one number
  int64_t values = 1'000'000;
};

// A limit grows by as much again for each 16 MiB of the model's files.
int64_t grown(int64_t limit, int64_t file_bytes);

// Spend before doing the work. Past a limit, that throws an error which no branch of an If hides.
class Budget {
 public:
  // Has no limits.
  Budget() = default;
  explicit Budget(const Limits& limits) : limits_(limits) {}

  void add_file_bytes(int64_t bytes) { file_bytes_ += bytes; }
  // Passes add a few values for each node, so only the importer counts them.
  void stop_counting_values() { counts_values_ = false; }

  void check_tensor(const TensorType& type) const;
  void spend_bytes(int64_t count, int64_t each = 1);
  void spend_loaded_bytes(int64_t count, int64_t each = 1);
  void spend_steps(int64_t count, int64_t each = 1);
  void spend_value();
  // For a list that is worked out entry by entry, and then copied into the graph.
  void spend_on_table(int64_t entries);

 private:
  int64_t limit(int64_t Limits::*which) const { return grown((*limits_).*which, file_bytes_); }
  bool take(int64_t Limits::*which, int64_t count, int64_t each);

  std::optional<Limits> limits_;
  Limits spent_{0, 0, 0, 0, 0};
  int64_t file_bytes_ = 0;
  bool counts_values_ = true;
};

}  // namespace knap::ir
