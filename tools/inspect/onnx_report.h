// What `knapper inspect` prints for an ONNX file.
#pragma once

#include "compiler/import/summary.h"

namespace knap::tools {

std::string onnx_report(const import::Summary& summary);
std::string onnx_report_json(const import::Summary& summary);

}  // namespace knap::tools
