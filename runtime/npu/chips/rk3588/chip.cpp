#include "runtime/npu/chips/rk3588/chip.h"

#include "runtime/npu/chips/rk3588/registers.h"

namespace knap::rk3588 {

const npu::Chip kNpuChip = {
    .name = "rk3588",
    .other_name = "rk3588s",
    .title = "RK3588",
    .compatibles = {"rockchip,rk3588"},
    .atom_bytes = kAtomBytes,
    .cores = 3,
    .max_job_tasks = 4095,
    .framing = {.pads_before_tail = true},
    .mainline_kernel = "Linux 6.18 or later with CONFIG_DRM_ACCEL_ROCKET",
    .mainline_clock = "stock rocket leaves it at 200 MHz, a fifth of its top",
    .reach_of = reach_of,
    .would_hang = would_hang,
    .packed_shape = packed_shape,
    .pack_weights = pack_weights,
    .frame_task = frame_task,
    .marker_task = marker_task,
    .rocket_series = [](const npu::RocketKernel&) { return npu::RocketSeries(); }};

}  // namespace knap::rk3588
