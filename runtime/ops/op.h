// What an operator gives the runtime and the compiler: its shape rule and its kernel.
// The loader reruns the rule on every step, so a kernel may trust whatever the rule checks.
#pragma once

#include <memory>
#include <optional>
#include <span>
#include <type_traits>
#include <vector>

#include "runtime/core/error.h"
#include "runtime/core/tensor.h"
#include "runtime/core/thread_pool.h"
#include "runtime/kernels/kernels.h"

namespace knap {

using Types = std::vector<TensorType>;

// At load. Only constants have data, which outlives the kernel, as do the attributes.
struct Setup {
  std::span<const View> in;
  std::span<const View> out;
  const kernels::Kernels& kernels;
};

// What a kernel notices in passing. The executor decides what follows from it.
struct Findings {
  // Of a blocked cast to or from FP16: the bits of the largest magnitude, and at least 1 unless
  // every value was zero.
  std::atomic<uint32_t> half_peak = 0;
  // A NaN became an integer.
  std::atomic<bool> lost_nan = false;
};

struct Call {
  std::span<const View> in;
  std::span<const View> out;
  const kernels::Kernels& kernels;
  ThreadPool& pool;
  std::byte* scratch_base;
  int64_t scratch_stride;
  Findings* findings = nullptr;  // only where they are wanted
  uint64_t run_number = 0;       // what noise differs by

  std::byte* scratch(int worker) const { return scratch_base + worker * scratch_stride; }
};

// Shared by all instances of a model. `run` allocates nothing, and is not called when every
// output is empty.
class Kernel {
 public:
  virtual ~Kernel() = default;
  virtual void run(const Call& call) const = 0;
  // For each worker.
  virtual int64_t scratch_bytes() const { return 0; }
};

// What an operator can work on, besides dense plain tensors.
enum Access : unsigned {
  kDenseOnly = 0,
  kStrided = 1,       // any strides
  kBlocked = 2,       // the blocked layout too
  kBlockedOnly = 6,   // runs on nothing else
  kInPlace = 8,       // the output may be an input of the same type
  kGaps = 16,         // between surfaces; any other that is not kStrided works on copies then
  kNeverFolded = 32,  // constant inputs do not make its result a constant
};

struct OpDef {
  fb::Op id;
  unsigned access;
  Types (*infer)(const fb::OpUnion& op, const Types& in);
  std::unique_ptr<Kernel> (*prepare)(const fb::OpUnion& op, const Setup& setup);
  // Null unless the output can be a strided view of the first input. Gives the view, if any.
  std::optional<View> (*view)(const fb::OpUnion& op, const View& in);
  // Null if it takes blocked inputs wherever it takes plain ones. Its rule has accepted the rest.
  bool (*takes_blocks)(const fb::OpUnion& op, const Types& in);

  bool allows(Access wanted) const { return (access & wanted) == wanted; }
};

const OpDef& op_def(const fb::OpUnion& op);

// The operator's rule, with the checks that all share.
Types infer_types(const fb::OpUnion& op, const Types& in);

// Of inputs that it would take if all were plain.
bool takes_blocks(const fb::OpUnion& op, const Types& in);

// Refuses operands that the operator does not take or give, then prepares it.
std::unique_ptr<Kernel> prepare_kernel(const fb::OpUnion& op, const Setup& setup);

void require_inputs(const Types& in, size_t count);
void require_type(const TensorType& tensor, std::initializer_list<Type> allowed);
void require_axis(const TensorType& tensor, int64_t axis);
kernels::Quant checked_quant(const fb::Quant& quant);
kernels::NpuOutput npu_output(const fb::NpuScale& scale);

// The attributes if `op` is an `Attributes`, such as fb::ConvT; else null.
template <class Attributes>
const Attributes* attributes_of(const fb::OpUnion& op) {
  return op.type == fb::OpUnionTraits<Attributes>::enum_value
             ? static_cast<const Attributes*>(op.value)
             : nullptr;
}

template <class Attributes, class Op>
class StatelessKernel : public Kernel {
 public:
  explicit StatelessKernel(const Attributes& attributes) : attributes_(attributes) {}
  void run(const Call& call) const override { Op::run(attributes_, call); }

 private:
  const Attributes& attributes_;
};

// `Op` has `static Types infer(attributes, in)`. It is either a Kernel made from
// (attributes, setup) or has `static void run(attributes, call)`. It may have a static `view`
// and `takes_blocks`.
template <class Attributes, class Op>
constexpr OpDef define_op(unsigned access) {
  OpDef def{fb::OpUnionTraits<Attributes>::enum_value, access};
  def.infer = [](const fb::OpUnion& op, const Types& in) -> Types {
    return Op::infer(*static_cast<const Attributes*>(op.value), in);
  };
  def.prepare = [](const fb::OpUnion& op,
                   [[maybe_unused]] const Setup& setup) -> std::unique_ptr<Kernel> {
    const auto& attributes = *static_cast<const Attributes*>(op.value);
    if constexpr (std::is_base_of_v<Kernel, Op>) {
      return std::make_unique<Op>(attributes, setup);
    } else {
      return std::make_unique<StatelessKernel<Attributes, Op>>(attributes);
    }
  };
  if constexpr (requires { &Op::view; }) {
    def.view = [](const fb::OpUnion& op, const View& in) {
      return Op::view(*static_cast<const Attributes*>(op.value), in);
    };
  }
  if constexpr (requires { &Op::takes_blocks; }) {
    def.takes_blocks = [](const fb::OpUnion& op, const Types& in) {
      return Op::takes_blocks(*static_cast<const Attributes*>(op.value), in);
    };
  }
  return def;
}

}  // namespace knap
