#include "apps/yolov5/tensor_text.hpp"

#include <fmt/format.h>

namespace yolov5 {
namespace {

const char* type_name(knap_type type) {
  // clang-format off
  switch (type) {
    case KNAP_BOOL: return "bool";
    case KNAP_FLOAT16: return "float16";
    case KNAP_FLOAT32: return "float32";
    case KNAP_FLOAT64: return "float64";
    case KNAP_INT8: return "int8";
    case KNAP_INT16: return "int16";
    case KNAP_INT32: return "int32";
    case KNAP_INT64: return "int64";
    case KNAP_UINT8: return "uint8";
    case KNAP_UINT16: return "uint16";
    case KNAP_UINT32: return "uint32";
    case KNAP_UINT64: return "uint64";
  }
  // clang-format on
  return "unknown type";
}

}  // namespace

std::string describe(const knap_tensor_info& tensor) {
  return fmt::format("'{}' ({} {}{})", tensor.name, type_name(tensor.type),
                     fmt::join(tensor.shape, tensor.shape + tensor.rank, "x"),
                     tensor.rank == 0 ? "scalar" : "");
}

}  // namespace yolov5
