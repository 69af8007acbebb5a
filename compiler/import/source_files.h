// What an import will read, found without translating the model.
#pragma once

#include "compiler/import/importer.h"

namespace knap::import {

struct SourceFiles {
  std::vector<std::string> paths;  // the model, its external weights and its inputs' values
  size_t free_inputs = 0;          // those that do not become constants
};

// Leaves it to the import to refuse a bad model.
SourceFiles source_files(const std::string& path, const Options& options);

}  // namespace knap::import
