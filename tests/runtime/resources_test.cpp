// Running out of memory or threads gives an error, and long use costs no more of anything.
#include <malloc.h>
#include <pthread.h>

#include <csignal>
#include <filesystem>

#include "compiler/plan/assemble.h"
#include "knapper/knapper.hpp"
#include "tests/support/allocations.h"
#include "tests/support/checks.h"
#include "tests/support/graphs.h"
#include "tests/support/on_kernel.h"

namespace knap::test {
namespace {

namespace fs = std::filesystem;

constexpr knap_options kThreeThreads{sizeof(knap_options), 3, KNAP_DEVICE_CPU};

// It has nearly every operator, and NPU code.
std::string large_blob() {
  return fs::path(__FILE__).parent_path() / "../compatibility/0.1/rk3588.knap";
}

struct Usage {
  int64_t blocks, heap_bytes, descriptors;

  static Usage now() {
    Usage usage{};
    usage.descriptors = std::distance(fs::directory_iterator("/proc/self/fd"), {});
    usage.blocks = live_allocations();
    usage.heap_bytes = static_cast<int64_t>(mallinfo2().uordblks + mallinfo2().hblkhd);
    return usage;
  }
};

// Repeats `work` until it returns false. The first round may fill caches.
void expect_no_growth(FunctionRef<bool(int round)> work) {
  // The C library counts the freed blocks that it keeps at hand as used.
  constexpr int64_t kKeptBytes = 128 << 10;
  work(0);
  const Usage before = Usage::now();
  for (int round = 1; work(round) && !testing::Test::HasFailure();) ++round;
  const Usage after = Usage::now();
  EXPECT_EQ(after.blocks, before.blocks);
  EXPECT_LT(after.heap_bytes, before.heap_bytes + kKeptBytes);
  EXPECT_EQ(after.descriptors, before.descriptors);
}

// Zeroed buffers for a model.
struct Frame {
  explicit Frame(const fb::PlanT& plan)
      : in(io::arrays_for(plan.inputs)), out(io::arrays_for(plan.outputs)) {
    for (const io::Array& a : in) inputs.push_back({a.data.data(), a.data.bytes().size()});
    for (const io::Array& a : out) outputs.push_back({a.data.data(), a.data.bytes().size()});
  }
  knap_status run(knap_instance* instance) const {
    return knap_run(instance, inputs.data(), inputs.size(), outputs.data(), outputs.size());
  }

  std::vector<io::Array> in, out;
  std::vector<knap_input> inputs;
  std::vector<knap_output> outputs;
};

knap_status load_run_and_free(const char* path, const Frame* frame) {
  knap_model* model = nullptr;
  knap_instance* instance = nullptr;
  knap_status status = knap_model_load_file(path, &model);
  if (status == KNAP_OK) status = knap_instance_create(model, &kThreeThreads, &instance);
  if (status == KNAP_OK && frame != nullptr) status = frame->run(instance);
  knap_model_free(model);
  knap_instance_free(instance);
  return status;
}

TEST(FailedAllocation, EachOneInLoadCreateAndRunIsAnError) {
  const std::string path = large_blob();
  const Frame frame(program_of(Model::from_file(path))->plan());
  int rounds = 0;
  expect_no_growth([&](int index) {
    rounds = index;
    const FailingAllocation failing(index, index % 2 == 0);
    const knap_status status = load_run_and_free(path.c_str(), &frame);
    const FailingAllocation never;
    // The C++ library may swallow one while it reads the cores' speeds.
    if (status != KNAP_OK) {
      EXPECT_TRUE(failing.has_struck());
      EXPECT_EQ(status, KNAP_ERROR_MEMORY) << index << ": " << knap_last_error();
    }
    return failing.has_struck();
  });
  EXPECT_GT(rounds, 500);
}

TEST(FailedAllocation, WhileAWorkerReportsBadInputLeavesTheInstanceUsable) {
  ir::Graph graph;
  const auto indices = graph.add_input({"indices"}, {Type::I64, {5000}});
  graph.add_output({"y", graph.add(fb::GatherT{}, {ir::constant<float>(graph, {7, 8}), indices})});
  const Buffer blob = plan::write_blob(plan::assemble(graph, false));
  const knapper::Instance instance(knapper::Model::from_memory(blob.data(), blob.size()),
                                   kThreeThreads);
  const Frame frame(program_of(Model::from_memory(blob.bytes()))->plan());
  std::fill_n(frame.in[0].data.as<int64_t>(), 5000, 2);
  const auto run_failing = [&](int64_t index) {
    const FailingAllocation failing(index, true);
    return frame.run(instance.get());
  };
  EXPECT_EQ(run_failing(0), KNAP_ERROR_MEMORY);
  EXPECT_EQ(run_failing(1000), KNAP_ERROR_INPUT);
  std::fill_n(frame.in[0].data.as<int64_t>(), 5000, 1);
  EXPECT_EQ(run_failing(0), KNAP_OK);
  EXPECT_THAT(values_of<float>(frame.out[0]), testing::Each(8));
}

TEST(FailedThread, IsAnError) {
  pthread_attr_t usual;
  pthread_attr_t impossible;
  pthread_getattr_default_np(&usual);
  pthread_attr_init(&impossible);
  pthread_attr_setstacksize(&impossible, SIZE_MAX / 4);
  pthread_setattr_default_np(&impossible);
  const knap_status status = load_run_and_free(large_blob().c_str(), nullptr);
  pthread_setattr_default_np(&usual);
  EXPECT_EQ(status, KNAP_ERROR_MEMORY);
  EXPECT_THAT(knap_last_error(), testing::HasSubstr("could not start a thread"));
}

TEST(LongUse, AThousandLoadsLeaveNothingBehind) {
  const std::string path = large_blob();
  expect_no_growth([&](int round) {
    EXPECT_EQ(load_run_and_free(path.c_str(), nullptr), KNAP_OK);
    return round < 1000;
  });
}

// From the input through one NPU layer to the output, so that a run is quick.
std::shared_ptr<const Program> one_npu_layer() {
  NpuModel small;
  auto& steps = small.plan.steps;
  std::erase_if(steps, [](const auto& step) { return step->npu && step->name != "add"; });
  steps[1]->inputs = {steps[0]->outputs[0], steps[0]->outputs[0]};
  steps[2]->inputs = steps[1]->outputs;
  return small.load();
}

TEST(LongUse, AHundredThousandRunsLeaveNothingBehind) {
  ir::Graph graph;
  Random random(1);
  graph.add_output(
      {"y", add_conv(graph, random, graph.add_input({"x"}, {Type::F32, {1, 2, 4, 4}}), 40)});
  const Buffer blob = blob_of(graph);
  const knapper::Instance instance(knapper::Model::from_memory(blob.data(), blob.size()),
                                   kThreeThreads);
  const Frame frame(program_of(Model::from_memory(blob.bytes()))->plan());
  expect_no_growth([&](int round) {
    EXPECT_EQ(frame.run(instance.get()), KNAP_OK);
    return round < 100'000;
  });
}

class NpuResources : public testing::TestWithParam<Driver> {
 protected:
  // A job in 1500 times out, which is as often as an instance puts up with for ever.
  void run_through_faults(int runs) const {
    const auto before = std::signal(SIGUSR1, [](int) {});
    Executor executor(program, 1, kernel->policy(false, true));
    const size_t held = kernel->files_and_buffers();
    Random random(1);
    kernel->fault = [&, first = kernel->jobs](int job, size_t) {
      if ((job - first) % 1500 == 0) return Fault::kTimeOut;
      if (GetParam() != Driver::kRocket && (random.one_in(20) || (job - first) % 300 > 295))
        return Fault::kReset;
      return random.one_in(10) ? Fault::kSignal : Fault::kNone;
    };
    const std::array expected{run_on_cpu(program, 0), run_on_cpu(program, 1),
                              run_on_cpu(program, 2)};
    int on_npu = 0;
    const auto run = [&](int index) {
      EXPECT_TRUE(run_on_noise(executor, index % 3) == expected[index % 3]) << "run " << index;
      on_npu += executor.on_npu(1) ? 1 : 0;
    };
    expect_no_growth([&](int round) {
      for (int index = 0; index < 500; ++index) run(500 * round + index);
      return 500 * (round + 1) < runs;
    });
    EXPECT_GE(kernel->time_outs, runs / 1500);
    EXPECT_GT(on_npu, runs * 0.99);
    RecordProperty("runs_on_npu", on_npu);
    RecordProperty("jobs", kernel->jobs);
    RecordProperty("time_outs", kernel->time_outs);
    EXPECT_EQ(kernel->files_and_buffers(), held);
    std::signal(SIGUSR1, before);
  }

  std::unique_ptr<FakeKernel> kernel = make_fake_kernel(GetParam());
  std::shared_ptr<const Program> program = one_npu_layer();
  Frame frame{program->plan()};
};

TEST_P(NpuResources, AreGivenBackAfterEachFailedAllocation) {
  const npu::Policy policy = kernel->policy(false, true);
  // Builds the tables that are made once.
  Executor(program, 1, policy).run(frame.inputs, frame.outputs);
  int failures = 0;
  expect_no_growth([&](int index) {
    const FailingAllocation failing(index, true);
    try {
      Executor executor(program, 1, policy);
      // A time-out adds a warning, which allocates.
      kernel->fault = [](int, size_t) { return Fault::kTimeOut; };
      executor.run(frame.inputs, frame.outputs);
    } catch (const std::bad_alloc&) {
      ++failures;
    }
    const FailingAllocation never;
    kernel->fault = [](int, size_t) { return Fault::kNone; };
    EXPECT_EQ(kernel->files_and_buffers(), 0U) << index;
    return failing.has_struck();
  });
  EXPECT_GT(failures, 30);
}

TEST_P(NpuResources, DoNotGrowOverAThousandInstances) {
  expect_no_growth([&](int round) {
    Executor(program, 1, kernel->policy(true, false)).run(frame.inputs, frame.outputs);
    EXPECT_EQ(kernel->files_and_buffers(), 0U);
    return round < 1000;
  });
}

TEST_P(NpuResources, LoseNoFrameAndDoNotGrowThroughFaults) { run_through_faults(4000); }

// Every run is simulated, which takes too long for each change.
TEST_P(NpuResources, DISABLED_LoseNoFrameAndDoNotGrowOverAHundredThousandRuns) {
  run_through_faults(100'000);
}

INSTANTIATE_TEST_SUITE_P(On, NpuResources,
                         testing::Values(Driver::kRocket, Driver::kRknpu, Driver::kRknpuWithoutDrm),
                         driver_label);

}  // namespace
}  // namespace knap::test
