#include "runtime/ops/winograd.h"

#include <cmath>
#include <cstring>

#include "runtime/core/half.h"
#include "runtime/kernels/winograd.h"

namespace knap {
namespace {

using kernels::kPatchBatch;
using kernels::kPatchInputs;
using kernels::kPatchOutputs;
using kernels::kPatchPoints;

// The weights grow fourfold, so with fewer patches fetching them takes longer than is saved.
constexpr int64_t kMinPatches = 16;
constexpr int64_t kMaxWeights = 512 * 512 * 9;

int64_t patches_along(const Setup& setup, int axis) {
  return ceil_div(setup.out[0].shape[axis], kPatchOutputs);
}

using Lanes = std::array<float, kLanes>;

// Three taps, `step` apart, as a polynomial at each point over that point's Lagrange divisor.
void taps_to_points(const Lanes* taps, Lanes* points, ptrdiff_t step) {
  constexpr float kNear2 = kernels::kNear * kernels::kNear, kFar2 = kernels::kFar * kernels::kFar;
  constexpr float kOverNear = 1 / (2 * kNear2 * (kNear2 - kFar2));
  constexpr float kOverFar = 1 / (2 * kFar2 * (kFar2 - kNear2));
  const Lanes first = taps[0], second = taps[step], third = taps[2 * step];
  for (int i = 0; i < kLanes; ++i) {
    const float near = first[i] + kNear2 * third[i], far = first[i] + kFar2 * third[i];
    points[0][i] = first[i] * (1 / (kNear2 * kFar2));
    points[step][i] = (near + kernels::kNear * second[i]) * kOverNear;
    points[2 * step][i] = (near - kernels::kNear * second[i]) * kOverNear;
    points[3 * step][i] = (far + kernels::kFar * second[i]) * kOverFar;
    points[4 * step][i] = (far - kernels::kFar * second[i]) * kOverFar;
    points[5 * step][i] = third[i];
  }
}

}  // namespace

bool pays_in_patches(const fb::ConvT& op, const Setup& setup) {
  const View& weights = setup.in[1];
  const Shape ones{1, 1};
  const auto is_small = [](int64_t size) { return size < (1 << 15); };
  if (weights.data == nullptr || setup.in[2].data == nullptr || setup.in[0].lanes != kLanes ||
      op.groups != 1 || weights.shape.part(2, 4) != Shape{3, 3} || Shape(op.strides) != ones ||
      Shape(op.dilations) != ones || weights.shape[0] < kLanes || weights.shape[1] < kLanes ||
      weights.shape.count() > kMaxWeights || !std::ranges::all_of(op.pads, is_small) ||
      !is_small(setup.in[0].shape[2]) || !is_small(setup.in[0].shape[3]))
    return false;
  const int64_t patches = patches_along(setup, 2) * patches_along(setup, 3);
  // On a thin map most of a patch is wasted.
  return patches >= kMinPatches && setup.out[0].shape.count(2, 4) >= 10 * patches;
}

bool Winograd::suits(const fb::ConvT& op, const Setup& setup) {
  const View& weights = setup.in[1];
  if (setup.in[0].type != Type::F32 || !pays_in_patches(op, setup)) return false;
  // FP16 arithmetic is too coarse for the transforms, and saves less than they do.
  if (weights.type == Type::F16) return true;
  // Whole weights may stand for integers, as in ConvInteger, whose sums have to be exact.
  const std::span<const float> values(weights.as<float>(), weights.shape.count());
  return std::ranges::any_of(values, [](float weight) { return weight != std::trunc(weight); });
}

Winograd::Winograd(const fb::ConvT& op, const Setup& setup)
    : op_(op),
      kernel_(setup.kernels.conv_f32),
      in_channels_(setup.in[0].shape[1]),
      in_blocks_(ceil_div(in_channels_, kLanes)),
      out_blocks_(ceil_div(setup.out[0].shape[1], kLanes)),
      per_row_(patches_along(setup, 3)),
      patches_(per_row_ * patches_along(setup, 2)),
      // A few patches left over would cost another pass over the weights.
      batch_(patches_ <= kPatchBatch + 4 ? patches_ : kPatchBatch),
      bias_(out_blocks_ * kLanes * 4),
      no_bias_(int64_t{kernel_.blocks} * kLanes * 4) {
  std::memcpy(bias_.data(), setup.in[2].data, setup.in[2].bytes());
  pixels_.resize(batch_ + kernels::kMaxTilePixels);
  for (int64_t patch = 0; patch < batch_; ++patch)
    pixels_[patch] = static_cast<int32_t>(patch * kLanes * 4);
  for (int64_t c = 0; c < in_channels_; ++c)
    steps_.push_back(static_cast<int32_t>((c / kLanes * batch_ * kLanes + c % kLanes) * 4));
  steps_.push_back(0);
  pack(setup.in[1]);
}

void Winograd::pack(const View& weights) {
  weights_ = Buffer(out_blocks_ * kPatchPoints * in_channels_ * int64_t{sizeof(Lanes)} +
                    kernels::kWeightSlack);
  for (int64_t block = 0; block < out_blocks_; ++block) {
    const int64_t first = block / kernel_.blocks * kernel_.blocks;
    const int64_t width = std::min<int64_t>(kernel_.blocks, out_blocks_ - first);
    Lanes* panel = weights_.as<Lanes>() + first * kPatchPoints * in_channels_ + (block - first);
    for (int64_t c = 0; c < in_channels_; ++c) {
      // The taps start in the top left corner, and spread over the square in place.
      std::array<Lanes, kPatchPoints> square{};
      for (int64_t i = 0; i < std::min<int64_t>(kLanes, weights.shape[0] - block * kLanes); ++i) {
        const int64_t taps = ((block * kLanes + i) * in_channels_ + c) * 9;
        for (int tap = 0; tap < 9; ++tap) {
          square[tap / 3 * kPatchInputs + tap % 3][i] =
              weights.type == Type::F16 ? half_to_float(weights.as<uint16_t>()[taps + tap])
                                        : weights.as<float>()[taps + tap];
        }
      }
      for (size_t y = 0; y < 3; ++y)
        taps_to_points(&square[y * kPatchInputs], &square[y * kPatchInputs], 1);
      for (int x = 0; x < kPatchInputs; ++x) taps_to_points(&square[x], &square[x], kPatchInputs);
      for (int64_t point = 0; point < kPatchPoints; ++point)
        panel[(point * in_channels_ + c) * width] = square[point];
    }
  }
}

// An odd number of cache lines keeps the points out of each other's cache sets.
int64_t Winograd::point_step(int64_t blocks) const { return (blocks * batch_ | 1) * kLanes; }

int64_t Winograd::scratch_bytes() const {
  return int64_t{sizeof(StagedPatches)} +
         kPatchPoints * (point_step(in_blocks_) + point_step(kernel_.blocks)) * 4;
}

void Winograd::run(const Call& call, const kernels::Epilogue& epilogue) const {
  const int64_t panels = ceil_div(out_blocks_, kernel_.blocks);
  const int64_t batches = ceil_div(patches_, batch_);
  const kernels::Epilogue plain{};
  for (int worker = 0; worker < call.pool.size(); ++worker)
    new (call.scratch(worker)) StagedPatches;
  call.pool.run(call.out[0].shape[0] * batches * panels, [&](int64_t item, int worker) {
    const int64_t batch = item / panels;
    const int64_t first = batch % batches * batch_;
    const auto count = static_cast<int>(std::min(batch_, patches_ - first));
    const auto surface_of = [&](const View& view, int64_t block) {
      const int64_t surface = batch / batches * ceil_div(view.shape[1], kLanes) + block;
      return view.as<float>() + surface * view.shape.count(2, 4) * kLanes;
    };
    const auto patches_of = [&](const View& view, int64_t block, float* points, int64_t step) {
      return kernels::Patches{.points = points,
                              .point_step = static_cast<ptrdiff_t>(step),
                              .surface = surface_of(view, block),
                              .height = static_cast<int>(view.shape[2]),
                              .width = static_cast<int>(view.shape[3]),
                              .top = static_cast<int>(-op_.pads[0]),
                              .left = static_cast<int>(-op_.pads[1]),
                              .per_row = static_cast<int>(per_row_),
                              .first = static_cast<int>(first),
                              .count = count};
    };
    auto& current = *reinterpret_cast<StagedPatches*>(call.scratch(worker));
    auto* inputs = reinterpret_cast<float*>(&current + 1);
    const int64_t in_step = point_step(in_blocks_), out_step = point_step(kernel_.blocks);
    for (int64_t block = 0; current.batch != batch && block < in_blocks_; ++block) {
      call.kernels.winograd_input(
          patches_of(call.in[0], block, inputs + block * batch_ * kLanes, in_step));
    }
    current.batch = batch;

    float* products = inputs + kPatchPoints * in_step;
    const int64_t block = item % panels * kernel_.blocks;
    const int64_t blocks = std::min<int64_t>(kernel_.blocks, out_blocks_ - block);
    for (int64_t point = 0; point < kPatchPoints; ++point) {
      kernel_.run({
          .input = reinterpret_cast<std::byte*>(inputs + point * in_step),
          .pixels = pixels_.data(),
          .steps = steps_.data(),
          .weights = weights_.as<Lanes>() + (block * kPatchPoints + point * blocks) * in_channels_,
          .bias = no_bias_.data(),
          .output = reinterpret_cast<std::byte*>(products + point * out_step),
          .block_stride = static_cast<ptrdiff_t>(batch_ * kLanes * 4),
          .pixel_count = count,
          .step_count = static_cast<int>(in_channels_),
          .blocks = static_cast<int>(blocks),
          .epilogue = &plain,
          .in_fours = in_channels_ % 4 == 0,
      });
    }
    for (int64_t i = 0; i < blocks; ++i) {
      kernels::Patches patches =
          patches_of(call.out[0], block + i, products + i * batch_ * kLanes, out_step);
      patches.bias = bias_.as<float>() + (block + i) * kLanes;
      patches.residual = call.in.size() > 3 ? surface_of(call.in[3], block + i) : nullptr;
      patches.epilogue = &epilogue;
      call.kernels.winograd_output(patches);
    }
  });
}

}  // namespace knap
