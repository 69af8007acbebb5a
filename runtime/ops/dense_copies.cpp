#include "runtime/ops/dense_copies.h"

#include "runtime/core/buffer.h"
#include "runtime/ops/strided.h"

namespace knap {
namespace {

class OnDenseCopies : public Kernel {
 public:
  OnDenseCopies(const fb::OpUnion& op, const Setup& setup) {
    require(setup.in.size() == 1 && setup.out.size() == 1, "it needs dense tensors");
    const View in = View::dense(setup.in[0]), out = View::dense(setup.out[0]);
    kernel_ = op_def(op).prepare(op, {{&in, 1}, {&out, 1}, setup.kernels});
    in_at_ = round_up(kernel_->scratch_bytes(), kAlignment);
    out_at_ = in_at_ + (setup.in[0].is_dense() ? 0 : round_up(in.bytes(), kAlignment));
    end_ = out_at_ + (setup.out[0].is_dense() ? 0 : out.bytes());
  }

  int64_t scratch_bytes() const override { return end_; }

  void run(const Call& call) const override {
    const auto dense = [&](const View& view, int64_t at) {
      return View::dense(view, view.is_dense() ? view.data : call.scratch(0) + at);
    };
    const View in = dense(call.in[0], in_at_), out = dense(call.out[0], out_at_);
    if (in.data != call.in[0].data) copy_view(call.in[0], in, call.pool);
    Call inner = call;
    inner.in = {&in, 1};
    inner.out = {&out, 1};
    kernel_->run(inner);
    if (out.data != call.out[0].data) copy_view(out, call.out[0], call.pool);
  }

 private:
  std::unique_ptr<Kernel> kernel_;
  int64_t in_at_ = 0, out_at_ = 0, end_ = 0;  // in the first worker's scratch memory
};

}  // namespace

std::unique_ptr<Kernel> on_dense_copies(const fb::OpUnion& op, const Setup& setup) {
  return std::make_unique<OnDenseCopies>(op, setup);
}

}  // namespace knap
