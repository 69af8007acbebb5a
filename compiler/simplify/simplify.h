// From an ONNX file to a plainer one, with the shapes and constants that the importer works out.
#pragma once

#include "compiler/import/importer.h"

namespace knap::simplify {

struct NodeCounts {
  int before = 0;
  int after = 0;
};

// The counts are the main graph's. Errors name the file. Refuses to write over one that it reads.
NodeCounts simplify_onnx(const std::string& path, const std::string& output,
                         const import::Options& options, Log& log);

}  // namespace knap::simplify
