#include "runtime/kernels/dispatch.h"

#include <cstdlib>
#include <string>

#include "runtime/core/error.h"

#if defined(__x86_64__)
#include <cpuid.h>
#elif defined(__aarch64__) || defined(__arm__)
#include <sys/auxv.h>

#include "runtime/kernels/arm/variants.h"
#endif

namespace knap::kernels {

std::vector<const Kernels*> supported() {
  std::vector<const Kernels*> variants{&kScalar};
#if defined(__x86_64__)
  if (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma")) {
    variants.push_back(&kAvx2);
    // Older compilers have no name for it.
    constexpr unsigned kHasAvxVnni = 1U << 4;
    unsigned features = 0, unused = 0;
    __get_cpuid_count(7, 1, &features, &unused, &unused, &unused);
    if ((features & kHasAvxVnni) != 0) variants.push_back(&kAvxVnni);
  }
  if (__builtin_cpu_supports("avx512vnni") && __builtin_cpu_supports("avx512vbmi") &&
      __builtin_cpu_supports("avx512bw") && __builtin_cpu_supports("avx512dq") &&
      __builtin_cpu_supports("avx512vl")) {
    variants.push_back(&kAvx512Vnni);
  }
#elif defined(__aarch64__)
  variants.push_back(&kNeon);
  if ((~getauxval(AT_HWCAP) & (kHasDotProduct | kHasHalves)) == 0)
    variants.push_back(&sdot_kernels());
#elif defined(__arm__)
  if ((getauxval(AT_HWCAP) & kHasNeon) != 0) variants.push_back(&kNeon);
#endif
  return variants;
}

const Kernels& chosen() {
  const std::vector<const Kernels*> variants = supported();
  const char* forced = std::getenv("KNAPPER_ISA");
  if (forced == nullptr || *forced == '\0') return *variants.back();
  std::string names;
  for (const Kernels* variant : variants) {
    if (std::string_view(variant->name) == forced) return *variant;
    names += join_text(names.empty() ? "" : ", ", variant->name);
  }
  fail(KNAP_ERROR_ARGUMENT, "KNAPPER_ISA is '", forced, "', but this CPU runs only ", names);
}

}  // namespace knap::kernels
