#include "runtime/ops/packed_product.h"

#include "runtime/ops/half_blocks.h"
#include "runtime/ops/strided.h"

namespace knap {
namespace {

class PackedProduct : public Kernel {
 public:
  static Types infer(const fb::PackedProductT& op, const Types& in) {
    require_inputs(in, 2);
    require_type(in[0], {Type::F32, Type::F16});
    const Shape& x = in[0].shape;
    require(x.rank() == 4 && op.kernels > 0 && op.kernels < kMaxElements && x[1] > 0,
            "its sizes do not fit ", in[0]);
    const int64_t kernels = round_up(op.kernels, kPackedGroup);
    check_shape({kernels, x[1]});
    const Shape packed{x[0], kPackedLanes, kernels * packed_depth(x[1]) / kPackedLanes, 1};
    require(in[1] == TensorType{in[0].type, packed, in[0].lanes}, "weights ", in[1],
            " do not fit input ", in[0]);
    return {{in[0].type, {x[0], op.kernels, x[2], x[3]}, in[0].lanes}};
  }

  PackedProduct(const fb::PackedProductT& op, const Setup& setup)
      : kernels_(op.kernels), depth_(setup.in[0].shape[1]), stored_(packed_depth(depth_)) {
    require(setup.in[0].lanes == kPackedLanes, "its channel blocks have the wrong size");
  }

  // A band of pixels, a panel of weights, and their products.
  int64_t scratch_bytes() const override {
    return ((kBand + kColumns) * stored_ + kBand * kColumns) * int64_t{sizeof(float)};
  }

  void run(const Call& call) const override {
    const int64_t pixels = call.in[0].shape.count(2, 4);
    const int64_t bands = ceil_div(pixels, kBand);
    call.pool.run(call.in[0].shape[0] * bands, [&](int64_t item, int worker) {
      const int64_t first = item % bands * kBand;
      run_band(call, item / bands, first, std::min(kBand, pixels - first),
               reinterpret_cast<float*>(call.scratch(worker)));
    });
  }

 private:
  static constexpr int64_t kBand = 120, kColumns = kernels::kProductColumns;

  void run_band(const Call& call, int64_t image, int64_t first, int64_t pixels, float* rows) const {
    float* panel = rows + kBand * stored_;
    float* results = panel + kColumns * stored_;
    const View& out = call.out[0];
    const auto step = [](int64_t value) { return static_cast<ptrdiff_t>(value); };
    load_rows(call, call.in[0], image, first, pixels, rows, stored_);
    for (int64_t kernel = 0; kernel < kernels_; kernel += kColumns) {
      unpack(call, image, kernel, panel);
      call.kernels.multiply(
          {rows, step(stored_), 1, panel, results, kColumns, step(pixels), step(depth_), kColumns});
      for (int64_t c = kernel; c < std::min(kernel + kColumns, kernels_); c += out.lanes) {
        const int64_t block = image * out.strides[0] + c / out.lanes * out.strides[1];
        store_pixels(call, results + c - kernel, kColumns, out, block + first * out.lanes, pixels);
      }
    }
  }

  void unpack(const Call& call, int64_t image, int64_t first_kernel, float* panel) const {
    std::array<float, kPackedGroup * kPackedSlice> block{};
    for (int64_t column = 0; column < kColumns; column += kPackedGroup) {
      const int64_t group = first_kernel + column;
      for (int64_t start = 0; start < stored_; start += kPackedSlice) {
        const int64_t width = std::min(kPackedSlice, stored_ - start);
        const int64_t first =
            image * call.in[1].strides[0] + group * stored_ + start * kPackedGroup;
        if (group < kernels_) {
          load_pixels(call, call.in[1], first, kPackedGroup * width / kPackedLanes, block.data(),
                      kPackedLanes);
        }
        for (int64_t c = 0; c < width; ++c) {
          for (int64_t k = 0; k < kPackedGroup; ++k)
            panel[(start + c) * kColumns + column + k] = block[k * width + c];
        }
      }
    }
  }

  int64_t kernels_, depth_, stored_;
};

}  // namespace

extern const OpDef kPackedProductOp = define_op<fb::PackedProductT, PackedProduct>(kBlockedOnly);

}  // namespace knap
