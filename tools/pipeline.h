// The compiler's stages, in order.
#pragma once

#include <functional>
#include <map>
#include <optional>
#include <string>

#include "compiler/import/image_inputs.h"
#include "compiler/import/importer.h"
#include "compiler/target.h"
#include "quantize/statistics/ranges.h"

namespace knap::tools {

using knap::Precision;

struct CompileOptions {
  std::string model;
  std::string target = "rk3588";
  bool proven_only = false;
  bool no_optimize = false;  // for tests, and for finding a pass at fault
  std::optional<Precision> precision;
  std::string calibration;
  quantize::RangeMethod ranges = quantize::RangeMethod::kMse;
  bool quick = false;
  bool all_samples = false;
  std::map<std::string, Precision> layer_precisions;
  std::optional<double> max_error;
  std::string load_ranges, save_ranges;
  import::Options import;
  import::ImageOptions image;
  // Sees the graph after each stage.
  std::function<void(const std::string& stage, const ir::Graph& graph)> after_stage;
};

struct Compiled {
  Buffer blob;
  int64_t peak_live_bytes = 0;
};

Compiled compile(const CompileOptions& options, Log& log);

}  // namespace knap::tools
