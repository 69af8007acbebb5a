// What a task's words need in order to run in a job.
#include <utility>

#include "runtime/npu/chips/rk3588/chip.h"
#include "runtime/npu/chips/rk3588/registers.h"

namespace knap::rk3588 {
namespace {

constexpr uint32_t bit_of(const Field& field) { return 1U << field.low; }

void load_lut(std::span<const int16_t> lut, std::vector<uint64_t>& job) {
  for (uint32_t half = 0; half < 2; ++half) {
    job.push_back(npu::command_word(dpu::LUT_ACCESS_CFG::kOffset,
                                    bit_of(dpu::LUT_ACCESS_CFG::LUT_ACCESS_TYPE) |
                                        half * bit_of(dpu::LUT_ACCESS_CFG::LUT_TABLE_ID)));
    for (const int32_t entry :
         lut.subspan(size_t{half} * npu::kLutHalfEntries, npu::kLutHalfEntries))
      job.push_back(npu::command_word(dpu::LUT_ACCESS_DATA::kOffset, entry));
  }
}

}  // namespace

void frame_task(std::span<const uint64_t> words, const npu::TaskSetting& setting,
                std::vector<uint64_t>& job) {
  constexpr uint32_t kReuseBits =
      bit_of(cna::CBUF_CON0::DATA_REUSE) | bit_of(cna::CBUF_CON0::WEIGHT_REUSE);
  bool has_lut_to_load = !setting.lut_to_load.empty();
  for (const uint64_t word : words) {
    const uint16_t offset = npu::offset_of(word);
    // A job finds nothing of its own in the on-chip buffer, even in the middle of a layer.
    const bool loads_buffer = offset == cna::CBUF_CON0::kOffset && !setting.follows_convolution;
    job.push_back(loads_buffer ? npu::command_word(offset, npu::value_of(word) & ~kReuseBits)
                               : word);
    if (offset == dpu::S_POINTER::kOffset && std::exchange(has_lut_to_load, false))
      load_lut(setting.lut_to_load, job);
  }
}

}  // namespace knap::rk3588
