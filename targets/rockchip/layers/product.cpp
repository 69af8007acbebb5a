// A matrix product whose second operand the CPU has packed as a convolution's weights.
#include "runtime/ops/packed_product.h"
#include "targets/rockchip/layers/layer.h"

namespace knap::rockchip {
namespace {

class Product {
 public:
  static bool takes(const fb::OpUnion& op) { return op.type == fb::Op::PackedProduct; }

  static Offer offer(const Question& question) {
    constexpr int64_t kMostChannels = 4096;
    const ConvProblem problem = problem_of(question);
    const int64_t tiles =
        problem.in_channels > kMostChannels ? 0 : std::ssize(tiles_of(question.chip, problem));
    if (tiles == 0) return refusal("the NPU multiplies rows of up to ", kMostChannels, " values");
    Offer offer = npu_offer(time_of(question), question.out.shape[0] * tiles);
    offer.divides = question.out.shape[1] == problem.kernels || question.out.shape[0] == 1;
    return offer;
  }

  static void schedule(const Layer& layer, fb::NpuCodeT& code) {
    const ConvProblem problem = problem_of(layer);
    code.data.assign(problem.kernels * sizeof(float), 0);  // the biases
    for (int64_t image = 0; image < layer.out.shape[0]; ++image) {
      const ConvPass pass{.problem = problem,
                          .real_kernels = layer.out.shape[1],
                          .input = layer.image_of_input(0, image),
                          .weights = layer.image_of_input(1, image),
                          .output = layer.image_of_output(image),
                          .operands = {fb::NpuBase::Data},
                          .out_surface_atoms = layer.out.shape.count(2, 4),
                          .stages = {.scaling = Stages::Scaling{}}};
      for (const ConvTile& tile : tiles_of(layer.chip, problem))
        layer.chip.encode_convolution(pass, tile, code);
    }
    code.microseconds += time_of(layer);
  }

  static Padding padding(const Layer& layer) {
    return {problem_of(layer).kernels - round_up(layer.out.shape[1], layer.out.lanes)};
  }

 private:
  static ConvProblem problem_of(const Layer& layer) {
    const Shape& x = layer.in[0].shape;
    return {.type = Type::F16,
            .in_channels = x[1],
            .kernels = round_up(layer.out.shape[1], kPackedGroup),
            .kernel_bytes = packed_depth(x[1]) * element_bytes(Type::F16),
            .y = {x[2], x[2], 1, 1, 1, 0},
            .x = {x[3], x[3], 1, 1, 1, 0},
            .out_row_atoms = x[3],
            .rows = layer.rows};
  }

  static float time_of(const Layer& layer) {
    return static_cast<float>(layer.out.shape[0]) *
           layer.chip.costs.convolution(problem_of(layer), false);
  }
};

}  // namespace

extern const LayerKind kProduct = define_layer<Product>(kInt8AndFp16);

}  // namespace knap::rockchip
