#include "runtime/npu/recipes.h"

#include "runtime/core/error.h"
#include "runtime/npu/code_tasks.h"

namespace knap::npu {
namespace {

struct PoolAxisFields {
  Field in, read, out, kernel, stride, before, after;
};
constexpr std::array<PoolAxisFields, 2> kPoolAxes{{{{0x6010, 0, 13, "CUBE_IN_HEIGHT"},
                                                    {0x7010, 0, 13, "CUBE_IN_HEIGHT"},
                                                    {0x601c, 0, 13, "CUBE_OUT_HEIGHT"},
                                                    {0x6034, 8, 4, "KERNEL_HEIGHT"},
                                                    {0x6034, 20, 4, "KERNEL_STRIDE_HEIGHT"},
                                                    {0x6040, 4, 3, "PAD_TOP"},
                                                    {0x6040, 12, 3, "PAD_BOTTOM"}},
                                                   {{0x600c, 0, 13, "CUBE_IN_WIDTH"},
                                                    {0x700c, 0, 13, "CUBE_IN_WIDTH"},
                                                    {0x6018, 0, 13, "CUBE_OUT_WIDTH"},
                                                    {0x6034, 0, 4, "KERNEL_WIDTH"},
                                                    {0x6034, 16, 4, "KERNEL_STRIDE_WIDTH"},
                                                    {0x6040, 0, 3, "PAD_LEFT"},
                                                    {0x6040, 8, 3, "PAD_RIGHT"}}}};
constexpr Field kPooledChannels{0x6014, 0, 13, "CUBE_IN_CHANNEL"};

void add_reach(const Cooked& cooked, std::span<const uint64_t> words,
               std::span<const fb::Relocation* const> relocations, std::vector<Reach>& reach) {
  require(words.size() == cooked.words.size(), "it has other words than its recipe");
  for (size_t index = 0; index < words.size(); ++index) {
    const uint16_t offset = offset_of(cooked.words[index]);
    const auto touch = std::ranges::find(cooked.touches, offset, &Touch::address_register);
    const bool is_address = touch != cooked.touches.end();
    const uint32_t value = value_of(is_address ? words[index] : cooked.words[index]);
    require(words[index] == command_word(offset, value) &&
                is_address == (relocations[index] != nullptr),
            "its word ", index, " is not as its recipe has it");
    if (!is_address) continue;
    require(touch->bytes > 0, "its surfaces run backwards");
    const int64_t begin = static_cast<int32_t>(value);
    reach.push_back({relocations[index]->base(), relocations[index]->operand(), begin,
                     begin + touch->bytes, touch->written});
  }
}

}  // namespace

OwnTask Cooked::at(std::initializer_list<uint32_t> addresses) const {
  OwnTask task{words, blocks};
  for (uint64_t& word : task.words) {
    const auto touch = std::ranges::find(touches, offset_of(word), &Touch::address_register);
    if (touch != touches.end())
      word = command_word(offset_of(word), addresses.begin()[touch - touches.begin()]);
  }
  return task;
}

void set_pool_window(const PoolRecipe& pool, RegisterValues& task) {
  constexpr uint32_t kMaximumFromMemory = 0x11, kLowestByte = 0x7ff80;  // in 19 bits
  for (size_t index = 0; index < kPoolAxes.size(); ++index) {
    const PoolAxisFields& fields = kPoolAxes[index];
    const RecipeAxis& axis = index == 0 ? pool.y : pool.x;
    task.set({fields.in, fields.read}, axis.in - 1);
    task.set(fields.out, axis.out - 1);
    task.set(fields.kernel, axis.kernel - 1);
    task.set(fields.stride, axis.stride - 1);
    task.set(fields.before, axis.pad);
    task.set(fields.after, axis.pad_after());
  }
  task.set(
      {kPooledChannels, {0x6020, 0, 13, "CUBE_OUT_CHANNEL"}, {0x7014, 0, 13, "CUBE_IN_CHANNEL"}},
      pool.channels - 1);
  task.set_whole({{0x6004, 0xe},
                  {0x7004, 0xe},
                  {0x6024, kMaximumFromMemory},
                  {0x6044, kLowestByte},
                  {0x6048, kLowestByte},
                  {0x604c, kLowestByte},
                  {0x6050, kLowestByte}});
}

PoolRecipe pool_window_of(const RegisterValues& task) {
  const auto axis_of = [&](const PoolAxisFields& fields) {
    const RecipeAxis axis{task[fields.in] + 1, task[fields.out] + 1, task[fields.kernel] + 1,
                          task[fields.stride] + 1, task[fields.before]};
    require(axis.stride <= axis.kernel && std::max(axis.pad, axis.pad_after()) < axis.kernel &&
                axis.in + axis.pad <= (axis.out - 1) * axis.stride + axis.kernel,
            "its window would hang the NPU");
    return axis;
  };
  return {axis_of(kPoolAxes[0]), axis_of(kPoolAxes[1]), task[kPooledChannels] + 1};
}

void append_lut_half(std::span<const int16_t> lut, int half, std::vector<uint64_t>& words) {
  words.push_back(command_word(kLutAccessRegister, (2 + half) << 16));
  for (const int16_t entry :
       lut.subspan(static_cast<size_t>(half) * kLutHalfEntries, kLutHalfEntries))
    words.push_back(command_word(kLutDataRegister, static_cast<uint16_t>(entry)));
}

ConvRecipe marker_recipe(std::byte* memory) {
  constexpr int64_t kSide = 8, kChannels = 32;
  static_assert(kSide * kSide * kChannels <= kMarkerBytes &&
                kChannels * kChannels <= kMarkerOperands);
  for (int64_t channel = 0; channel < kChannels; ++channel)
    memory[channel * kChannels + channel] = std::byte{1};
  constexpr RecipeAxis kAxis{kSide, kSide, 1, 1, 0};
  return {.y = kAxis,
          .x = kAxis,
          .channels = kChannels,
          .kernels = kChannels,
          .in_pitch = kSide * kSide,
          .out_pitch = kSide * kSide,
          .data_banks = 1,
          .output = {16384, 14, 0}};
}

std::vector<Reach> reach_by_recipes(const fb::NpuCodeT& code,
                                    Cooked (*cook)(uint8_t blocks, const RegisterValues& given)) {
  std::vector<Reach> reach;
  for_each_task(code, [&](uint8_t blocks, std::span<const uint64_t> words,
                          std::span<const fb::Relocation* const> relocations) {
    const Cooked cooked = cook(blocks, RegisterValues(words));
    require(cooked.blocks == blocks, "it starts an unknown set of blocks");
    require(!cooked.uses_lut || !code.lut.empty(), "it uses the LUT, but has no table");
    add_reach(cooked, words, relocations, reach);
  });
  return reach;
}

}  // namespace knap::npu
