#include <cmath>

#include "runtime/ops/strided.h"

namespace knap {
namespace {

class Softmax : public Kernel {
 public:
  static Types infer(const fb::SoftmaxT& op, const Types& in) {
    require_inputs(in, 1);
    require_type(in[0], {Type::F32});
    require_axis(in[0], op.axis);
    return in;
  }

  Softmax(const fb::SoftmaxT& op, const Setup& setup)
      : logarithm_(op.logarithm),
        size_(setup.in[0].shape[op.axis]),
        step_(setup.in[0].shape.count(op.axis + 1, setup.in[0].shape.rank())) {}

  int64_t scratch_bytes() const override { return size_ * int64_t{sizeof(float)}; }

  void run(const Call& call) const override {
    for_ranges(call.pool, call.in[0].shape.count() / size_, 4 * size_,
               [&](int64_t first, int64_t end, int worker) {
                 auto* powers = reinterpret_cast<float*>(call.scratch(worker));
                 for (int64_t line = first; line < end; ++line) {
                   const int64_t start = line / step_ * size_ * step_ + line % step_;
                   const float* in = call.in[0].as<float>() + start;
                   float* out = call.out[0].as<float>() + start;
                   float highest = in[0];
                   for (int64_t i = 0; i < size_; ++i) highest = std::max(highest, in[i * step_]);
                   for (int64_t i = 0; i < size_; ++i) powers[i] = in[i * step_] - highest;
                   call.kernels.activate({kernels::Curve::kExp}, powers, powers, size_);
                   double sum = 0;
                   for (int64_t i = 0; i < size_; ++i) sum += powers[i];
                   const auto factor = static_cast<float>(logarithm_ ? std::log(sum) : 1 / sum);
                   for (int64_t i = 0; i < size_; ++i)
                     out[i * step_] =
                         logarithm_ ? in[i * step_] - highest - factor : powers[i] * factor;
                 }
               });
  }

 private:
  bool logarithm_;
  int64_t size_;
  int64_t step_;
};

}  // namespace

extern const OpDef kSoftmaxOp = define_op<fb::SoftmaxT, Softmax>(kDenseOnly);

}  // namespace knap
