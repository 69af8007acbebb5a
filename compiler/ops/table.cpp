#include "compiler/ops/table.h"

namespace knap::ops {
namespace {

std::string_view name_of(const Operator& entry) { return entry.name; }

}  // namespace

const Operators& all_operators() {
  static const Operators kAll = [] {
    Operators all;
    for (const auto family : {
             activation_operators,
             attention_operators,
             constant_operators,
             control_flow_operators,
             convolution_operators,
             einsum_operators,
             elementwise_operators,
             embedding_operators,
             experimental_operators,
             fused_attention_operators,
             fused_layer_operators,
             indexing_operators,
             matmul_operators,
             normalization_operators,
             pooling_operators,
             qlinear_operators,
             quantization_operators,
             quantized_weight_operators,
             random_operators,
             recurrent_operators,
             reduction_operators,
             resize_operators,
             sampling_operators,
             scatter_gather_operators,
             selection_operators,
             sequence_operators,
             shape_operators,
             signal_operators,
             transposed_convolution_operators,
         }) {
      std::ranges::copy(family(), std::back_inserter(all));
    }
    std::ranges::sort(all, {}, name_of);
    return all;
  }();
  return kAll;
}

const Operator* find_operator(const std::string& domain, const std::string& name) {
  const std::string full = domain.empty() ? name : domain + "." + name;
  const auto found = std::ranges::lower_bound(all_operators(), std::string_view(full), {}, name_of);
  return found != all_operators().end() && found->name == full ? &*found : nullptr;
}

Values build_as(const std::string& name, const SourceNode& node) {
  return find_operator("", name)->build(node);
}

}  // namespace knap::ops
