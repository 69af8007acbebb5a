// What the calibration of a model's first plan leaves for those of other sizes, so that all have
// the same weights.
#pragma once

#include <filesystem>
#include <optional>

#include "compiler/partition/value_sizes.h"

namespace knap::quantize {

struct Handover {
  Handover();
  Handover(const Handover&) = delete;
  Handover& operator=(const Handover&) = delete;
  ~Handover();

  std::string ranges_path() const { return folder / "the first plan's ranges"; }

  std::filesystem::path folder;
  bool has_ranges = false;
  std::optional<partition::MeasuredPeaks> peaks;  // of a build without INT8
};

}  // namespace knap::quantize
