#include "runtime/npu/twin_check.h"

#include <cmath>
#include <cstring>

#include "runtime/core/buffer.h"
#include "runtime/core/half.h"

namespace knap::npu {
namespace {

class Noise {
 public:
  // Bytes are mostly near `centre`, as in real activations: wider ones would saturate the layer.
  void fill(const View& view, int centre) {
    const int64_t count = view.stored_shape().count();
    for (int64_t index = 0; index < count; ++index) {
      state_ = state_ * 6364136223846793005U + 1442695040888963407U;
      const int value = static_cast<int>(state_ >> 55) - 256;
      if (view.type == Type::F16) {
        view.as<uint16_t>()[index] = float_to_half(static_cast<float>(value) / 256);
      } else {
        view.as<int8_t>()[index] =
            static_cast<int8_t>(std::clamp(centre + (value >> (state_ >> 48 & 7)), -128, 127));
      }
    }
  }

 private:
  uint64_t state_ = 0;
};

bool same_values(const View& actual, const View& twin) {
  if (std::memcmp(actual.data, twin.data, twin.bytes()) == 0) return true;
  const float tolerance = twin.type == Type::F16 ? fp16_tolerance(twin) : 0;
  const auto same = [&](int64_t index) {
    if (twin.type == Type::I8) return actual.data[index] == twin.data[index];
    const float got = half_to_float(actual.as<uint16_t>()[index]);
    const float wanted = half_to_float(twin.as<uint16_t>()[index]);
    return !std::isfinite(wanted) || std::abs(got - wanted) <= tolerance;
  };
  const int64_t count = twin.stored_shape().count();
  for (int64_t index = 0; index < count; ++index) {
    if (!same(index) && !is_padding(twin, index)) return false;
  }
  return true;
}

class StretchCheck {
 public:
  StretchCheck(const Program& program, Offload& offload, size_t first)
      : program_(program), offload_(offload), first_(first), end_(offload.stretch_end(first)) {}

  Verdict run(FunctionRef<void(size_t step)> run_twin) {
    make_up_input();
    for (size_t step = first_; step < end_; ++step) run_twin(step);
    std::vector<std::pair<View, Buffer>> results;
    for (size_t step = first_; step < end_; ++step) {
      if (!output_survives(step)) continue;
      const View output = view(step_at(step).outputs[0]);
      results.emplace_back(output, Buffer(output.bytes()));
      std::memcpy(results.back().second.data(), output.data, output.bytes());
    }
    make_up_input();
    if (!offload_.run(first_)) return Verdict::kTimedOut;
    for (const auto& [output, twin] : results) {
      if (!same_values(output, View::dense(output, twin.data()))) return Verdict::kDiffers;
    }
    return Verdict::kAgrees;
  }

 private:
  const fb::StepT& step_at(size_t step) const { return *program_.model().steps[step]; }

  View view(uint32_t tensor) const {
    return View::dense(program_.view(tensor),
                       offload_.arena().data() + program_.model().tensors[tensor]->offset);
  }

  // Outputs too, so that an NPU which writes nothing does not pass with the twin's result.
  void make_up_input() const {
    Noise noise;
    for (size_t index = end_; index-- > first_;) {
      const fb::StepT& step = step_at(index);
      const fb::ConvT* conv = step.op.AsConv();
      noise.fill(view(step.outputs[0]), 0);
      for (const uint32_t tensor : step.inputs) {
        if (program_.model().tensors[tensor]->space == fb::Space::Arena)
          noise.fill(view(tensor), conv != nullptr ? conv->pad_value : 0);
      }
    }
  }

  bool output_survives(size_t step) const {
    const int64_t begin = program_.npu_layer(step)->arena_offset(fb::NpuBase::Output, 0);
    const int64_t end = begin + program_.view(step_at(step).outputs[0]).bytes();
    for (size_t later = step + 1; later < end_; ++later) {
      const Layer& layer = *program_.npu_layer(later);
      const int64_t base = layer.arena_offset(fb::NpuBase::Output, 0);
      for (const Reach& reach : layer.reach()) {
        if (reach.written && base + reach.begin < end && begin < base + reach.end) return false;
      }
    }
    return true;
  }

  const Program& program_;
  Offload& offload_;
  size_t first_, end_;
};

}  // namespace

Verdict check_stretch(const Program& program, Offload& offload, size_t first,
                      FunctionRef<void(size_t step)> run_twin) {
  return StretchCheck(program, offload, first).run(run_twin);
}

float fp16_tolerance(const View& twin) {
  constexpr float kFourSteps = 0x1p-8F;
  float largest = 0x1p-14F;  // below it the steps stop shrinking
  const int64_t count = twin.stored_shape().count();
  for (int64_t index = 0; index < count; ++index) {
    const float size = std::abs(half_to_float(twin.as<uint16_t>()[index]));
    if (size > largest && std::isfinite(size) && !is_padding(twin, index)) largest = size;
  }
  return largest * kFourSteps;
}

bool is_padding(const TensorType& type, int64_t index) {
  const int64_t channels = type.shape[1];
  const int64_t block =
      index / (type.shape[2] * type.shape[3] * type.lanes) % ceil_div(channels, type.lanes);
  return block * type.lanes + index % type.lanes >= channels;
}

}  // namespace knap::npu
