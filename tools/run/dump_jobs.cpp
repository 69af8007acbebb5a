#include "tools/run/dump_jobs.h"

#include <fmt/core.h>

#include <cctype>
#include <map>
#include <set>

#include "runtime/npu/check/twin_check.h"

namespace knap::tools {
namespace {

using rockchip::JobFolder;
using Base = std::pair<fb::NpuBase, uint16_t>;

constexpr int64_t kPageBytes = 4096;

Base base_of(fb::NpuBase base, uint16_t operand) {
  return {base, npu::in_arena(base) ? operand : 0};
}

// Gives each of the layer's operands a buffer just large enough for what its tasks touch.
class JobBuilder {
 public:
  JobBuilder(const npu::Chip& chip, const npu::StepCode& layer, const Call& call)
      : chip_(chip), layer_(layer), call_(call) {}

  static size_t buffer_count(const npu::StepCode& layer) {
    std::set<Base> bases{{fb::NpuBase::Output, 0}};
    for (const npu::Reach& reach : layer.reach()) bases.insert(base_of(reach.base, reach.operand));
    return bases.size() + 2;  // for the commands, and for the chip's own tasks
  }

  JobFolder build() {
    const View& output = call_.out[0];
    const Base output_base{fb::NpuBase::Output, 0};
    std::map<Base, std::pair<int64_t, int64_t>> ranges{{output_base, {0, output.span_bytes()}}};
    for (const npu::Reach& reach : layer_.reach()) {
      auto& [begin, end] = ranges[base_of(reach.base, reach.operand)];
      begin = std::min(begin, reach.begin);
      end = std::max(end, reach.end);
    }
    for (const auto& [base, range] : ranges) {
      const auto [begin, end] = range;
      std::vector<std::byte> bytes = contents(base, end);
      bytes.insert(bytes.begin(), -begin, std::byte{});
      const int64_t size = std::max<int64_t>(end - begin, std::ssize(bytes));
      addresses_[base] = add_buffer(std::move(bytes), size) - begin;
    }
    add_commands();
    job_.chip = chip_.name;
    // For a kernel that does not leave the loading to the tasks.
    if (chip_.doubts_lut) job_.lut = layer_.code().lut;
    job_.output_address = addresses_[output_base];
    expect(output);
    return std::move(job_);
  }

 private:
  std::vector<std::byte> contents(const Base& base, int64_t end) const {
    if (base.first == fb::NpuBase::Input) return inputs_from(call_.in[base.second].data, end);
    if (base.first == fb::NpuBase::Data) {
      const auto data = std::as_bytes(std::span(layer_.code().data));
      return {data.begin(), data.end()};
    }
    if (base.first == fb::NpuBase::Output)
      return inputs_from(call_.out[0].data, call_.out[0].span_bytes());
    std::vector<std::byte> weights(layer_.weight_bytes());
    layer_.pack_weights(weights.data());
    return weights;
  }

  // Several inputs may lie there: the two terms of a sum, or parts of a concatenation that their
  // producers wrote straight into the output.
  std::vector<std::byte> inputs_from(const std::byte* first, int64_t reach) const {
    std::vector<std::byte> bytes;
    for (const View& input : call_.in) {
      if (input.lanes == 0 || input.data + input.span_bytes() <= first ||
          input.data >= first + reach)
        continue;
      const std::byte *from = std::max<const std::byte*>(input.data, first),
                      *to = input.data + input.span_bytes();
      bytes.resize(std::max<size_t>(bytes.size(), to - first));
      std::copy(from, to, bytes.begin() + (from - first));
    }
    return bytes;
  }

  uint32_t add_buffer(std::vector<std::byte> bytes, int64_t size) {
    const auto address = static_cast<uint32_t>(next_address_);
    // The gap makes a stray access a fault.
    next_address_ += round_up(size, kPageBytes) + kPageBytes;
    require(next_address_ <= UINT32_MAX, "its buffers do not fit the NPU's 4 GiB");
    job_.buffers.push_back({address, static_cast<size_t>(size), std::move(bytes)});
    return address;
  }

  void add_commands() {
    const bool needs_spare = chip_.lut_tasks != nullptr;
    npu::CommandStream stream(chip_, {}, needs_spare ? add_buffer({}, npu::kSpareBytes) : 0);
    stream.add(layer_.code(), [&](const fb::Relocation& relocation) {
      return addresses_[base_of(relocation.base(), relocation.operand())];
    });
    stream.end_job();
    const uint32_t address =
        add_buffer(std::vector<std::byte>(stream.bytes()), static_cast<int64_t>(stream.bytes()));
    stream.place(job_.buffers.back().bytes.data(), address);
    for (const npu::Task& task : stream.tasks()) job_.tasks.push_back({task.address, task.words});
  }

  void expect(const View& output) {
    job_.output_size = output.span_bytes();
    job_.expected.assign(output.data, output.data + output.span_bytes());
    const int size = element_bytes(output.type);
    for (int64_t byte = 0; byte < output.span_bytes(); ++byte)
      job_.mask.push_back(static_cast<std::byte>(!npu::is_padding(output, byte / size)));
    if (output.type != Type::F16) return;
    job_.type = JobFolder::Type::kFp16;
    job_.tolerance = npu::fp16_tolerance(output);
  }

  const npu::Chip& chip_;
  const npu::StepCode& layer_;
  const Call& call_;
  JobFolder job_;
  std::map<Base, uint32_t> addresses_;
  int64_t next_address_ = 16 * kPageBytes;
};

// The step's number keeps it unique, whatever the model calls its layers.
std::string folder_name(const Program& program, size_t step) {
  constexpr size_t kLongest = 64;
  std::string name = program.plan().steps[step]->name;
  name.resize(std::min(name.size(), kLongest));
  std::ranges::replace_if(
      name, [](unsigned char c) { return std::isalnum(c) == 0 && c != '.' && c != '-'; }, '_');
  return fmt::format("{:03}-{}", step, name);
}

}  // namespace

JobFolder job_of(const Program& program, size_t step, const Call& call) {
  JobFolder job = JobBuilder(*program.model().chip(), *program.npu_code(step), call).build();
  job.layer = join_text(describe(*program.plan().steps[step]), ", giving ", call.out[0]);
  return job;
}

std::vector<std::string> job_files(const Program& program, const std::string& folder) {
  std::vector<std::string> paths;
  for (size_t step = 0; step < program.plan().steps.size(); ++step) {
    if (program.npu_code(step) == nullptr) continue;
    for (const std::string& name :
         rockchip::job_file_names(JobBuilder::buffer_count(*program.npu_code(step))))
      paths.push_back(join_text(folder, "/", folder_name(program, step), "/", name));
  }
  return paths;
}

std::vector<std::string> dump_jobs(const std::shared_ptr<const Program>& program, int threads,
                                   const std::vector<io::Array>& inputs,
                                   const std::string& folder) {
  Executor twins(program, threads);
  twins.never_widen();
  std::vector<std::string> written;
  io::run(twins, inputs, io::arrays_for(program->plan().outputs),
          [&](size_t step, const Call& call) {
            if (program->npu_code(step) == nullptr) return;
            written.push_back(folder + "/" + folder_name(*program, step));
            rockchip::write_job_folder(written.back(), job_of(*program, step, call));
          });
  return written;
}

}  // namespace knap::tools
