// For ThreadSanitizer: uses each blob given from several threads at once, in every way that the API
// allows, and compares the results with one thread's.
#include <cstdio>
#include <thread>

#include "knapper/knapper.hpp"
#include "runtime/io/array.h"
#include "targets/rockchip/chips/rk3588/chip.h"
#include "targets/rockchip/sim/sim_device.h"

namespace knap::test {
namespace {

constexpr int kCallers = 3;

// Each caller has inputs of its own, so that a mix-up shows.
class Frame {
 public:
  Frame(const fb::PlanT& plan, int caller)
      : in_(io::arrays_for(plan.inputs)), out_(io::arrays_for(plan.outputs)) {
    for (const io::Array& array : in_) {
      // As floats these bytes are between 0 and 1.
      for (int64_t i = 0; i < array.data.size(); ++i)
        array.data.as<uint8_t>()[i] = 56 + (i / 3 + caller) % 7;
      inputs.push_back({array.data.data(), array.data.bytes().size()});
    }
    for (const io::Array& array : out_)
      outputs.push_back({array.data.data(), array.data.bytes().size()});
  }

  // Clears them for the next run.
  std::vector<std::byte> take_results() const {
    std::vector<std::byte> all;
    for (const io::Array& array : out_) {
      all.insert(all.end(), array.data.bytes().begin(), array.data.bytes().end());
      std::fill_n(array.data.data(), array.data.size(), std::byte{});
    }
    return all;
  }

  std::vector<knap_input> inputs;
  std::vector<knap_output> outputs;

 private:
  std::vector<io::Array> in_, out_;
};

// An exception on any of them ends the program.
void on_each_caller(FunctionRef<void(int caller)> body) {
  std::vector<std::jthread> threads;
  for (int caller = 0; caller < kCallers; ++caller) threads.emplace_back(body, caller);
}

knap_options with_threads(uint32_t threads) {
  return {sizeof(knap_options), threads, KNAP_DEVICE_CPU};
}

class Trial {
 public:
  explicit Trial(const std::string& path)
      : path_(path), program_(program_of(Model::from_file(path))) {
    Executor alone(program_, 1);
    for (int caller = 0; caller < kCallers; ++caller) {
      const Frame& frame = frames_.emplace_back(program_->plan(), caller);
      alone.run(frame.inputs, frame.outputs);
      expected_.push_back(frame.take_results());
    }
    require(expected_[0] != expected_[1], path, ": its results do not depend on its inputs");
  }

  // The model is freed while its instances live, and the last of them frees what they share.
  void instances_of_one_model() const {
    auto model = std::make_shared<knapper::Model>(knapper::Model::from_file(path_));
    std::vector shares(kCallers, std::exchange(model, nullptr));
    on_each_caller([&](int caller) {
      for (int round = 0; round < 2; ++round) {
        knapper::Instance instance(*shares[caller], with_threads(1 + (caller + round) % 3));
        if (round == 1) shares[caller] = nullptr;
        instance.run(frames_[caller].inputs, frames_[caller].outputs);
        check(caller);
      }
    });
  }

  // A caller that meets another is refused, and has a message of its own.
  void one_instance_for_all() const {
    const knapper::Instance instance(knapper::Model::from_file(path_), with_threads(2));
    on_each_caller([&](int caller) {
      const Frame& frame = frames_[caller];
      while (knap_run(instance.get(), frame.inputs.data(), frame.inputs.size(),
                      frame.outputs.data(), frame.outputs.size()) != KNAP_OK) {
        require(std::string_view(knap_last_error()).ends_with("for each thread"),
                knap_last_error());
        std::this_thread::sleep_for(std::chrono::milliseconds(1));
      }
      check(caller);
    });
  }

  // Its FP16 layers may round otherwise than the CPU's, so the callers share one input.
  void simulated_npus() const {
    if (program_->model().target() == "cpu") return;
    std::array<std::vector<std::byte>, kCallers> results;
    on_each_caller([&](int caller) {
      const Frame frame(program_->plan(), 0);
      Executor executor(program_, 2,
                        {[] { return rockchip::make_sim_device(rk3588::chip()); }, true, false});
      executor.run(frame.inputs, frame.outputs);
      results[caller] = frame.take_results();
    });
    require(std::ranges::count(results, results[0]) == kCallers, path_, ": the NPUs disagree");
  }

 private:
  void check(int caller) const {
    require(frames_[caller].take_results() == expected_[caller], path_, ": caller ", caller,
            " got other results than one thread does");
  }

  std::string path_;
  std::shared_ptr<const Program> program_;
  std::vector<Frame> frames_;
  std::vector<std::vector<std::byte>> expected_;
};

}  // namespace
}  // namespace knap::test

int main(int argc, char** argv) {
  for (const char* path : std::span(argv + 1, argv + argc)) {
    const knap::test::Trial trial(path);
    trial.instances_of_one_model();
    trial.one_instance_for_all();
    trial.simulated_npus();
    std::printf("%s: the same results on every thread\n", path);
  }
  return argc > 1 ? 0 : 2;
}
