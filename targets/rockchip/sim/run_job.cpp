#include <cmath>

#include "runtime/core/buffer.h"
#include "runtime/core/half.h"
#include "targets/rockchip/sim/access.h"
#include "targets/rockchip/sim/job_folder.h"

namespace knap::rockchip {
namespace {

double value_at(JobFolder::Type type, const std::byte* bytes) {
  switch (type) {
    case JobFolder::Type::kInt8:
      return sim::load<int8_t>(bytes);
    case JobFolder::Type::kFp16:
      return half_to_float(sim::load<uint16_t>(bytes));
    default:
      return sim::load<int32_t>(bytes);
  }
}

JobResult run_tasks(const Chip& chip, const JobFolder& job, SimOptions options) {
  SimMemory memory;
  std::vector<Buffer> storage;
  for (const JobFolder::Buffer& buffer : job.buffers) {
    sim::expect(buffer.bytes.size() <= buffer.size, "the buffer at ", sim::hex(buffer.address),
                " is smaller than its contents");
    std::byte* bytes = storage.emplace_back(static_cast<int64_t>(buffer.size)).data();
    std::ranges::copy(buffer.bytes, bytes);
    memory.map(buffer.address, {bytes, buffer.size});
  }
  const auto output =
      memory.read(job.output_address, static_cast<int64_t>(job.output_size), "the job's output");
  const std::unique_ptr<SimCore> core = chip.simulate(memory, options);
  core->load_lut(job.lut);
  for (const JobFolder::Task& task : job.tasks) core->run_task(task.address, task.words);
  return {{output.begin(), output.end()}, core->warnings()};
}

}  // namespace

JobResult run_job(const Chip& chip, const JobFolder& job, SimOptions options) {
  // A job's maker may know of the LUT's fault, and mask the values that it spoils.
  if (!job.expected.empty() && !job.mask.empty()) {
    SimOptions lenient = options;
    lenient.shows_lut_fault = true;
    JobResult result = run_tasks(chip, job, lenient);
    if (compare_output(job, result.output).different == 0) return result;
  }
  return run_tasks(chip, job, options);
}

Comparison compare_output(const JobFolder& job, std::span<const std::byte> output) {
  require(job.expected.size() == output.size() &&
              (job.mask.empty() || job.mask.size() == output.size()),
          "the expected bytes or their mask differ in size from the output");
  const size_t step = job.type == JobFolder::Type::kInt8   ? 1
                      : job.type == JobFolder::Type::kFp16 ? 2
                                                           : 4;
  Comparison result;
  for (size_t at = 0; at + step <= output.size(); at += step) {
    if (!job.mask.empty() && job.mask[at] == std::byte{0}) continue;
    ++result.compared;
    const double got = value_at(job.type, &output[at]);
    const double wanted = value_at(job.type, &job.expected[at]);
    if (got == wanted || (std::isnan(got) && std::isnan(wanted))) continue;
    const double difference = std::isnan(got - wanted) ? INFINITY : std::abs(got - wanted);
    result.largest_difference = std::max(result.largest_difference, difference);
    if (difference > job.tolerance && result.different++ == 0) result.first_offset = at;
  }
  return result;
}

}  // namespace knap::rockchip
