// Loads a blob whatever its checksum, describes it, and runs it on the CPU and on the simulator.
// The header's reserved word picks the instruction set and the inputs.
#include <cstdio>

#include "runtime/kernels/dispatch.h"
#include "targets/rockchip/chips/rk3588/chip.h"
#include "targets/rockchip/sim/sim_device.h"
#include "tests/fuzz/blob_file.h"
#include "tests/support/random.h"
#include "tools/common/report.h"
#include "tools/run/dump_jobs.h"

namespace knap::test {
namespace {

// A blob may ask for any amount of work. Larger ones are only loaded.
constexpr int64_t kMaxRunElements = 1 << 14;
constexpr int64_t kMaxRunBytes = 1 << 20;
constexpr int64_t kMaxRunWork = 1 << 21;
constexpr size_t kMaxAllocation = 1 << 21;

thread_local bool limits_allocations = false;

// An empty tensor's other axes can still make for long loops.
int64_t size_of(const Shape& shape) {
  int64_t size = 1;
  for (const int64_t dim : shape) size *= std::max<int64_t>(dim, 1);
  return size;
}

// The most values that one result is made from.
int64_t depth_of(const Program& program, const fb::StepT& step) {
  const Shape& first = program.view(step.inputs[0]).shape;
  if (step.op.type == fb::Op::Conv) return program.view(step.inputs[1]).shape.count(1, 4);
  if (step.op.type == fb::Op::MatMul) return first.back();
  if (step.op.type == fb::Op::Pool) return size_of(first.part(2, first.rank()));
  if (const auto* roi = step.op.AsRoiAlign())
    return roi->samples > 0 ? roi->samples * roi->samples : std::abs(roi->scale) <= 2 ? 1 : 1 << 20;
  return 1;
}

bool is_quick(const Program& program) {
  const fb::PlanT& plan = program.plan();
  const auto is_small = [](const auto& each) { return size_of(each->shape) <= kMaxRunElements; };
  const auto is_light = [&](const auto& step) {
    return program.view(step->outputs[0]).shape.count() * depth_of(program, *step) <= kMaxRunWork;
  };
  return plan.arena_bytes <= kMaxRunBytes && program.scratch_bytes() <= kMaxRunBytes &&
         std::ranges::all_of(plan.tensors, is_small) &&
         std::ranges::all_of(plan.inputs, is_small) &&
         std::ranges::all_of(plan.outputs, is_small) && std::ranges::all_of(plan.steps, is_light);
}

// Mostly tame, as wild indices end a run early.
std::vector<io::Array> noise_for(const fb::PlanT& plan, Random& random) {
  std::vector<io::Array> arrays = io::arrays_for(plan.inputs);
  for (const io::Array& array : arrays) {
    const int64_t count = array.type.shape.count();
    const bool wild = random.one_in(4) && count < 1024;
    const std::vector<int8_t> bytes = random.bytes(std::min<int64_t>(array.type.bytes(), 251));
    const std::vector<float> reals = random.reals(61, -2, 2);
    if (array.type.type == Type::F32 && !wild) {
      for (int64_t i = 0; i < count; ++i) array.data.as<float>()[i] = reals[i % 61];
    } else if (array.type.type == Type::I64 && !wild) {
      for (int64_t i = 0; i < count; ++i) array.data.as<int64_t>()[i] = bytes[i % 251] & 1;
    } else {
      for (int64_t i = 0; i < array.type.bytes(); ++i) array.data.as<int8_t>()[i] = bytes[i % 251];
    }
  }
  return arrays;
}

// The sanitizer cannot see an overrun from one tensor of the arena into the next. So the step
// runs again, with each operand in a block that is just large enough.
void run_apart(const Kernel& kernel, const Call& call) {
  std::vector<std::vector<std::byte>> blocks;
  const auto apart = [&](std::span<const View> operands) {
    std::vector<View> views(operands.begin(), operands.end());
    for (View& view : views) {
      const Shape dims = view.stored_shape();
      const int size = element_bytes(view.type);
      int64_t begin = 0;
      int64_t end = dims.count() > 0 ? size : 0;
      for (int axis = 0; axis < dims.rank() && end > 0; ++axis)
        (view.strides[axis] < 0 ? begin : end) += view.strides[axis] * (dims[axis] - 1) * size;
      view.data = blocks.emplace_back(view.data + begin, view.data + end).data() - begin;
    }
    return views;
  };
  const Buffer scratch(kernel.scratch_bytes());
  std::memset(scratch.data(), 0x7f, scratch.size());
  kernel.run({apart(call.in), apart(call.out), call.kernels, call.pool, scratch.data(), 0});
}

// The simulator has address formulas of its own, so it is a second opinion on the loader's.
void expect_no_stray_access(const std::string& message) {
  if (message.find("outside a buffer") == std::string::npos &&
      message.find("does not list as written") == std::string::npos)
    return;
  std::fprintf(stderr, "the loader accepted a task that strays: %s\n", message.c_str());
  std::abort();
}

// This job's buffers are only as large as the loader says that its tasks reach.
void run_as_job(const Program& program, size_t step, const Call& call) {
  try {
    rockchip::run_job(rk3588::chip(), tools::job_of(program, step, call));
  } catch (const Error& error) {
    expect_no_stray_access(error.what());
  }
}

void load_and_run(const Buffer& file) {
  Random random(file.as<Header>()->reserved);
  const auto program = program_of(std::make_shared<const Model>(
      open_container(file.bytes()), nullptr, *random.pick(kernels::supported())));
  if (!is_quick(*program)) return;
  if (random.one_in(16)) tools::summary(*program) + tools::summary_json(*program);

  const std::vector<io::Array> inputs = noise_for(program->plan(), random);
  const std::vector<io::Array> outputs = io::arrays_for(program->plan().outputs);
  Executor on_cpu(program, 1);
  bool has_npu_layers = false;
  io::run(on_cpu, inputs, outputs, [&](size_t step, const Call& call) {
    if (std::ranges::any_of(call.out, [](const View& view) { return view.shape.count() > 0; }))
      run_apart(program->kernel(step), call);
    if (program->npu_code(step) == nullptr) return;
    has_npu_layers = true;
    run_as_job(*program, step, call);
  });
  if (!has_npu_layers || !random.one_in(3)) return;
  Executor on_npu(
      program, 1,
      {[] { return rockchip::make_sim_device(rk3588::chip()); }, false, random.one_in(2)});
  io::run(on_npu, inputs, outputs);
  for (const std::string& warning : on_npu.warnings()) expect_no_stray_access(warning);
}

}  // namespace
}  // namespace knap::test

// The sanitizer's operator new would end the process where the real one throws.
void* real_new(size_t bytes) asm("__real__Znwm");
void* limited_new(size_t bytes) asm("__wrap__Znwm");

void* limited_new(size_t bytes) {
  if (knap::test::limits_allocations && bytes > knap::test::kMaxAllocation) throw std::bad_alloc();
  return real_new(bytes);
}

// NOLINTNEXTLINE(readability-identifier-naming)
extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  knap::test::limits_allocations = true;
  try {
    knap::test::load_and_run(knap::test::sealed(data, size));
  } catch (const knap::Error&) {
  } catch (const std::bad_alloc&) {
  }
  knap::test::limits_allocations = false;
  return 0;
}
