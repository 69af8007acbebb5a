#include "targets/rockchip/sim/int8_pooling.h"

#include "runtime/core/shape.h"

namespace knap::rockchip::sim {
namespace {

constexpr uint16_t kMode = 0x6024, kKernel = 0x6034, kPadding = 0x6040, kPadValues = 0x6044;
constexpr uint16_t kTarget = 0x6070, kTargetPitch = 0x607c, kFormat = 0x6084;
constexpr uint16_t kSource = 0x701c, kRowPitch = 0x7024, kSourcePitch = 0x7028;

// Width, height and channels follow each other, in the PPU's input, its output and its reader.
int64_t side_of(const WholeTask& task, uint16_t cube, int axis) {
  return int64_t{task.whole(cube + 4 * axis)} + 1;
}
constexpr uint16_t kInputCube = 0x600c, kOutputCube = 0x6018, kReadCube = 0x700c;

}  // namespace

Int8Pooling decode_pooling(const WholeTask& task, const char* fault) {
  constexpr uint32_t kFromMemory = 0x10;
  const uint32_t method = task.whole(kMode) ^ kFromMemory;
  expect_modelled(method <= Int8Pooling::kMin, "this OPERATION_MODE_CFG");
  expect_modelled(task.whole(kFormat) % 16 == 0, "pooling in other types than int8");
  const auto window = [&](int axis) {
    const auto part = [&](uint16_t offset, int low) -> int64_t {
      return task.whole(offset) >> low & 15;
    };
    const Window each{side_of(task, kInputCube, axis), side_of(task, kOutputCube, axis),
                      part(kKernel, 8 * axis) + 1, part(kKernel, 16 + 4 * axis) + 1,
                      part(kPadding, 4 * axis)};
    expect(each.after() <= part(kPadding, 8 + 4 * axis), fault,
           "the last pooling window reaches past the input and its padding");
    expect(each.stride <= each.kernel &&
               std::max(each.before, part(kPadding, 8 + 4 * axis)) < each.kernel,
           fault, "a pooling stride is above its window, or a padding as wide as it");
    expect(each.before + each.input <= (each.output - 1) * each.stride + each.kernel,
           "the pooled input is larger than its windows reach, which shears the output");
    return each;
  };
  for (const int axis : {0, 1, 2})
    expect(side_of(task, kReadCube, axis) == side_of(task, kInputCube, axis),
           "the PPU and its reader disagree on the input's size");
  expect(side_of(task, kOutputCube, 2) == side_of(task, kInputCube, 2),
         "the pooled channels differ in number from the input's");
  for (const int copy : {4, 8, 12})
    expect(task.whole(kPadValues + copy) == task.whole(kPadValues),
           "the four padding values differ");
  return {window(1), window(0), static_cast<Int8Pooling::Method>(method),
          sign_extend(task.whole(kPadValues), 19),
          static_cast<double>(task.whole(kKernel + 4)) * task.whole(kKernel + 8) * 0x1p-32};
}

void run_pooling(const WholeTask& task, const Int8Pooling& pool, Traffic& traffic) {
  const int64_t atom = traffic.atom_bytes(),
                surfaces = ceil_div(side_of(task, kInputCube, 2), atom);
  if (surfaces > 1 && task.whole(kFormat) != task.whole(kTargetPitch) / 16 * 16)
    traffic.doubt("INDEX_ADD and DST_SURF_STRIDE disagree, and which one counts is unknown");
  const auto input =
      traffic.read({evenly_spaced(task.whole(kSource), task.whole(kSourcePitch), surfaces),
                    pool.y.input, pool.x.input * atom, task.whole(kRowPitch)},
                   "the input");
  pool.run(input,
           traffic.write({evenly_spaced(task.whole(kTarget), task.whole(kTargetPitch), surfaces),
                          pool.y.output, pool.x.output * atom, pool.x.output * atom}));
}

}  // namespace knap::rockchip::sim
