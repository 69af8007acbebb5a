// Nearest upsampling, an axis at a time: an identity convolution for each copy, written with gaps.
#include "compiler/ir/builder.h"
#include "targets/rockchip/layers/layer.h"

namespace knap::rockchip {
namespace {

class Upsampling {
 public:
  static bool takes(const fb::OpUnion& op) { return op.type == fb::Op::Remap; }

  static Offer offer(const Question& question) {
    constexpr int64_t kMaxChannels = 1024;
    const Chip& chip = question.chip;
    Shape shape = question.in[0].shape;
    const Shape repeats = repeats_of(*question.op.AsRemap(), shape);
    if (repeats[0] != 1 || repeats[1] != 1 || repeats.count() == 0)
      return refusal("the NPU resizes only by repeating pixels, and pads only inside a layer");
    if (shape[1] > kMaxChannels) {
      return refusal("upsampling more than ", kMaxChannels,
                     " channels on the NPU would take too many weights");
    }
    Offer offer = npu_offer(repeats[2] > 1 && repeats[3] > 1 ? chip.costs.layer : 0, 0);
    for (const int axis : {3, 2}) {
      if (repeats[axis] == 1 && (axis == 3 || repeats[3] > 1)) continue;
      const ConvProblem problem = problem_of(chip, shape, axis, repeats[axis]);
      const int64_t passes = shape[0] * repeats[axis];
      offer.microseconds += static_cast<float>(passes) * chip.costs.convolution(problem, false);
      offer.tasks += passes * std::ssize(tiles_of(chip, problem));
      shape[axis] *= repeats[axis];
    }
    return offer;
  }

  static std::optional<ir::ValueId> lower(const Chip& /*chip*/, ir::Graph& graph,
                                          const ir::Node& node) {
    const fb::RemapT& remap = *node.as<fb::RemapT>();
    const ir::Value& x = graph[node.inputs[0]];
    const Shape repeats = repeats_of(remap, x.shape);
    if (repeats[2] < 2 || repeats[3] < 2) return std::nullopt;
    const ir::ValueId wider = ir::remap(graph, node.inputs[0], {{}, {}, {}, remap.axes[3]->source});
    graph.set_quant(wider, x.quant);
    return ir::remap(graph, wider, {{}, {}, remap.axes[2]->source, {}});
  }

  static void schedule(const Layer& layer, fb::NpuCodeT& code) {
    const Chip& chip = layer.chip;
    const Shape& shape = layer.in[0].shape;
    const Shape repeats = repeats_of(*layer.op.AsRemap(), shape);
    const int64_t copies = repeats.count();
    const ConvProblem problem = problem_of(chip, shape, repeats[3] > 1 ? 3 : 2, copies);
    const Address weights = store_identity(chip, shape[1], code);
    for (int64_t image = 0; image < shape[0]; ++image) {
      for (int64_t copy = 0; copy < copies; ++copy) {
        const ConvPass pass{
            .problem = problem,
            .real_kernels = shape[1],
            .input = layer.image_of_input(0, image),
            .weights = weights,
            .output = layer.image_of_output(image) + copy * problem.x.out * chip.npu.atom_bytes,
            .operands = {fb::NpuBase::Data},
            .out_surface_atoms = layer.out.shape.count(2, 4),
            .stages = {.scaling = {{.factor = 0}}}};
        for (const ConvTile& tile : tiles_of(chip, problem))
          chip.encode_convolution(pass, tile, code);
        code.microseconds += chip.costs.convolution(problem, false);
      }
    }
  }

  static Padding padding(const Layer& layer) {
    return {round_up(layer.out.shape[1], layer.chip.kernel_group(Type::I8, false))};
  }

 private:
  // For each axis, how often the table repeats each position in turn; 0 if it does anything else.
  static Shape repeats_of(const fb::RemapT& remap, const Shape& shape) {
    Shape repeats;
    for (int axis = 0; axis < shape.rank(); ++axis) {
      const std::vector<int32_t>& source = remap.axes[axis]->source;
      int64_t count = std::ssize(source) % shape[axis] != 0 ? 0 : std::ssize(source) / shape[axis];
      for (int64_t i = 0; count > 0 && i < std::ssize(source); ++i) {
        if (source[i] != i / count) count = 0;
      }
      repeats.push_back(source.empty() ? 1 : count);
    }
    return repeats;
  }

  static TensorType identity_type(int64_t channels) {
    return {Type::I8, {channels, channels, 1, 1}};
  }

  static npu::PackedShape packed_identity(const Chip& chip, int64_t channels) {
    return chip.npu.packed_shape(fb::NpuWeights::Direct, identity_type(channels), {});
  }

  // To repeat pixels rather than rows, each pixel is taken as a row of its own.
  static ConvProblem problem_of(const Chip& chip, const Shape& shape, int axis, int64_t copies) {
    const npu::PackedShape packed = packed_identity(chip, shape[1]);
    const int64_t width = axis == 3 ? 1 : shape[3];
    const int64_t rows = shape.count(2, 4) / width;
    return {.type = Type::I8,
            .in_channels = shape[1],
            .kernels = packed.kernels,
            .kernel_bytes = packed.channels,
            .y = {rows, rows, 1, 1, 1, 0},
            .x = {width, width, 1, 1, 1, 0},
            .out_row_atoms = copies * width};
  }

  // The operands, then the weights, whose address it gives.
  static Address store_identity(const Chip& chip, int64_t channels, fb::NpuCodeT& code) {
    const npu::PackedShape packed = packed_identity(chip, channels);
    std::vector<int8_t> identity(channels * channels);
    for (int64_t c = 0; c < channels; ++c) identity[c * channels + c] = 1;
    code.data = chip.int8_operands(std::vector<int32_t>(channels),
                                   std::vector<int16_t>(channels, 1), packed.kernels);
    const Address weights{fb::NpuBase::Data, 0, std::ssize(code.data)};
    code.data.resize(weights.offset + packed.bytes);
    chip.npu.pack_weights(fb::NpuWeights::Direct,
                          View::dense(identity_type(channels), identity.data()), {},
                          reinterpret_cast<std::byte*>(&code.data[weights.offset]));
    return weights;
  }
};

}  // namespace

extern const LayerKind kUpsampling = define_layer<Upsampling>(kInt8Only);

}  // namespace knap::rockchip
