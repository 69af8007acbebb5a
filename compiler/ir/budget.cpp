#include "compiler/ir/budget.h"

#include "runtime/core/error.h"

namespace knap::ir {
namespace {

constexpr knap_status kPastLimit = KNAP_ERROR_ARGUMENT;
constexpr const char* kStoreResults =
    "; check the sizes that the model asks for, or export it with these results as weights";

}  // namespace

int64_t grown(int64_t limit, int64_t file_bytes) {
  const double factor = 1 + static_cast<double>(file_bytes) / 0x1p24;
  return static_cast<int64_t>(std::min(static_cast<double>(limit) * factor, 0x1p62));
}

bool Budget::take(int64_t Limits::*which, int64_t count, int64_t each) {
  if (!limits_ || count <= 0 || each <= 0) return true;
  if (count > (limit(which) - spent_.*which) / each) return false;
  spent_.*which += count * each;
  return true;
}

void Budget::check_tensor(const TensorType& type) const {
  if (!limits_ || type.bytes() <= limit(&Limits::tensor_bytes)) return;
  fail(kPastLimit, "a tensor of ", type, " is past the limit of ",
       limit(&Limits::tensor_bytes) >> 20,
       " MiB; check the sizes that the model asks for, or choose smaller ones with --input-shape");
}

void Budget::spend_bytes(int64_t count, int64_t each) {
  if (take(&Limits::constant_bytes, count, each)) return;
  fail(kPastLimit, "the constants and tables to work out at compile time are past the limit of ",
       limit(&Limits::constant_bytes) >> 20, " MiB", kStoreResults);
}

void Budget::spend_loaded_bytes(int64_t count, int64_t each) {
  if (take(&Limits::loaded_bytes, count, each)) return;
  fail(kPastLimit, "the layers' weights and tables, once loaded, are past the limit of ",
       limit(&Limits::loaded_bytes) >> 20,
       " MiB; check the sizes that the model asks for, or export a loop's body alone and repeat "
       "it in the application");
}

void Budget::spend_steps(int64_t count, int64_t each) {
  if (take(&Limits::steps, count, each)) return;
  fail(kPastLimit, "the work to do at compile time is past the limit of ",
       limit(&Limits::steps) / 1'000'000, " million steps", kStoreResults);
}

void Budget::spend_value() {
  if (!counts_values_ || take(&Limits::values, 1, 1)) return;
  fail(kPastLimit, "the model unrolls past the limit of ", limit(&Limits::values) / 1000,
       " thousand values; choose a shorter length with --input-shape, or export a loop's body "
       "alone and repeat it in the application");
}

void Budget::spend_on_table(int64_t entries) {
  spend_bytes(entries, 16);
  spend_steps(entries, 16);
}

}  // namespace knap::ir
