#include "tools/compile/kernel_flags.h"

#include <dlfcn.h>

#include <filesystem>
#include <sstream>

#include "tools/common/arguments.h"

namespace knap::tools {
namespace {

using import::KernelOutput;

Type kernel_type_named(const std::string& name) {
  for (const Type type : fb::EnumValuesType()) {
    if (type != Type::None && to_text(type) == name) return type;
  }
  throw UsageError("--kernel: '" + name + "' is not a type; write it as in float32, int64 or bool");
}

KernelOutput parse_kernel_output(const std::string& text) {
  const size_t colon = text.find(':');
  const std::string shape = text.substr(0, colon);
  KernelOutput output;
  if (colon != std::string::npos) output.type = kernel_type_named(text.substr(colon + 1));
  constexpr std::string_view kLike = "input";
  if (!shape.starts_with(kLike)) {
    output.shape = parse_shape("--kernel", shape);
    return output;
  }
  const std::string digits = shape.substr(kLike.size());
  if (digits.empty() || digits.size() > 6 ||
      digits.find_first_not_of("0123456789") != std::string::npos)
    throw UsageError("--kernel: '" + shape + "' names no input; write it as in input0");
  output.like_input = std::stoul(digits);
  return output;
}

}  // namespace

std::vector<import::KernelOutput> parse_kernel_outputs(const std::string& value,
                                                       const std::string& text) {
  if (value == text || value.empty())
    throw UsageError("--kernel needs an operator and its outputs, as in my.domain.Op=1x8x4, not '" +
                     text + "'");
  std::vector<import::KernelOutput> outputs;
  std::istringstream parts(value);
  for (std::string part; std::getline(parts, part, ',');)
    outputs.push_back(parse_kernel_output(part));
  return outputs;
}

void load_kernel_library(const std::string& path) {
  // A bare name would be looked for among the system's libraries.
  void* library = dlopen((std::filesystem::path(".") / path).c_str(), RTLD_NOW);
  if (library == nullptr) {
    fail(KNAP_ERROR_FILE, "--kernel-library: ", dlerror(),
         "; build it for this machine with `cc -shared -fPIC`");
  }
  const auto entry = reinterpret_cast<knap_kernels_entry>(dlsym(library, "knap_kernels"));
  require(entry != nullptr, "--kernel-library ", path,
          " exports no knap_kernels(); add one, as knapper.h describes");
  require(entry(knap_register_kernel) == KNAP_OK, "--kernel-library ", path,
          ": its knap_kernels() failed. ", knap_last_error());
}

}  // namespace knap::tools
