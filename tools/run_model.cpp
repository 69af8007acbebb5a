#include "tools/run_model.h"

#include <fmt/core.h>

#include <chrono>
#include <filesystem>
#include <random>

#include "runtime/io/npy.h"
#include "tools/console.h"
#include "tools/json.h"
#include "tools/report.h"

namespace knap::tools {
namespace {

using Clock = std::chrono::steady_clock;
using Arrays = std::vector<io::Array>;

constexpr int kProfileRuns = 10;

double milliseconds_since(Clock::time_point start) {
  return std::chrono::duration<double, std::milli>(Clock::now() - start).count();
}

double median(std::vector<double> times) {
  std::ranges::sort(times);
  return (times[(times.size() - 1) / 2] + times[times.size() / 2]) / 2;
}

// Noise for pixels and floats. Other integers stay zero, as they may be indices.
Arrays made_up_inputs(const fb::ModelT& model) {
  Arrays inputs = io::arrays_for(model.inputs);
  std::minstd_rand random;
  for (const io::Array& input : inputs) {
    const int64_t count = input.type.shape.count();
    if (input.type.type == Type::U8)
      std::generate_n(input.data.as<uint8_t>(), count, [&] { return random() >> 8; });
    if (input.type.type == Type::F32)
      std::generate_n(input.data.as<float>(), count,
                      [&] { return static_cast<float>(random() % 1024) / 1024; });
  }
  return inputs;
}

Arrays read_inputs(const RunOptions& options, const fb::ModelT& model) {
  if (options.inputs.empty() && (options.bench_runs > 0 || options.profile))
    return made_up_inputs(model);
  std::string wanted;
  for (const auto& port : model.inputs) wanted += "\n  " + describe_port(*port);
  require(options.inputs.size() == model.inputs.size(), options.model, ": ", options.inputs.size(),
          " input file(s) were given; give one .npy file for each of these, in order:", wanted);
  Arrays inputs;
  for (size_t i = 0; i < model.inputs.size(); ++i)
    inputs.push_back(io::read_input(options.inputs[i], *model.inputs[i]));
  return inputs;
}

class Runner {
 public:
  explicit Runner(const RunOptions& options)
      : options_(options),
        executor_(Program::from_file(options.model), options.threads),
        inputs_(read_inputs(options, model())),
        outputs_(io::arrays_for(model().outputs)) {}

  void run() {
    io::run(executor_, inputs_, outputs_);
    json_ = {{"threads", executor_.threads()}, {"kernels", executor_.program().kernels().name}};
    const bool timed = options_.bench_runs > 0 || options_.profile;
    if (!timed || !options_.output_folder.empty()) write_outputs();
    if (options_.profile) profile();
    if (options_.bench_runs > 0) bench();
    print_result(options_.json ? json_text(json_) : text_);
  }

 private:
  const fb::ModelT& model() const { return executor_.program().model(); }

  void write_outputs() {
    const std::filesystem::path folder =
        options_.output_folder.empty() ? "." : options_.output_folder;
    std::error_code error;
    std::filesystem::create_directories(folder, error);
    require(!error, folder.string(), ": cannot make this folder (", error.message(),
            "); give -o another");
    for (size_t i = 0; i < outputs_.size(); ++i) {
      const std::string path = folder / fmt::format("output_{}.npy", i);
      const View output = outputs_[i].view();
      io::write_npy(path, output);
      text_ += join_text(path, ": '", model().outputs[i]->name, "' ", output, "\n");
      json_["outputs"].push_back(path);
    }
  }

  void bench() {
    std::vector<double> times(options_.bench_runs);
    for (double& time : times) {
      const auto start = Clock::now();
      io::run(executor_, inputs_, outputs_);
      time = milliseconds_since(start);
    }
    const auto [fastest, slowest] = std::ranges::minmax(times);
    json_.update({{"runs", times.size()},
                  {"median_ms", median(times)},
                  {"min_ms", fastest},
                  {"max_ms", slowest}});
    text_ += fmt::format(
        "median {:.3f} ms ({:.3f} to {:.3f}), measured over {} runs on {} thread(s) with {} "
        "kernels\n",
        median(times), fastest, slowest, times.size(), executor_.threads(),
        executor_.program().kernels().name);
  }

  void profile() {
    const std::vector<Layer> layers = layers_of(executor_.program());
    std::vector<std::vector<double>> times(layers.size());
    for (int run = 0; run < std::max(options_.bench_runs, kProfileRuns); ++run) {
      auto start = Clock::now();
      io::run(executor_, inputs_, outputs_, [&](size_t step, const Call&) {
        times[step].push_back(milliseconds_since(start));
        start = Clock::now();
      });
    }
    double total = 0;
    for (const auto& samples : times) total += median(samples);
    text_ += fmt::format("{:>8} {:>6} {:>7}  {:<28} {:<8} {:<18} {}\n", "ms", "share", "GMAC/s",
                         "operation", "type", "output", "layer");
    for (size_t i = 0; i < layers.size(); ++i) {
      const Layer& layer = layers[i];
      const double time = median(times[i]);
      const std::string rate =
          layer.macs > 0 ? fmt::format("{:.0f}", static_cast<double>(layer.macs) / time / 1e6) : "";
      text_ +=
          fmt::format("{:8.3f} {:5.1f}% {:>7}  {:<28} {:<8} {:<18} {}\n", time, 100 * time / total,
                      rate, layer.operation, layer.precision, to_text(layer.shape), layer.name);
      json_["layers"].push_back(
          {{"name", layer.name}, {"operation", layer.operation}, {"median_ms", time}});
    }
    text_ += fmt::format("{:8.3f} ms in all, measured\n", total);
  }

  const RunOptions& options_;
  Executor executor_;
  Arrays inputs_;
  Arrays outputs_;
  Json json_;
  std::string text_;
};

}  // namespace

void run_model(const RunOptions& options) { Runner(options).run(); }

}  // namespace knap::tools
