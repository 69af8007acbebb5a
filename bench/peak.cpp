// Prints one core's peak multiply rates in GMAC/s, as JSON. speed.py builds it with -march=native.

#include <algorithm>
#include <chrono>
#include <cstddef>
#include <iostream>

namespace {

#if defined(__AVX512VNNI__)
constexpr std::size_t vector_bytes = 64;
#elif defined(__x86_64__)
constexpr std::size_t vector_bytes = 32;
#else
constexpr std::size_t vector_bytes = 16;
#endif

using Vector = float __attribute__((vector_size(vector_bytes)));

// Assembly, so that the compiler can neither merge nor drop the multiplies.
struct Int8 {
  static constexpr std::size_t multiplies = vector_bytes;

  static void step(Vector& sum, const Vector& factor) {
#if defined(__AVX512VNNI__)
    asm volatile("vpdpbusd %1, %1, %0" : "+v"(sum) : "v"(factor));
#elif defined(__AVXVNNI__)
    asm volatile("%{vex%} vpdpbusd %1, %1, %0" : "+x"(sum) : "x"(factor));
#elif defined(__x86_64__)
    asm volatile("vpmaddubsw %1, %1, %0; vpmaddwd %1, %0, %0" : "+x"(sum) : "x"(factor));
#elif defined(__ARM_FEATURE_DOTPROD)
    asm volatile("sdot %0.4s, %1.16b, %1.16b" : "+w"(sum) : "w"(factor));
#elif defined(__aarch64__)
    asm volatile("smlal %0.8h, %1.8b, %1.8b; smlal2 %0.8h, %1.16b, %1.16b"
                 : "+w"(sum)
                 : "w"(factor));
#endif
  }
};

struct Fp32 {
  static constexpr std::size_t multiplies = vector_bytes / sizeof(float);

  static void step(Vector& sum, const Vector& factor) {
#if defined(__aarch64__)
    asm volatile("fmla %0.4s, %1.4s, %1.4s" : "+w"(sum) : "w"(factor));
#else
    asm volatile("vfmadd231ps %1, %1, %0" : "+v"(sum) : "v"(factor));
#endif
  }
};

template <typename Multiply, typename... Sums>
double rate(Sums... sums) {
  constexpr int steps = 200'000;
  const Vector factor{};
  const auto start = std::chrono::steady_clock::now();
  for (int step = 0; step < steps; ++step) (Multiply::step(sums, factor), ...);
  const std::chrono::duration<double, std::nano> time = std::chrono::steady_clock::now() - start;
  return static_cast<double>(Multiply::multiplies * sizeof...(sums)) * steps / time.count();
}

// The best of many short trials, since interruptions only ever slow one down.
template <typename Multiply>
double peak() {
  const Vector z{};
  double best = 0;
  for (int trial = 0; trial < 200; ++trial) {
    // Twelve independent sums hide the instruction's latency.
    best = std::max(best, rate<Multiply>(z, z, z, z, z, z, z, z, z, z, z, z));
  }
  return best;
}

}  // namespace

int main() {
  std::cout << R"({"int8": )" << peak<Int8>() << R"(, "fp32": )" << peak<Fp32>() << "}\n";
}
