#include "targets/rockchip/schedule/resampling.h"

#include <map>

#include "runtime/core/half.h"
#include "runtime/ops/window.h"

namespace knap::rockchip {
namespace {

constexpr size_t kMostPasses = 512;
// With more, the zeros of an identity matrix would take longer than writing the results.
constexpr int64_t kCopiedChannels = 128;

Axis window_over(int64_t outputs, int64_t taps) {
  return {outputs + taps - 1, outputs, taps, 1, 1, 0};
}

}  // namespace

Resampler::Resampler(const Chip& chip, const TensorType& in, const TensorType& out, int axis,
                     const std::vector<Mix>& mixes)
    : chip_(chip),
      in_(in),
      out_(out),
      axis_(axis),
      period_(std::max<int64_t>((2 * out.shape[axis] / in.shape[axis] + 1) / 2, 1)),
      depthwise_(std::ranges::any_of(mixes, [](const Mix& mix) { return mix.weight != 1; })) {
  std::vector<Run> runs;
  for (int64_t phase = 0; phase < period_; ++phase) {
    for (int64_t at = phase; at < std::ssize(mixes); at += period_) {
      const Mix& mix = mixes[at];
      const auto continues = [&](const Run& run) {
        return std::tuple(mix.source, mix.weight, mix.next_weight, mix.first_channel) ==
               std::tuple(run.mix.source + run.count, run.mix.weight, run.mix.next_weight,
                          run.mix.first_channel);
      };
      if (at == phase || !continues(runs.back())) runs.push_back({mix, at, 0});
      ++runs.back().count;
    }
  }
  // A long run of columns also writes between the rows, which the short ones then put right.
  std::ranges::stable_sort(runs, std::greater(), &Run::count);
  for (const Run& run : runs) {
    if (is_regular()) add_passes(run);
  }
}

void Resampler::add_passes(const Run& run) {
  const int64_t taps = run.mix.next_weight != 0 ? 2 : 1;
  const int64_t height = in_.shape[2], width = in_.shape[3], out_width = out_.shape[3];
  const int64_t source = run.mix.source;
  if (axis_ == 2) {
    add_pass(run.mix, window_over(run.count, taps), window_over(width, 1), width, period_ * width,
             source * width, run.first * width);
  } else if (period_ == 1) {
    add_pass(run.mix, window_over(height, 1), window_over(run.count, taps), width, out_width,
             source, run.first);
  } else if (out_width == period_ * width && 2 * run.count > width) {
    // Each pixel is taken as a row of its own.
    add_pass(run.mix, window_over((height - 1) * width + run.count, taps), window_over(1, 1), 1,
             period_, source, run.first);
  } else {
    for (int64_t i = 0; i < run.count; ++i) {
      add_pass(run.mix, window_over(height, 1), window_over(1, taps), width, out_width, source + i,
               run.first + i * period_);
    }
  }
}

void Resampler::add_pass(const Mix& mix, Axis y, Axis x, int64_t in_row_atoms,
                         int64_t out_row_atoms, int64_t in_atom, int64_t out_atom) {
  const int64_t step = depthwise_ ? out_.shape[1] : kCopiedChannels;
  for (int64_t first = 0; first < out_.shape[1]; first += step) {
    const int64_t channels = std::min(step, out_.shape[1] - first);
    const npu::PackedShape packed =
        chip_.npu.packed_shape(form(), weights_type(channels, y.kernel * x.kernel), {});
    const ConvProblem problem{.type = in_.type,
                              .depthwise = depthwise_,
                              .in_channels = channels,
                              .kernels = packed.kernels,
                              .kernel_bytes = packed.bytes / packed.kernels,
                              .y = y,
                              .x = x,
                              .out_row_atoms = out_row_atoms,
                              .in_row_atoms = in_row_atoms,
                              .in_surface_atoms = in_.shape.count(2, 4)};
    passes_.push_back({problem, mix, first, channels, in_atom, out_atom});
  }
}

bool Resampler::is_regular() const { return passes_.size() <= kMostPasses; }

int64_t Resampler::task_count() const {
  int64_t tasks = 0;
  for (const Pass& pass : passes_) tasks += std::ssize(tiles_of(chip_, pass.problem));
  return tasks * in_.shape[0];
}

float Resampler::microseconds() const {
  float time = 0;
  for (const Pass& pass : passes_) time += chip_.costs.convolution(pass.problem, false);
  return time * static_cast<float>(in_.shape[0]);
}

TensorType Resampler::weights_type(int64_t channels, int64_t taps) const {
  return {in_.type, {channels, depthwise_ ? 1 : channels, taps, 1}};
}

fb::NpuWeights Resampler::form() const {
  return depthwise_ ? fb::NpuWeights::Depthwise : fb::NpuWeights::Direct;
}

Address Resampler::store_weights(const Pass& pass, fb::NpuCodeT& code) const {
  const int64_t taps = pass.problem.y.kernel * pass.problem.x.kernel;
  const TensorType type = weights_type(pass.channels, taps);
  std::vector<uint16_t> halves(type.shape.count());
  std::vector<int8_t> bytes(halves.size());
  for (int64_t c = 0; c < pass.channels; ++c) {
    for (int64_t tap = 0; tap < taps; ++tap) {
      const float weight = tap == 0 ? pass.mix.weight : pass.mix.next_weight;
      const int64_t at = depthwise_ ? c * taps + tap : c * pass.channels + c;
      halves[at] = float_to_half(weight);
      bytes[at] = static_cast<int8_t>(weight * (depthwise_ ? 1 << kInterpolationBits : 1));
    }
  }
  const Address address{fb::NpuBase::Data, 0, std::ssize(code.data)};
  code.data.resize(address.offset + pass.problem.kernels * pass.problem.kernel_bytes);
  chip_.npu.pack_weights(
      form(),
      in_.type == Type::I8 ? View::dense(type, bytes.data()) : View::dense(type, halves.data()), {},
      reinterpret_cast<std::byte*>(&code.data[address.offset]));
  return address;
}

void Resampler::schedule(fb::NpuCodeT& code) const {
  const int64_t kernels = passes_[0].problem.kernels, atom = chip_.npu.atom_bytes;
  Stages stages{.scaling = Stages::Scaling{}};
  code.data.assign(kernels * sizeof(float), 0);
  if (in_.type == Type::I8) {
    stages.scaling = {.factor = 0, .shift = depthwise_ ? kInterpolationBits : 0};
    code.data = chip_.int8_operands(
        {std::vector<int32_t>(kernels), std::vector<int16_t>(kernels, 1), kernels});
  }
  std::map<std::tuple<int64_t, float, float>, Address> stored;
  const auto start = [&](const TensorType& tensor, int64_t image, int64_t channel) {
    const Shape shape = tensor.stored_shape();
    return (image * shape[1] + channel / tensor.lanes) * shape.count(2, 4);
  };
  for (int64_t image = 0; image < in_.shape[0]; ++image) {
    for (const Pass& part : passes_) {
      const auto [weights, is_new] =
          stored.try_emplace({part.channels, part.mix.weight, part.mix.next_weight});
      if (is_new) weights->second = store_weights(part, code);
      const int64_t from = start(in_, image, part.mix.first_channel + part.first_channel);
      const int64_t to = start(out_, image, part.first_channel);
      const ConvPass pass{.problem = part.problem,
                          .real_kernels = part.channels,
                          .input = {fb::NpuBase::Input, 0, (from + part.in_atom) * atom},
                          .weights = weights->second,
                          .output = {fb::NpuBase::Output, 0, (to + part.out_atom) * atom},
                          .operands = {fb::NpuBase::Data},
                          .out_surface_atoms = out_.shape.count(2, 4),
                          .stages = stages};
      for (const ConvTile& tile : tiles_of(chip_, pass.problem))
        chip_.encode_convolution(pass, tile, code);
    }
  }
  code.microseconds += microseconds();
}

}  // namespace knap::rockchip
