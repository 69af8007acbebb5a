// The loader's check of NPU code, and the commands that it makes of it.
#include <gmock/gmock.h>

#include "runtime/npu/chips/rk3588/registers.h"
#include "targets/rockchip/chips/rk3588/chip.h"
#include "targets/rockchip/sim/sim_device.h"
#include "tests/support/checks.h"
#include "tests/support/npu_model.h"

namespace knap::test {
namespace {

using namespace npu;
using namespace rk3588;

class NpuCode : public testing::Test {
 protected:
  // The last write, which is the one that counts.
  static size_t word_at(const fb::NpuCodeT& code, uint16_t offset) {
    size_t index = code.words.size() - 1;
    while (offset_of(code.words.at(index)) != offset) --index;
    return index;
  }
  static void write(fb::NpuCodeT& code, uint16_t offset, uint32_t value) {
    code.words.at(word_at(code, offset)) = command_word(offset, value);
  }
  static uint32_t read(const fb::NpuCodeT& code, uint16_t offset) {
    return value_of(code.words.at(word_at(code, offset)));
  }

  void expect_refused(const std::string& layer, const std::string& words,
                      const std::function<void(fb::NpuCodeT&)>& damage) const {
    NpuModel damaged = model;
    damage(damaged.code(layer));
    EXPECT_THAT([&] { damaged.load(); }, fails_with(words)) << layer;
  }
  void expect_refused(const std::string& layer, const std::string& words, uint16_t offset,
                      uint32_t value) const {
    SCOPED_TRACE(offset);
    expect_refused(layer, words, [&](fb::NpuCodeT& code) { write(code, offset, value); });
  }

  NpuModel model;
};

TEST_F(NpuCode, EveryAddressMustBeRelocatedAndInRange) {
  for (const auto& step : model.plan.steps) {
    if (step->npu == nullptr) continue;
    for (size_t index = 0; index < step->npu->relocations.size(); ++index) {
      const uint16_t offset = offset_of(step->npu->words[step->npu->relocations[index].word()]);
      expect_refused(step->name, "not relocated", [&](fb::NpuCodeT& code) {
        code.relocations.erase(code.relocations.begin() + static_cast<int>(index));
      });
      expect_refused(step->name, "outside", offset, model.plan.arena_bytes);
      expect_refused(step->name, "outside", offset, 0x80000000);
    }
  }
}

TEST_F(NpuCode, BoundsAreExact) {
  // Two groups of two surfaces, each of 63 atoms.
  constexpr int kWritten = 4 * 63 * 16;
  const fb::StepT& last = *model.plan.steps[model.index_of("last conv")];
  model.plan.arena_bytes = model.plan.tensors[last.outputs[0]]->offset + kWritten;
  EXPECT_NO_THROW(model.load());
  expect_refused("last conv", "writes outside", dpu::DST_BASE_ADDR::kOffset, 16);
  expect_refused("conv", "outside its weights", cna::DCOMP_ADDR0::kOffset, 16);
  expect_refused("depthwise", "outside its weights", cna::DCOMP_ADDR0::kOffset, 16);
  expect_refused("conv", "outside its data", [](fb::NpuCodeT& code) { code.data.pop_back(); });
  expect_refused("conv", "multiple of 16", dpu::DST_BASE_ADDR::kOffset, 8);
}

TEST_F(NpuCode, StridesAndNotchesCount) {
  constexpr uint32_t kFar = 1 << 24;
  for (const uint16_t offset :
       {cna::DMA_CON1::kOffset, cna::DMA_CON2::kOffset, cna::WEIGHT_SIZE0::kOffset,
        dpu::DST_SURF_STRIDE::kOffset, dpu::SURFACE_ADD::kOffset, dpu_rdma::SURF_NOTCH::kOffset,
        dpu_rdma::EW_SURF_NOTCH::kOffset, dpu_rdma::EW_SURF_STRIDE::kOffset}) {
    expect_refused("residual", "outside", offset, kFar);
  }
  for (const uint16_t offset : {ppu_rdma::SRC_LINE_STRIDE::kOffset,
                                ppu_rdma::SRC_SURF_STRIDE::kOffset, ppu::DST_SURF_STRIDE::kOffset})
    expect_refused("pool", "outside", offset, kFar);
  expect_refused("pool", "outside", ppu::DATA_FORMAT::kOffset, kFar);
  expect_refused("add", "outside", dpu::DATA_CUBE_NOTCH_ADDR::kOffset, 0x1fff1fff);
  expect_refused("pool", "outside", ppu::OPERATION_MODE_CFG::kOffset, 0x1fff0011);
  expect_refused("conv", "backwards", cna::DMA_CON2::kOffset, 0x0fff0000);
}

TEST_F(NpuCode, RefusesWhatItCannotBound) {
  expect_refused("conv", "DECONV", cna::CONV_CON1::kOffset, 1 << 16);
  expect_refused("conv", "ARGB_IN", cna::CONV_CON1::kOffset, 10 << 12);
  expect_refused("conv", "OUT_PRECISION", dpu::DATA_FORMAT::kOffset, 0x80000000);
  expect_refused("conv", "SIZE_E_0", dpu::BS_OW_CFG::kOffset, 0x7fe);
  expect_refused("conv", "WIDTH_WDMA", dpu::WDMA_SIZE_1::kOffset, 4000);
  expect_refused("add", "NRDMA_DATA_USE", dpu_rdma::NRDMA_CFG::kOffset, 2);
  expect_refused("add", "must be set to 0xe", dpu::S_POINTER::kOffset, 1);
  expect_refused("add", "overwrite the LUT", dpu::LUT_ACCESS_CFG::kOffset, 0x20000);
  expect_refused("conv", "0x107c is not written", [](fb::NpuCodeT& code) {
    code.words[word_at(code, cna::DMA_CON1::kOffset)] = code.words[0];
  });
}

TEST_F(NpuCode, RefusesWordsThatAreNotItsOwn) {
  for (const uint64_t word :
       {command_word(pc::BASE_ADDRESS::kOffset, 0), start_word(kDpuBlocks), uint64_t{0},
        command_word(0x1008, 1), command_word(cna::S_POINTER::kOffset, 0xe),
        command_word(core::MAC_GATING::kOffset, 0), command_word(ppu::S_POINTER::kOffset, 0xe),
        command_word(cna::CBUF_CON0::kOffset, 0) ^ uint64_t{0x0300} << 48}) {
    expect_refused("conv", "not one that this task may write",
                   [&](fb::NpuCodeT& code) { code.words[0] = word; });
  }
}

TEST_F(NpuCode, RefusesMalformedLists) {
  using Code = fb::NpuCodeT;
  const auto relocate = [](uint16_t offset, fb::NpuBase base, uint16_t operand) {
    return [=](Code& code) {
      const size_t word = word_at(code, offset);
      std::erase_if(code.relocations, [&](const auto& each) { return each.word() == word; });
      code.relocations.emplace_back(word, base, operand);
    };
  };
  constexpr uint16_t kInput = cna::FEATURE_DATA_ADDR::kOffset;
  expect_refused("conv", "out of range", [](Code& code) {
    code.relocations.emplace_back(code.words.size(), fb::NpuBase::Data, 0);
  });
  expect_refused("conv", "holds no address", relocate(cna::DMA_CON1::kOffset, {}, 0));
  expect_refused("conv", "names no tensor", relocate(kInput, fb::NpuBase::Input, 1));
  expect_refused("conv", "names no tensor", relocate(kInput, fb::NpuBase::Input, 9));
  expect_refused("conv", "unknown base", relocate(kInput, static_cast<fb::NpuBase>(9), 0));
  expect_refused("conv", "other than its output",
                 relocate(dpu::DST_BASE_ADDR::kOffset, fb::NpuBase::Weights, 0));
  expect_refused("conv", "repeated", [](Code& c) { c.relocations.push_back(c.relocations[0]); });
  expect_refused("conv", "too many words", [](Code& code) { code.words.pop_back(); });
  expect_refused("conv", "outside any task", [](Code& code) { code.words.push_back(0); });
  expect_refused("conv", "unknown set", [](Code& c) { c.tasks[0] = {c.tasks[0].words(), 0x7f}; });
  expect_refused("conv", "malformed", [](Code& code) { code.microseconds = NAN; });
  expect_refused("table a", "malformed", [](Code& code) { code.lut.pop_back(); });
  expect_refused("table a", "no table", [](Code& code) { code.lut.clear(); });
  expect_refused("add", "no constant weights", [](Code& c) { c.weights = fb::NpuWeights::Direct; });
}

TEST_F(NpuCode, PoolingThatWouldHangGoesToTheCpu) {
  const size_t pool = model.index_of("pool");
  const auto stays = [&](uint16_t offset, uint32_t value, uint32_t width = 7) {
    NpuModel changed = model;
    write(changed.code("pool"), offset, value);
    write(changed.code("pool"), ppu::DATA_CUBE_OUT_WIDTH::kOffset, width - 1);
    return changed.load()->npu_code(pool) != nullptr;
  };
  constexpr uint16_t kWindow = ppu::POOLING_KERNEL_CFG::kOffset;
  for (const auto& [window, widest] :
       {std::pair{0x101, 64}, {0x202, 32}, {0x404, 16}, {0x110404, 32}}) {
    EXPECT_TRUE(stays(kWindow, window, widest)) << window;
    EXPECT_FALSE(stays(kWindow, window, widest + 1)) << window;
  }
  EXPECT_FALSE(stays(kWindow, 0x030202));
  EXPECT_FALSE(stays(kWindow, 0x300202));
  for (const uint32_t padding : {0x3, 0x30, 0x300, 0x3000})
    EXPECT_FALSE(stays(ppu::POOLING_PADDING_CFG::kOffset, padding)) << padding;
}

// Moves each address as far up as the check allows. The simulator, which has address formulas of
// its own, must still find every access inside the arena.
TEST_F(NpuCode, TheSimulatorStaysInsideWhatTheCheckAccepts) {
  for (size_t step = 0; step < model.plan.steps.size(); ++step) {
    if (model.plan.steps[step]->npu == nullptr) continue;
    const auto program = model.load();
    const fb::NpuCodeT& code = program->npu_code(step)->code();
    for (const fb::Relocation& relocation : code.relocations) {
      if (!in_arena(relocation.base())) continue;
      const uint16_t offset = offset_of(code.words[relocation.word()]);
      NpuModel moved = model;
      const auto accepts = [&](uint32_t address) {
        write(*moved.plan.steps[step]->npu, offset, address);
        try {
          return moved.load() != nullptr;
        } catch (const Error&) {
          return false;
        }
      };
      uint32_t furthest = read(code, offset);
      for (uint32_t stride = 1 << 17; stride >= 16; stride /= 2)
        furthest += accepts(furthest + stride) ? stride : 0;
      ASSERT_TRUE(accepts(furthest));
      Executor executor(moved.load(), 1,
                        {[] { return rockchip::make_sim_device(rk3588::chip()); }, true, false});
      EXPECT_NO_THROW(run_on_noise(executor, 1)) << "step " << step << ", register " << offset;
    }
  }
}

class NpuCommands : public NpuCode {
 protected:
  static constexpr uint32_t kAddress = 0xfff00000;

  void add(const fb::NpuCodeT& code) {
    stream.add(code, [](const fb::Relocation&) { return 0U; });
  }
  // Gives each job's number of tasks.
  std::vector<size_t> finish(uint32_t address = kAddress) {
    stream.end_job();
    words.resize(stream.bytes() / sizeof(uint64_t));
    stream.place(reinterpret_cast<std::byte*>(words.data()), address);
    std::vector<size_t> sizes;
    for (size_t job = 0; job < stream.job_count(); ++job) sizes.push_back(stream.job(job).size());
    return sizes;
  }
  std::span<const uint64_t> words_of(size_t index) const {
    const Task& task = stream.tasks()[index];
    return std::span(words).subspan((task.address - kAddress) / sizeof(uint64_t), task.words);
  }

  CommandStream stream{chip().npu};
  std::vector<uint64_t> words;
};

TEST_F(NpuCommands, LoadsATableOnlyWhereItChanges) {
  for (const char* name : {"add", "table a", "add", "table a", "table b", "table a"})
    add(model.code(name));
  EXPECT_THAT(finish(), testing::ElementsAre(6));
  std::vector<size_t> extra;
  for (const Task& task : stream.tasks()) {
    extra.push_back(task.words - stream.tasks()[0].words);
    EXPECT_EQ(task.address % 64 + task.words % 2, 0U);
  }
  EXPECT_THAT(extra, testing::ElementsAre(0, 1028, 0, 0, 1028, 1028));
  EXPECT_EQ(words_of(0).last(4)[0], 0x0101000000000010 | uint64_t{stream.tasks()[1].address} << 16);
  EXPECT_EQ(words_of(5).last(4)[0], 0U);
}

TEST_F(NpuCommands, EndsAJobAt4095Tasks) {
  model.code("add").microseconds = 0;
  for (int task = 0; task < 4097; ++task) add(model.code("add"));
  EXPECT_THAT(finish(0), testing::ElementsAre(4095, 2));
}

TEST_F(NpuCommands, SplitsALongLayerAndLoadsWhatItReused) {
  constexpr uint32_t kWeightReuse = 1 << 13;
  fb::NpuCodeT one = model.code("conv");
  write(one, cna::CBUF_CON0::kOffset, read(one, cna::CBUF_CON0::kOffset) | kWeightReuse);
  fb::NpuCodeT layer;
  for (int task = 0; task < 5; ++task) {
    layer.words.insert(layer.words.end(), one.words.begin(), one.words.end());
    layer.tasks.push_back(one.tasks.at(0));
  }
  layer.microseconds = 60'000;  // 60 ms a task at 200 MHz
  add(layer);
  EXPECT_THAT(finish(), testing::ElementsAre(2, 2, 1));
  for (size_t task = 0; task < 5; ++task) {
    const uint64_t word = words_of(task)[word_at(one, cna::CBUF_CON0::kOffset)];
    EXPECT_EQ((value_of(word) & kWeightReuse) != 0, task % 2 == 1) << task;
  }
}

}  // namespace
}  // namespace knap::test
