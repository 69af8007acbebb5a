#include "compiler/ir/tables.h"

namespace knap::ir {

std::vector<float> real_values(fb::Quant quant) {
  std::vector<float> values;
  for (int byte = -128; byte < 128; ++byte)
    values.push_back(static_cast<float>(byte - quant.zero()) * quant.scale());
  return values;
}

std::vector<int8_t> quantized(const std::vector<float>& values, fb::Quant quant) {
  std::vector<int8_t> bytes(values.size());
  kernels::kScalar.quantize(checked_quant(quant), values.data(), bytes.data(), std::ssize(values));
  return bytes;
}

}  // namespace knap::ir
