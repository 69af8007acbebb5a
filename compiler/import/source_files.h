// What an import will read, found without translating the model.
#pragma once

#include "compiler/import/importer.h"
#include "compiler/import/onnx_file.h"

namespace knap::import {

SourceFiles source_files(const OnnxFile& file, const Options& options);

}  // namespace knap::import
