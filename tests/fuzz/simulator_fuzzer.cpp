// Runs command words on the simulator, with no check in front of it. An input is kBuffers pairs of
// a 32-bit address and size, then the words; or, if it starts with '{', a job.json.
#include <cstring>

#include "runtime/core/error.h"
#include "runtime/npu/chips/rk3588/registers.h"
#include "targets/rockchip/chips/rk3588/chip.h"
#include "targets/rockchip/chips/rk3588/sim/simulator.h"
#include "targets/rockchip/sim/job_folder.h"
#include "tests/fuzz/mutation.h"
#include "tests/support/temporary_folder.h"

namespace knap::test {
namespace {

using rockchip::JobFolder;

constexpr size_t kBuffers = 8;
constexpr uint32_t kMaxBufferBytes = 1 << 15;
constexpr uint32_t kWordsAddress = 0xf0000000;

bool is_json(const uint8_t* data, size_t size) { return size > 0 && data[0] == '{'; }

std::vector<uint64_t> words_of(const uint8_t* data, size_t size) {
  std::vector<uint64_t> words(size / sizeof(uint64_t));
  std::copy_n(data, words.size() * sizeof(uint64_t), reinterpret_cast<uint8_t*>(words.data()));
  return words;
}

JobFolder job_from_words(std::span<const uint64_t> input) {
  static const std::vector<int8_t> noise = Random(1).bytes(kMaxBufferBytes);
  JobFolder job;
  for (const uint64_t pair : input.first(kBuffers)) {
    const auto bytes = std::as_bytes(std::span(noise)).first((pair >> 32) % kMaxBufferBytes);
    job.buffers.push_back(
        {static_cast<uint32_t>(pair), bytes.size(), {bytes.begin(), bytes.end()}});
  }
  const auto words = input.subspan(kBuffers);
  std::vector<std::byte> commands;
  for (size_t first = 0, last = 0; last < words.size(); ++last) {
    if (words[last] >> 48 != npu::start_word(0) >> 48 && last + 1 < words.size()) continue;
    const auto task = std::as_bytes(words.subspan(first, last + 1 - first));
    job.tasks.push_back({static_cast<uint32_t>(kWordsAddress + commands.size()),
                         static_cast<uint32_t>(last + 1 - first)});
    commands.insert(commands.end(), task.begin(), task.end());
    commands.resize(round_up(std::ssize(commands), rk3588::kAtomBytes));
    first = last + 1;
  }
  job.buffers.push_back({kWordsAddress, commands.size(), commands});
  job.output_address = kWordsAddress;
  return job;
}

void replay_folder(std::string_view json) {
  static const TemporaryFolder folder;
  static const std::string bytes = folder.write("a.bin", std::string(64, '\1'));
  folder.write("job.json", json);
  const JobFolder job = rockchip::read_job_folder(folder.path());
  if (!job.expected.empty()) rockchip::compare_output(job, job.buffers[0].bytes);
  const auto is_small = [](const auto& buffer) { return buffer.size <= kMaxBufferBytes; };
  if (std::ranges::all_of(job.buffers, is_small)) rockchip::run_job(rk3588::chip(), job);
}

}  // namespace
}  // namespace knap::test

// NOLINTNEXTLINE(readability-identifier-naming)
extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  using namespace knap::test;
  try {
    const std::vector<uint64_t> words = words_of(data, size);
    if (is_json(data, size)) {
      replay_folder({reinterpret_cast<const char*>(data), size});
    } else if (words.size() > kBuffers) {
      knap::rk3588::register_table().disassemble(std::span(words).last(kBuffers));
      knap::rockchip::run_job(knap::rk3588::chip(), job_from_words(words),
                              {.ties_always_away = size % 2 != 0});
    }
  } catch (const knap::Error&) {
  }
  return 0;
}

// NOLINTNEXTLINE(readability-identifier-naming)
extern "C" size_t LLVMFuzzerCustomMutator(uint8_t* data, size_t size, size_t max_size,
                                          unsigned seed) {
  using namespace knap::test;
  Random random(seed);
  std::vector<uint64_t> words = words_of(data, size);
  if (is_json(data, size) || words.size() <= kBuffers || random.one_in(8))
    return LLVMFuzzerMutate(data, size, max_size);
  mutate_words(std::span(words).subspan(kBuffers), random);
  std::memcpy(data, words.data(), words.size() * sizeof(uint64_t));
  return size;
}
