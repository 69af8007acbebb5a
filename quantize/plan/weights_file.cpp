#include "quantize/plan/weights_file.h"

#include <charconv>
#include <cmath>
#include <cstring>

#include "runtime/core/mapped_file.h"
#include "support/write_file.h"

namespace knap::quantize {
namespace {

uint64_t checksum_of_gains(const Plan& plan) {
  Checksum sum;
  for (const auto& entry : plan.gains) sum.add(std::as_bytes(std::span(entry.second)));
  return sum.number();
}

std::string checksum_of(std::span<const std::byte> bytes) {
  Checksum sum;
  sum.add(bytes);
  return sum.text();
}

}  // namespace

void Checksum::add(std::span<const std::byte> bytes) {
  for (const std::byte byte : bytes) state_ = (state_ ^ static_cast<uint8_t>(byte)) * 0x100000001b3;
}

std::string Checksum::text() const {
  std::array<char, 16> digits{};
  return {digits.data(), std::to_chars(digits.begin(), digits.end(), state_, 16).ptr};
}

std::string write_weights(const std::string& path, const std::vector<WeightSlot>& slots,
                          const Plan& plan) {
  std::vector<std::byte> file;
  const auto put = [&]<class T>(const std::vector<T>& numbers) {
    const auto bytes = std::as_bytes(std::span(numbers));
    file.insert(file.end(), bytes.begin(), bytes.end());
  };
  put(std::vector{checksum_of_gains(plan)});
  for (const WeightSlot& slot : slots) {
    const auto tuned = plan.weights.find(slot.layer);
    put(std::vector{tuned == plan.weights.end() ? 0U : 1U});
    if (tuned == plan.weights.end()) continue;
    put(tuned->second.weights);
    put(tuned->second.bias);
  }
  io::write_file(path, {file});
  return checksum_of(file);
}

void read_weights(const std::string& path, const std::string& checksum,
                  const std::vector<WeightSlot>& slots, Plan& plan) {
  const MappedFile file(path);
  std::span<const std::byte> rest = file.bytes();
  const char* const damaged = "it is damaged, or was saved with other ranges";
  require(checksum_of(rest) == checksum, damaged);
  const auto take = [&]<class T>(std::vector<T> numbers) {
    const auto bytes = std::as_writable_bytes(std::span(numbers));
    require(bytes.size() <= rest.size(), damaged);
    std::ranges::copy(rest.first(bytes.size()), bytes.begin());
    rest = rest.subspan(bytes.size());
    return numbers;
  };
  require(take(std::vector<uint64_t>(1))[0] == checksum_of_gains(plan),
          "they were tuned for other gains, and the gains have been edited");
  const auto take_floats = [&](size_t count) {
    std::vector<float> numbers = take(std::vector<float>(count));
    require(std::ranges::all_of(numbers, [](float x) { return std::isfinite(x); }), damaged);
    return numbers;
  };
  for (const WeightSlot& slot : slots) {
    if (take(std::vector<uint32_t>(1))[0] != 0)
      plan.weights[slot.layer] = {take_floats(slot.weights), take_floats(slot.biases)};
  }
  require(rest.empty(), damaged);
}

}  // namespace knap::quantize
