#include "runtime/ops/winograd_i8.h"

#include <cstring>

#include "runtime/kernels/winograd.h"
#include "runtime/ops/winograd.h"

namespace knap {
namespace {

// An odd number of cache lines keeps the points out of each other's cache sets.
constexpr int64_t kSumStep = (kernels::kPatchBatch | 1) * kLanes * sizeof(int32_t);

using ShortLanes = int16_t __attribute__((vector_size(2 * kLanes)));

// 24 times the usual transform. The last point's factor of 4 is left to the output's.
void bytes_to_points(const ShortLanes* taps, ShortLanes* points, ptrdiff_t step) {
  const ShortLanes first = taps[0], second = taps[step], third = taps[2 * step];
  points[0] = 6 * first;
  points[step] = -4 * (first + second + third);
  points[2 * step] = -4 * (first - second + third);
  points[3 * step] = first + 2 * second + 4 * third;
  points[4 * step] = first - 2 * second + 4 * third;
  points[5 * step] = 6 * third;
}

}  // namespace

bool WinogradInt8::suits(const fb::ConvT& op, const Setup& setup) {
  const View& weights = setup.in[1];
  if (weights.type != Type::I8 || setup.kernels.winograd_i8.sum == nullptr ||
      !pays_in_patches(op, setup) || setup.out[0].shape.count(2, 4) * kLanes > INT32_MAX)
    return false;
  const int64_t size = weights.shape.count(1, 4);
  for (int64_t first = 0; first < weights.shape.count(); first += size) {
    int64_t gain = 0;
    for (const int8_t weight : std::span(weights.as<int8_t>() + first, size))
      gain += std::abs(weight);
    if (128 * gain > kernels::kLargestPatchSum) return false;
  }
  return true;
}

WinogradInt8::WinogradInt8(const fb::ConvT& op, const Setup& setup)
    : op_(op),
      depth_(setup.kernels.conv_i8.depth),
      in_channels_(setup.in[0].shape[1]),
      in_blocks_(ceil_div(in_channels_, kLanes)),
      out_blocks_(ceil_div(setup.out[0].shape[1], kLanes)),
      per_row_(ceil_div(setup.out[0].shape[3], kernels::kPatchOutputs)),
      patches_(per_row_ * ceil_div(setup.out[0].shape[2], kernels::kPatchOutputs)),
      bias_((out_blocks_ + 1) * kLanes * 4) {  // the last block is for sums without one
  std::memcpy(bias_.data(), setup.in[2].data, setup.in[2].bytes());
  pixels_.resize(kernels::kPatchBatch + kernels::kMaxTilePixels);
  for (int patch = 0; patch < kernels::kPatchBatch; ++patch) pixels_[patch] = patch * kLanes * 2;
  for (int64_t c = 0; c < in_channels_; c += depth_)
    steps_.push_back(
        static_cast<int32_t>((c / kLanes * kernels::kPatchBatch * kLanes + c % kLanes) * 2));
  steps_.push_back(0);
  pack(setup.in[1]);
}

int64_t WinogradInt8::point_weights() const { return round_up(in_channels_, depth_) * kLanes; }

int64_t WinogradInt8::input_step() const {
  return in_blocks_ * kernels::kPatchBatch * kLanes * 2 | kAlignment;
}

void WinogradInt8::pack(const View& weights) {
  constexpr int kSide = kernels::kPatchInputs, kPoints = kernels::kPatchPoints;
  weights_ = Buffer(out_blocks_ * kPoints * point_weights() * 2 + kernels::kWeightSlack);
  // A vector holds 16 weights as they are packed: a part of one step.
  for (int64_t block = 0; block < out_blocks_; ++block) {
    for (int64_t at = 0; at < point_weights(); at += kLanes) {
      std::array<ShortLanes, kPoints> square{};
      for (int64_t i = 0; i < kLanes; ++i) {
        const int64_t output = block * kLanes + (at + i) / depth_ % kLanes;
        const int64_t input = at / (depth_ * kLanes) * depth_ + i % depth_;
        if (output >= weights.shape[0] || input >= in_channels_) continue;
        const int8_t* taps = weights.as<int8_t>() + (output * in_channels_ + input) * 9;
        for (int tap = 0; tap < 9; ++tap) square[tap / 3 * kSide + tap % 3][i] = int16_t{taps[tap]};
      }
      for (size_t y = 0; y < 3; ++y) bytes_to_points(&square[y * kSide], &square[y * kSide], 1);
      for (int x = 0; x < kSide; ++x) bytes_to_points(&square[x], &square[x], kSide);
      for (int64_t point = 0; point < kPoints; ++point)
        std::memcpy(weights_.as<int16_t>() + (block * kPoints + point) * point_weights() + at,
                    &square[point], sizeof(ShortLanes));
    }
  }
}

int64_t WinogradInt8::scratch_bytes() const {
  return int64_t{sizeof(StagedPatches)} + kernels::kPatchPoints * (input_step() + kSumStep);
}

void WinogradInt8::run(const Call& call, const kernels::Epilogue& epilogue,
                       const float* scales) const {
  const kernels::WinogradInt8Kernels& winograd = call.kernels.winograd_i8;
  const int64_t batches = ceil_div(patches_, kernels::kPatchBatch);
  for (int worker = 0; worker < call.pool.size(); ++worker)
    new (call.scratch(worker)) StagedPatches;
  call.pool.run(call.out[0].shape[0] * batches * out_blocks_, [&](int64_t item, int worker) {
    const int64_t batch = item / out_blocks_, block = item % out_blocks_;
    const int64_t first = batch % batches * kernels::kPatchBatch;
    const auto count = static_cast<int>(std::min<int64_t>(kernels::kPatchBatch, patches_ - first));
    const auto surface_of = [&](const View& view, int64_t index) {
      return view.data + batch / batches * view.strides[0] + index * view.strides[1];
    };
    const auto patches_of = [&](const View& view, std::byte* points, int64_t step) {
      return kernels::BytePatches{.points = points,
                                  .point_step = static_cast<ptrdiff_t>(step),
                                  .height = static_cast<int>(view.shape[2]),
                                  .width = static_cast<int>(view.shape[3]),
                                  .per_row = static_cast<int>(per_row_),
                                  .first = static_cast<int>(first),
                                  .count = count,
                                  .top = static_cast<int>(-op_.pads[0]),
                                  .left = static_cast<int>(-op_.pads[1]),
                                  .padding = op_.pad_value};
    };
    auto& current = *reinterpret_cast<StagedPatches*>(call.scratch(worker));
    std::byte* inputs = call.scratch(worker) + sizeof current;
    for (int64_t i = 0; current.batch != batch && i < in_blocks_; ++i) {
      kernels::BytePatches patches =
          patches_of(call.in[0], inputs + i * kernels::kPatchBatch * kLanes * 2, input_step());
      patches.surface = reinterpret_cast<const int8_t*>(surface_of(call.in[0], i));
      winograd.input(patches);
    }
    current.batch = batch;

    std::byte* sums = inputs + kernels::kPatchPoints * input_step();
    kernels::Tile tile{.pixels = pixels_.data(),
                       .steps = steps_.data(),
                       .bias = bias_.as<int32_t>() + out_blocks_ * kLanes,
                       .scales = scales + block * kLanes,
                       .residual = call.in.size() > 3 ? surface_of(call.in[3], block) : nullptr,
                       .output = surface_of(call.out[0], block),
                       .step_count = static_cast<int>(steps_.size() - 1),
                       .blocks = 1,
                       .epilogue = &epilogue,
                       .in_fours = steps_.size() % 4 == 1};
    for (int64_t point = 0; point < kernels::kPatchPoints; ++point) {
      tile.input = inputs + point * input_step();
      tile.weights =
          weights_.as<int16_t>() + (block * kernels::kPatchPoints + point) * point_weights();
      winograd.sum(tile, 0, count, sums + point * kSumStep);
    }
    tile.bias = bias_.as<int32_t>() + block * kLanes;
    winograd.output(patches_of(call.out[0], sums, kSumStep), tile);
  });
}

}  // namespace knap
