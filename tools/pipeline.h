// The compiler's stages, in order.
#pragma once

#include <functional>
#include <optional>
#include <string>

#include "compiler/import/image_inputs.h"
#include "compiler/import/importer.h"
#include "compiler/target.h"

namespace knap::tools {

using knap::Precision;

struct CompileOptions {
  std::string model;
  std::string target = "rk3588";
  bool proven_only = false;
  std::optional<Precision> precision;
  std::string calibration;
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
