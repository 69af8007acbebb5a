// The kernels that an application registers, and the operator that calls them.
#include "runtime/c_handles.h"

namespace knap {
namespace {

struct Registration {
  std::string name;
  knap_kernel kernel;
  void* user;
  const Registration* older;
};

// Entries are never freed, so that runs need no lock.
std::atomic<const Registration*> newest_registration = nullptr;

class UserKernelCall : public Kernel {
 public:
  static Types infer(const fb::UserKernelT& op, const Types& in) {
    require(!in.empty() && !op.outputs.empty(), "a kernel needs an input and an output");
    Types out(op.outputs.size());
    for (size_t i = 0; i < out.size(); ++i) out[i] = port_type(*op.outputs[i]);
    return out;
  }

  UserKernelCall(const fb::UserKernelT& op, const Setup& setup)
      : name_(op.name),
        operands_(std::ssize(setup.in) + std::ssize(setup.out)),
        attributes_(op.attributes.size()) {
    for (size_t i = 0; i < attributes_.size(); ++i) {
      const fb::KernelAttributeT& each = *op.attributes[i];
      attributes_[i] = {each.name.c_str(), each.text.c_str(), each.numbers.data(),
                        each.numbers.size()};
    }
  }

  int64_t scratch_bytes() const override { return operands_ * int64_t{sizeof(knap_tensor)}; }

  // Looked up only now, so that the compiler and `inspect` can load the model without it.
  void run(const Call& call) const override {
    const Registration* found = newest_registration;
    while (found != nullptr && found->name != name_) found = found->older;
    if (found == nullptr) {
      fail(KNAP_ERROR_ARGUMENT, "there is no kernel for ", name_,
           "; call knap_register_kernel() or Python's load_kernels() first, or give `knapper` "
           "--kernel-library");
    }
    auto* const tensors = reinterpret_cast<knap_tensor*>(call.scratch(0));
    knap_tensor* next = tensors;
    for (const auto& views : {call.in, call.out}) {
      for (const View& view : views) {
        *next++ = {static_cast<knap_type>(view.type), static_cast<size_t>(view.shape.rank()),
                   view.shape.begin(), static_cast<size_t>(view.shape.count()), view.data};
      }
    }
    const knap_kernel_call arguments{tensors,         call.in.size(),     tensors + call.in.size(),
                                     call.out.size(), attributes_.data(), attributes_.size(),
                                     found->user};
    if (const char* problem = found->kernel(&arguments)) fail(KNAP_ERROR_INPUT, problem);
  }

 private:
  const std::string& name_;
  int64_t operands_;
  std::vector<knap_attribute> attributes_;
};

}  // namespace

extern const OpDef kUserKernelOp =
    define_op<fb::UserKernelT, UserKernelCall>(kDenseOnly | kNeverFolded);

}  // namespace knap

knap_status knap_register_kernel(const char* domain, const char* name, knap_kernel kernel,
                                 void* user) {
  using knap::given;
  return knap::guarded([&] {
    std::string full = given(domain, "domain");
    if (!full.empty()) full += '.';
    full += given(name, "name");
    auto* entry = new knap::Registration{std::move(full), given(kernel, "kernel"), user,
                                         knap::newest_registration};
    while (!knap::newest_registration.compare_exchange_weak(entry->older, entry)) continue;
  });
}
