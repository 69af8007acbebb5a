#include "targets/rockchip/layers/layer.h"

#include <utility>

namespace knap::rockchip {

Address Layer::image_of_input(uint16_t input, int64_t image) const {
  return {fb::NpuBase::Input, input, image * in[input].strides[0] * element_bytes(in[input].type),
          in[input].pitch()};
}

Address Layer::image_of_output(int64_t image) const {
  return {fb::NpuBase::Output, 0, image * out.strides[0] * element_bytes(out.type), out.pitch()};
}

float Layer::share_of(float microseconds) const {
  const int64_t height = out.shape[2];
  return microseconds * static_cast<float>(rows.within(height).count()) /
         static_cast<float>(height);
}

const ChipLayer* kind_for(const Chip& chip, const fb::OpUnion& op) {
  const auto found = std::ranges::find_if(
      chip.layers, [&](const ChipLayer& layer) { return layer.kind->takes(op); });
  return found == chip.layers.end() ? nullptr : &*found;
}

Layer layer_of(const Chip& chip, const ir::Graph& graph, const ir::Node& node, Type precision) {
  const auto operand = [&](ir::ValueId id, Type type, int lanes) {
    const ir::Value& value = graph[id];
    const TensorType held{type, value.shape, value.shape.rank() == 4 ? lanes : 0};
    return Operand{View::dense(held, value.data.get())};
  };
  Layer layer{chip, node.op, {}, operand(node.outputs[0], precision, chip.npu.lanes(precision))};
  for (const ir::ValueId input : node.inputs) {
    const size_t index = layer.in.size();
    const bool is_parameter = layer.is_parameter(index);
    layer.in.push_back(operand(input, is_parameter && index == 2 ? graph[input].type : precision,
                               is_parameter ? 0 : chip.npu.lanes(precision)));
  }
  return layer;
}

Operand operand_of(const fb::TensorT& tensor, const std::byte* data) {
  View view = View::dense({tensor.type, tensor.shape, tensor.lanes}, data);
  if (tensor.lanes != 0 && !tensor.strides.empty()) view.strides = tensor.strides;
  return {view, static_cast<int64_t>(tensor.offset)};
}

Padding element_padding(const Layer& layer, const TensorType& tensor, Work work) {
  Padding padding{.written = element_overhang(layer.chip, tensor, work),
                  .by_depthwise = is_carried_by_depthwise(layer.chip, tensor, work)};
  for (size_t input = 0; input < layer.in.size(); ++input) padding.read[input] = padding.written;
  return padding;
}

Padding padding_of(const Layer& layer) {
  const LayerKind& kind = *kind_for(layer.chip, layer.op)->kind;
  return kind.padding == nullptr ? Padding{} : kind.padding(layer);
}

fb::NpuCodeT encode(Layer layer, std::span<const Rows> shares) {
  fb::NpuCodeT code;
  code.microseconds = layer.chip.costs.layer;
  const LayerKind& kind = *kind_for(layer.chip, layer.op)->kind;
  kind.schedule(layer, code);
  code.microseconds += layer.chip.costs.more_tasks(std::ssize(code.tasks));
  if (shares.empty() || code.tasks.empty()) return code;

  const float on_one_core = std::exchange(code, {}).microseconds;
  for (const Rows& rows : shares) {
    const size_t earlier = code.tasks.size();
    layer.rows = rows;
    code.microseconds = layer.chip.costs.layer;
    kind.schedule(layer, code);
    code.shares.emplace_back(code.tasks.size() - earlier, code.microseconds);
  }
  code.microseconds = on_one_core;
  return code;
}

}  // namespace knap::rockchip
