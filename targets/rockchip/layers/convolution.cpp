// Direct, grouped and depthwise convolutions, with their activation and residual.
#include <bit>
#include <cmath>

#include "runtime/core/half.h"
#include "targets/rockchip/arithmetic/half_table.h"
#include "targets/rockchip/arithmetic/lut.h"
#include "targets/rockchip/arithmetic/requant.h"
#include "targets/rockchip/layers/layer.h"

namespace knap::rockchip {
namespace {

class Convolution {
 public:
  static bool takes(const fb::OpUnion& op) { return op.type == fb::Op::Conv; }

  static Offer offer(const Question& question) {
    const Chip& chip = question.chip;
    const ConvShape shape = shape_of(question);
    if (const char* sentence = first_broken(chip.conv_limits, shape)) return refusal(sentence);
    const bool is_quantized = question.graph[question.node.outputs[0]].type == Type::I8;
    const auto arithmetic =
        is_quantized ? arithmetic_of(chip.arithmetic, question.graph, question.node) : std::nullopt;
    if (is_quantized && !arithmetic)
      return refusal("its scales are outside the range of the NPU's multipliers");

    const Convolution conv(question);
    const bool has_half_table = !conv.is_int8() && half_table_offset(ir::Curve::of(shape.op));
    if (!conv.is_int8() && !conv.has_stages_for(has_half_table))
      return refusal("in FP16 the NPU has no form of its activation");
    const ConvProblem problem = conv.pass(0).problem;
    const int64_t passes = shape.in.shape[0] * conv.groups();
    const int64_t tiles = std::ssize(tiles_of(chip, problem));
    const bool has_lut = has_half_table || (arithmetic && arithmetic->requant.lut != nullptr);
    Offer offer = npu_offer(static_cast<float>(passes) * chip.costs.convolution(problem, has_lut),
                            passes * tiles);
    offer.divides = shape.in.shape[0] == 1;
    if (tiles == 0)
      offer.why_not = "one window with its weights does not fit the NPU's on-chip buffer";
    if (conv.packed_.bytes > INT32_MAX)
      offer.why_not = "its weights are too large for the NPU's 32-bit addresses";
    if (const char* sentence = first_broken(chip.proven_convolutions, shape)) {
      offer.unproven = sentence;
    } else if (has_half_table) {
      offer.unproven =
          "an FP16 table whose results are held with an offset is not proven on silicon";
    } else if (has_lut && !chip.shortcuts.fused_tables) {
      offer.unproven = "a table inside a convolution is not proven on silicon";
    } else if (conv.pairs_rows()) {
      offer.unproven = "computing two rows at once is not proven on silicon";
    }
    return offer;
  }

  static std::optional<ir::ValueId> lower(const Chip& chip, ir::Graph& graph,
                                          const ir::Node& node) {
    if (graph[node.outputs[0]].type != Type::I8 || node.as<fb::ConvT>()->npu_requant != nullptr)
      return std::nullopt;
    std::optional<ConvArithmetic> arithmetic = arithmetic_of(chip.arithmetic, graph, node);
    return arithmetic ? std::optional(add_lowered(graph, node, std::move(*arithmetic)))
                      : std::nullopt;
  }

  static void schedule(const Layer& layer, fb::NpuCodeT& code) {
    const Convolution conv(layer);
    code.weights = conv.form_;
    if (conv.is_int8()) conv.store_int8_operands(code);
    const Stages halves = conv.is_int8() ? Stages() : conv.store_half_stages(code);
    for (int64_t image = 0; image < layer.out.shape[0]; ++image) {
      ConvPass pass = conv.pass(image);
      pass.stages = conv.is_int8() ? conv.int8_stages() : halves;
      if (conv.has_residual())
        pass.stages.combination.value().tensor = layer.image_of_input(3, image);
      std::vector<ConvTile> tiles = tiles_of(layer.chip, pass.problem);
      for (int64_t group = 0; group < conv.groups(); ++group) {
        for (ConvTile& tile : tiles) {
          layer.chip.encode_convolution(pass, tile, code);
          tile.first_kernel += pass.problem.kernels;
        }
        pass.input.offset +=
            pass.problem.in_channels * pass.input.pitch * element_bytes(layer.out.type);
        code.microseconds += layer.chip.costs.convolution(pass.problem, !code.lut.empty());
      }
    }
    if (layer.chip.npu.doubts_lut && !code.lut.empty()) code.without_lut = without_lut(layer);
  }

  static Padding padding(const Layer& layer) {
    const Convolution conv(layer);
    const auto beyond = [&](int64_t padded, int64_t channels) {
      return padded - round_up(channels, layer.out.lanes);
    };
    Padding padding{
        .written = conv.pairs_rows() ? 0 : beyond(conv.packed_.kernels, layer.out.shape[1]),
        .by_depthwise = conv.shape_.depthwise()};
    if (conv.is_int8())
      padding.read[0] = beyond(conv.packed_.channels, conv.shape_.weights.shape[1]);
    if (conv.shape_.depthwise()) padding.read[0] = padding.written;
    if (conv.has_residual()) padding.read[3] = padding.written;
    return padding;
  }

 private:
  explicit Convolution(const Layer& layer)
      : layer_(layer),
        shape_(shape_of(layer)),
        form_(choose_form()),
        packed_(layer.chip.npu.packed_shape(form_, shape_.weights, shape_.op)) {}

  static ConvShape shape_of(const Layer& layer) {
    return {*layer.op.AsConv(), layer.in[0], layer.in[1], layer.out};
  }

  static std::unique_ptr<fb::NpuFallbackT> without_lut(const Layer& layer) {
    fb::OpUnion op = layer.op;
    fb::NpuRequantT& requant = *op.AsConv()->npu_requant;
    auto fallback =
        std::make_unique<fb::NpuFallbackT>(fallback_for(layer.chip.arithmetic, requant));
    requant.lut = nullptr;
    requant.low = INT32_MIN;
    requant.output = fallback->output;
    fallback->code = std::make_unique<fb::NpuCodeT>(encode({layer.chip, op, layer.in, layer.out}));
    return fallback;
  }

  static const char* first_broken(std::span<const ConvLimit> limits, const ConvShape& shape) {
    for (const ConvLimit& limit : limits) {
      if (!limit.holds(shape)) return limit.sentence;
    }
    return nullptr;
  }

  bool is_int8() const { return shape_.in.type == Type::I8; }
  bool has_residual() const { return shape_.op.residual != fb::Residual::None; }
  // Each takes tasks of its own.
  int64_t groups() const { return shape_.depthwise() ? 1 : shape_.op.groups; }
  bool pairs_rows() const { return form_ == fb::NpuWeights::RowPairs; }

  // A layer with half a group of kernels computes two output rows at once.
  fb::NpuWeights choose_form() const {
    if (shape_.depthwise()) return fb::NpuWeights::Depthwise;
    const int64_t stride = shape_.op.strides[0];
    // The taller kernel stays within the sizes and strides that are known to be used.
    const bool pairs = layer_.chip.shortcuts.row_pairs && is_int8() && !has_residual() &&
                       shape_.out.shape[1] <= shape_.out.lanes && shape_.out.shape[2] % 2 == 0 &&
                       shape_.op.dilations[0] == 1 && stride <= 2 && stride <= shape_.extent(0) &&
                       shape_.extent(0) + stride <= 5;
    return pairs ? fb::NpuWeights::RowPairs : fb::NpuWeights::Direct;
  }

  // Without its stages.
  ConvPass pass(int64_t image) const {
    const fb::ConvT& op = shape_.op;
    const auto axis = [&](int i) {
      return Axis{shape_.in.shape[i + 2], shape_.out.shape[i + 2], shape_.weights.shape[i + 2],
                  op.strides[i],          op.dilations[i],         op.pads[i]};
    };
    const int64_t width = shape_.out.shape[3];
    ConvPass pass{.problem = {shape_.in.type, shape_.depthwise(), shape_.in.shape[1] / groups(),
                              packed_.kernels / groups(), packed_.bytes / packed_.kernels, axis(0),
                              axis(1), width, has_residual(), layer_.rows},
                  .pad_bits = is_int8() ? uint16_t{static_cast<uint8_t>(op.pad_value)}
                                        : float_to_half(op.pad_half),
                  .real_kernels = shape_.out.shape[1],
                  .input = layer_.image_of_input(0, image),
                  .weights = {fb::NpuBase::Weights},
                  .output = layer_.image_of_output(image),
                  .operands = {fb::NpuBase::Data},
                  .out_surface_atoms = layer_.out.pitch(),
                  .operand_kernels = packed_.kernels};
    pass.problem.in_surface_atoms = layer_.in[0].pitch();
    if (pairs_rows()) {
      // The group's second surface is the next row of the one real surface.
      pass.problem.y.kernel = packed_.rows;
      pass.problem.y.stride *= 2;
      pass.problem.y.out /= 2;
      pass.problem.rows = {layer_.rows.first / 2, layer_.rows.end / 2};
      pass.problem.out_row_atoms = 2 * width;
      pass.out_surface_atoms = width;
      pass.real_kernels = packed_.kernels;
    }
    return pass;
  }

  void store_int8_operands(fb::NpuCodeT& code) const {
    const fb::NpuRequantT& requant = *shape_.op.npu_requant;
    std::vector<int32_t> bias(layer_.in[2].as<int32_t>(),
                              layer_.in[2].as<int32_t>() + shape_.out.shape[1]);
    std::vector<int16_t> multipliers = requant.multipliers;
    const auto repeat = [half = shape_.out.lanes](auto& values) {
      values.resize(2 * half);
      std::copy_n(values.begin(), half, values.begin() + half);
    };
    if (pairs_rows()) {
      repeat(bias);
      repeat(multipliers);
    }
    code.data = layer_.chip.int8_operands(
        {bias, multipliers, packed_.kernels, shape_.depthwise(), requant.shift});
    if (requant.lut != nullptr) code.lut = requant.lut->entries;
  }

  Stages int8_stages() const {
    const fb::NpuRequantT& requant = *shape_.op.npu_requant;
    Stages stages{.scaling = {{.factor = 0, .shift = requant.shift}}, .output = requant.output};
    if (requant.lut != nullptr) {
      stages.table = {layer_.chip.arithmetic.interpolates_lut ? 1 : kLutStep, requant.lut->slope};
    } else if (requant.low == 0) {
      stages.relu = {requant.high == INT32_MAX ? std::nullopt
                                               : std::optional<uint32_t>(requant.high)};
    }
    if (has_residual()) {
      stages.combination = {fb::BinaryKind::Add, {}, requant.residual_zero, requant.residual_gain};
    }
    return stages;
  }

  bool has_stages_for(bool has_table) const {
    const fb::ConvT& op = shape_.op;
    const bool is_plain = op.activation.kind() == fb::UnaryKind::Identity || is_relu(op.activation);
    // Nobody has shown one task doing both a LUT and a sum, and a depthwise one adds wrongly.
    if (has_residual())
      return is_plain && op.slopes.empty() && op.result_gain == 1 && !shape_.depthwise();
    const auto is_half = [](float slope) { return std::abs(slope) <= kLargestHalf; };
    const bool leaks =
        op.activation.kind() == fb::UnaryKind::LeakyRelu && is_half(op.activation.alpha());
    return has_table ||
           ((is_plain || leaks) && op.result_gain == 1 && std::ranges::all_of(op.slopes, is_half));
  }

  // Its data is the biases, then any slopes.
  Stages store_half_stages(fb::NpuCodeT& code) const {
    const fb::ConvT& op = shape_.op;
    code.data.assign(layer_.in[2].as<uint8_t>(), layer_.in[2].as<uint8_t>() + layer_.in[2].bytes());
    code.data.resize(packed_.kernels * sizeof(float));
    Stages stages{.scaling = Stages::Scaling{}};
    if (is_relu(op.activation)) {
      const float limit = op.activation.beta();
      stages.relu = {std::isinf(limit) ? std::nullopt
                                       : std::optional(std::bit_cast<uint32_t>(limit))};
    } else if (op.activation.kind() == fb::UnaryKind::LeakyRelu) {
      stages.leak = {op.activation.alpha()};
    } else if (op.activation.kind() != fb::UnaryKind::Identity) {
      HalfLut lut = half_table(ir::Curve::of(op));
      code.lut = std::move(lut.entries);
      stages.half_table = lut.stage;
    } else if (!op.slopes.empty()) {
      stages.leak = {.slopes = Address{fb::NpuBase::Data, 0, std::ssize(code.data)}};
      std::vector<uint16_t> halves(packed_.kernels);
      std::ranges::transform(op.slopes, halves.begin(), float_to_half);
      const auto* bytes = reinterpret_cast<const uint8_t*>(halves.data());
      code.data.insert(code.data.end(), bytes, bytes + 2 * halves.size());
    }
    if (has_residual()) stages.combination = {fb::BinaryKind::Add};
    if (op.residual == fb::Residual::BeforeActivation)
      stages.combination.value().relu = std::exchange(stages.relu, std::nullopt);
    return stages;
  }

  const Layer& layer_;
  ConvShape shape_;
  fb::NpuWeights form_;
  npu::PackedShape packed_;
};

}  // namespace

extern const LayerKind kConvolution = define_layer<Convolution>(kInt8AndFp16);

}  // namespace knap::rockchip
