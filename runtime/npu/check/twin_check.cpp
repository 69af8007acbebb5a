#include "runtime/npu/check/twin_check.h"

#include <cmath>
#include <cstring>
#include <set>

#include "runtime/core/buffer.h"
#include "runtime/core/half.h"

namespace knap::npu {
namespace {

// With the gaps between its surfaces.
int64_t stored_count(const View& view) { return view.span_bytes() / element_bytes(view.type); }

class Noise {
 public:
  // Bytes are mostly near `centre`, as in real activations: wider ones would saturate the layer.
  void fill(const View& view, int centre) {
    const int64_t count = stored_count(view);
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

bool same_values(const View& actual, const View& twin, bool exactly) {
  if (std::memcmp(actual.data, twin.data, twin.span_bytes()) == 0) return true;
  const float tolerance = twin.type == Type::F16 && !exactly ? fp16_tolerance(twin) : 0;
  const auto same = [&](int64_t index) {
    if (twin.type == Type::I8) return actual.data[index] == twin.data[index];
    const float got = half_to_float(actual.as<uint16_t>()[index]);
    const float wanted = half_to_float(twin.as<uint16_t>()[index]);
    return !std::isfinite(wanted) || std::abs(got - wanted) <= tolerance;
  };
  const int64_t count = stored_count(twin);
  for (int64_t index = 0; index < count; ++index) {
    if (!same(index) && !is_padding(twin, index)) return false;
  }
  return true;
}

// A tensor in the arena, and what it once held.
struct Snapshot {
  Snapshot(uint32_t index, const View& view) : tensor(index), place(view), copy(view.span_bytes()) {
    std::memcpy(copy.data(), place.data, place.span_bytes());
  }

  uint32_t tensor;
  View place;
  Buffer copy;
};

class StretchCheck {
 public:
  StretchCheck(Offload& offload, const Stretch& stretch)
      : program_(offload.program()), offload_(offload), first_(stretch.first), end_(stretch.end) {
    make_up_input();
  }

  bool has_fp16() const {
    for (size_t step = first_; step < end_; ++step) {
      if (view(step_at(step).outputs[0]).type == Type::F16) return true;
    }
    return false;
  }

  // False after a time-out.
  bool run_on_npu(FunctionRef<Outcome()> jobs) const {
    // The kernel pauses for 100 ms before it reports each.
    constexpr int kMaxInterruptions = 20;
    for (int attempt = 0; attempt < kMaxInterruptions; ++attempt) {
      for (const Snapshot& input : inputs_) {
        offload_.lend(input.tensor);
        std::memcpy(input.place.data, input.copy.data(), input.place.span_bytes());
      }
      const Outcome outcome = jobs();
      if (outcome != Outcome::kInterrupted) return outcome == Outcome::kDone;
    }
    fail(KNAP_ERROR_DEVICE, "the NPU driver broke off ", kMaxInterruptions,
         " jobs in a row (see dmesg)");
  }

  void expect_present_outputs() {
    for (size_t step = first_; step < end_; ++step) {
      if (!output_survives(step)) continue;
      const uint32_t output = step_at(step).outputs[0];
      offload_.show(output);
      expected_.emplace_back(output, view(output));
    }
  }

  bool outputs_agree(bool exactly) const {
    return std::ranges::all_of(expected_, [&](const Snapshot& output) {
      offload_.show(output.tensor);
      return same_values(output.place,
                         View::with_pitch(output.place, output.place.pitch(), output.copy.data()),
                         exactly);
    });
  }

 private:
  const fb::StepT& step_at(size_t step) const { return *program_.plan().steps[step]; }

  View view(uint32_t tensor) const {
    View placed = program_.view(tensor);
    placed.data = offload_.arena().data() + program_.plan().tensors[tensor]->offset;
    return placed;
  }

  // Outputs too, so that an NPU which writes nothing does not pass with the twin's result.
  void make_up_input() {
    Noise noise;
    std::set<uint32_t> filled;
    const auto fill = [&](uint32_t tensor, int centre) {
      offload_.lend(tensor);
      noise.fill(view(tensor), centre);
      filled.insert(tensor);
    };
    for (size_t index = end_; index-- > first_;) {
      const fb::StepT& step = step_at(index);
      const fb::ConvT* conv = step.op.AsConv();
      fill(step.outputs[0], 0);
      for (const uint32_t tensor : step.inputs) {
        if (program_.plan().tensors[tensor]->space == fb::Space::Arena)
          fill(tensor, conv != nullptr ? conv->pad_value : 0);
      }
    }
    for (const uint32_t tensor : filled) inputs_.emplace_back(tensor, view(tensor));
  }

  bool output_survives(size_t step) const {
    const Range output = program_.arena_range(step_at(step).outputs[0]);
    for (size_t later = step + 1; later < end_; ++later) {
      const StepCode& code = *program_.npu_code(later);
      for (const Reach& reach : code.reach()) {
        if (reach.written && code.arena_range(reach).begin < output.end &&
            output.begin < code.arena_range(reach).end)
          return false;
      }
    }
    return true;
  }

  const Program& program_;
  Offload& offload_;
  size_t first_, end_;
  std::vector<Snapshot> inputs_, expected_;
};

}  // namespace

Verdict check_stretch(Offload& offload, const Schedule& schedule, const Stretch& stretch,
                      const Schedule& alone, RunTwin run_twin, int runs) {
  StretchCheck check(offload, stretch);
  const auto layer_by_layer = [&] {
    Outcome outcome = Outcome::kDone;
    for (size_t step = stretch.first; outcome == Outcome::kDone && step < stretch.end; ++step)
      outcome = offload.run(alone, alone.stretch_from(step));
    return outcome;
  };
  const bool against_itself = stretch.layers() > 1 && check.has_fp16();
  if (against_itself) {
    if (!check.run_on_npu(layer_by_layer)) return Verdict::kTimedOut;
  } else {
    for (size_t step = stretch.first; step < stretch.end; ++step) {
      offload.lend_operands(step);
      run_twin(step);
    }
  }
  check.expect_present_outputs();
  for (int run = 0; run < runs; ++run) {
    if (!check.run_on_npu([&] { return offload.run(schedule, stretch); }))
      return Verdict::kTimedOut;
    if (!check.outputs_agree(against_itself)) return Verdict::kDiffers;
  }
  return Verdict::kAgrees;
}

float fp16_tolerance(const View& twin) {
  constexpr float kFourSteps = 0x1p-8F;
  float largest = 0x1p-14F;  // below it the steps stop shrinking
  const int64_t count = stored_count(twin);
  for (int64_t index = 0; index < count; ++index) {
    const float size = std::abs(half_to_float(twin.as<uint16_t>()[index]));
    if (size > largest && std::isfinite(size) && !is_padding(twin, index)) largest = size;
  }
  return largest * kFourSteps;
}

bool is_padding(const View& view, int64_t index) {
  const int64_t channels = view.shape[1], atom = index / view.lanes;
  const int64_t block = atom / view.pitch() % ceil_div(channels, view.lanes);
  return block * view.lanes + index % view.lanes >= channels ||
         atom % view.pitch() >= view.shape.count(2, 4);
}

}  // namespace knap::npu
