#include "targets/rockchip/chips/rk3588/sim/ppu.h"

#include <array>

namespace knap::rk3588::sim {
namespace {

constexpr int kAverage = 0;
constexpr int kMax = 1;
constexpr int kMin = 2;

struct Axis {
  int64_t input, output, kernel, stride, before, after;
};

struct Pooling {
  int64_t precision, method, surfaces;
  Axis x, y;
  double padding;
  double reciprocal;  // of the window's size, as the chip has it
};

int64_t widest_output(const Axis& x, const Axis& y) {
  if (x.kernel == 2 && y.kernel == 2 && x.stride == 2 && y.stride == 2) return 128;
  const int64_t open_rows = divide_up(y.kernel, y.stride);
  return open_rows <= 2 ? 64 : open_rows <= 4 ? 32 : 16;
}

void check_hangs(Task& task, const Axis& x, const Axis& y) {
  expect(x.output <= widest_output(x, y), "erratum H9: ", y.kernel, "x", x.kernel,
         " pooling hangs with ", x.output, " output columns; the limit is ", widest_output(x, y));
  for (const Axis& axis : {x, y}) {
    expect(axis.stride <= axis.kernel, "erratum H9: a pooling stride is above its window");
    expect(std::max(axis.before, axis.after) < axis.kernel,
           "erratum H9: padding is as wide as the pooling window");
    if (axis.kernel > 8) task.doubt("erratum C14: reports differ on pooling windows above 8x8");
  }
}

void decode_values(Task& task, Pooling& pool) {
  const int64_t padding = task[ppu::PADDING_VALUE_1_CFG::PAD_VALUE_0];
  const auto reciprocal = [&](Field field) -> double {
    return (pool.precision == kInt8 ? static_cast<double>(task[field])
                                    : half_to_float(static_cast<uint16_t>(task[field]))) /
           65536;
  };
  pool.padding = pool.precision == kInt8 ? static_cast<double>(sign_extend(padding, 19))
                                         : half_to_float(static_cast<uint16_t>(padding));
  pool.reciprocal = reciprocal(ppu::RECIP_KERNEL_WIDTH::RECIP_KERNEL_WIDTH) *
                    reciprocal(ppu::RECIP_KERNEL_HEIGHT::RECIP_KERNEL_HEIGHT);
}

Pooling decode_pooling(Task& task) {
  namespace window = ppu::POOLING_KERNEL_CFG;
  namespace padding = ppu::POOLING_PADDING_CFG;
  Pooling pool{};
  pool.precision = task[ppu::DATA_FORMAT::PROC_PRECISION];
  pool.method = task[ppu::OPERATION_MODE_CFG::POOLING_METHOD];
  expect_modelled(pool.precision == kInt8 || pool.precision == kFp16,
                  "pooling in other types than int8 and fp16");
  expect_modelled(pool.method <= kMin, "this POOLING_METHOD");
  expect_modelled(task.on(ppu::OPERATION_MODE_CFG::FLYING_MODE), "a PPU that the DPU feeds");
  for (const Field field : {ppu::DATA_FORMAT::DPU_FLYIN, ppu::OPERATION_MODE_CFG::INDEX_EN,
                            ppu::MISC_CTRL::NONALIGN, ppu::MISC_CTRL::MC_SURF_OUT})
    expect_modelled(!task.on(field), field.name);
  task.expect_value(ppu_rdma::DATA_FORMAT::IN_PRECISION, bytes_of(pool.precision));

  pool.x = {task[ppu::DATA_CUBE_IN_WIDTH::CUBE_IN_WIDTH] + 1,
            task[ppu::DATA_CUBE_OUT_WIDTH::CUBE_OUT_WIDTH] + 1,
            task[window::KERNEL_WIDTH] + 1,
            task[window::KERNEL_STRIDE_WIDTH] + 1,
            task[padding::PAD_LEFT],
            task[padding::PAD_RIGHT]};
  pool.y = {task[ppu::DATA_CUBE_IN_HEIGHT::CUBE_IN_HEIGHT] + 1,
            task[ppu::DATA_CUBE_OUT_HEIGHT::CUBE_OUT_HEIGHT] + 1,
            task[window::KERNEL_HEIGHT] + 1,
            task[window::KERNEL_STRIDE_HEIGHT] + 1,
            task[padding::PAD_TOP],
            task[padding::PAD_BOTTOM]};
  const int64_t channels = task[ppu::DATA_CUBE_IN_CHANNEL::CUBE_IN_CHANNEL] + 1;
  pool.surfaces = divide_up(channels, lanes_of(pool.precision));
  task.expect_value(ppu::DATA_CUBE_OUT_CHANNEL::CUBE_OUT_CHANNEL, channels - 1);
  task.expect_value(ppu_rdma::CUBE_IN_CHANNEL::CUBE_IN_CHANNEL, channels - 1);
  task.expect_value(ppu_rdma::CUBE_IN_WIDTH::CUBE_IN_WIDTH, pool.x.input - 1);
  task.expect_value(ppu_rdma::CUBE_IN_HEIGHT::CUBE_IN_HEIGHT, pool.y.input - 1);

  expect(pool.x.input < 8191, "erratum W10: the cube is ", pool.x.input, " wide");
  if (pool.y.input > kLargestProvenSide)
    task.doubt("erratum W10: a side of the cube is longer than 8176");
  for (const Axis& axis : {pool.x, pool.y}) {
    expect((axis.output - 1) * axis.stride + axis.kernel <= axis.before + axis.input + axis.after,
           "the last pooling window reaches past the input and its padding");
  }
  check_hangs(task, pool.x, pool.y);
  decode_values(task, pool);
  return pool;
}

// Doubles hold every sum and product here exactly, for int8.
using Atom = std::array<double, kAtomBytes>;

Atom reduce_window(const Pooling& pool, const Surfaces<const std::byte>& input, int64_t surface,
                   int64_t y, int64_t x) {
  Atom results{};
  for (int64_t tap = 0; tap < pool.y.kernel * pool.x.kernel; ++tap) {
    const int64_t row = y * pool.y.stride - pool.y.before + tap / pool.x.kernel;
    const int64_t column = x * pool.x.stride - pool.x.before + tap % pool.x.kernel;
    const bool inside = row >= 0 && row < pool.y.input && column >= 0 && column < pool.x.input;
    const std::byte* atom = inside ? input.atom(surface, row, column) : nullptr;
    for (int lane = 0; lane < lanes_of(pool.precision); ++lane) {
      double value = pool.padding;
      if (inside) {
        value = pool.precision == kInt8 ? load<int8_t>(atom, lane)
                                        : half_to_float(load<uint16_t>(atom, lane));
      }
      double& result = results[lane];
      result = tap == 0              ? value
               : pool.method == kMax ? std::max(result, value)
               : pool.method == kMin ? std::min(result, value)
                                     : result + value;
    }
  }
  return results;
}

// Says whether any value was rounded.
bool store_atom(const Pooling& pool, const Atom& results, std::byte* atom) {
  bool rounded = false;
  for (int lane = 0; lane < lanes_of(pool.precision); ++lane) {
    const double exact = results[lane] * (pool.method == kAverage ? pool.reciprocal : 1);
    if (pool.precision == kInt8) {
      const auto fixed_point = static_cast<int64_t>(exact * 0x1p32);
      rounded |= fraction(fixed_point, 32) != 0;
      store(atom, lane, saturate<int8_t>(round_to_even(fixed_point, 32)));
    } else {
      const uint16_t half = float_to_half(static_cast<float>(exact));
      rounded |= half_to_float(half) != exact;
      store(atom, lane, half);
    }
  }
  return rounded;
}

}  // namespace

void run_pooling(Task& task) {
  const Pooling pool = decode_pooling(task);
  const auto input = task.read(
      {evenly_spaced(task[ppu_rdma::SRC_BASE_ADDR::SRC_BASE_ADDR],
                     task.whole(ppu_rdma::SRC_SURF_STRIDE::SRC_SURF_STRIDE), pool.surfaces),
       pool.y.input, pool.x.input * kAtomBytes,
       task.whole(ppu_rdma::SRC_LINE_STRIDE::SRC_LINE_STRIDE)},
      "the input");
  const Field stride = ppu::DST_SURF_STRIDE::DST_SURF_STRIDE;
  if (pool.surfaces > 1 && task[ppu::DATA_FORMAT::INDEX_ADD] != task[stride])
    task.doubt("INDEX_ADD and DST_SURF_STRIDE disagree, and which one counts is unknown");
  const auto output =
      task.write({evenly_spaced(task.whole(ppu::DST_BASE_ADDR::DST_BASE_ADDR), task.whole(stride),
                                pool.surfaces),
                  pool.y.output, pool.x.output * kAtomBytes,
                  (pool.x.output + task[ppu::OPERATION_MODE_CFG::NOTCH_ADDR]) * kAtomBytes});

  bool rounded = false;
  for (int64_t surface = 0; surface < pool.surfaces; ++surface) {
    for (int64_t y = 0; y < pool.y.output; ++y) {
      for (int64_t x = 0; x < pool.x.output; ++x) {
        rounded |=
            store_atom(pool, reduce_window(pool, input, surface, y, x), output.atom(surface, y, x));
      }
    }
  }
  const bool is_measured = pool.precision == kInt8 && std::max(pool.x.kernel, pool.y.kernel) <= 4;
  if (rounded && pool.method == kAverage && !is_measured)
    task.doubt("an average rounds, by a rule that is only known for int8 windows up to 4x4");
}

}  // namespace knap::rk3588::sim
