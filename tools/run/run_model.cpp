#include "tools/run/run_model.h"

#include <fmt/core.h>

#include <chrono>
#include <filesystem>
#include <random>

#include "runtime/fallback.h"
#include "runtime/io/npy.h"
#include "support/file_guard.h"
#include "tools/common/console.h"
#include "tools/common/json.h"
#include "tools/common/report.h"
#include "tools/run/devices.h"
#include "tools/run/dump_jobs.h"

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
Arrays made_up_inputs(const fb::PlanT& plan) {
  Arrays inputs = io::arrays_for(plan.inputs);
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

// Timing and dumping are ends in themselves, and make do with made-up inputs.
bool wants_outputs(const RunOptions& options) {
  return options.bench_runs == 0 && !options.profile && options.jobs_folder.empty();
}

bool writes_outputs(const RunOptions& options) {
  return wants_outputs(options) || !options.output_folder.empty();
}

std::filesystem::path output_folder(const RunOptions& options) {
  return options.output_folder.empty() ? "." : options.output_folder;
}

std::string output_path(const RunOptions& options, size_t index) {
  return output_folder(options) / fmt::format("output_{}.npy", index);
}

void check_outputs(const RunOptions& options, const Program& program) {
  std::vector<std::string> inputs = options.inputs;
  inputs.push_back(options.model);
  if (!options.frame.file.empty()) inputs.push_back(options.frame.file);
  io::FileGuard files(inputs);
  if (writes_outputs(options)) {
    for (size_t i = 0; i < program.plan().outputs.size(); ++i)
      files.claim(output_path(options, i), "-o");
  }
  if (options.jobs_folder.empty()) return;
  for (const std::string& path : job_files(program, options.jobs_folder))
    files.claim(path, "--dump-jobs");
}

size_t plan_for(const Model& model, const std::vector<std::string>& files) {
  const std::deque<Program>& programs = model.programs();
  if (programs.size() == 1 || files.size() != programs[0].plan().inputs.size()) return 0;
  std::vector<Shape> shapes(files.size());
  std::ranges::transform(files, shapes.begin(),
                         [](const std::string& file) { return io::read_npy(file).type.shape; });
  std::string text = join_text(printable(files[0]), ": the model has no plan for shape ", shapes[0],
                               files.size() > 1 ? " with these other inputs" : "",
                               "; compile it with that --input-shape too, or give one of these:");
  for (size_t plan = 0; plan < programs.size(); ++plan) {
    const auto& ports = programs[plan].plan().inputs;
    if (std::ranges::equal(shapes, ports, [](const Shape& shape, const auto& port) {
          return io::has_shape_of(shape, *port);
        }))
      return plan;
    for (const auto& port : ports)
      text += (port == ports[0] ? "\n  " : ", ") + describe_port(*port);
  }
  throw Error(Error::Lines{text});
}

npu::Policy policy_for(const RunOptions& options, const Program& program) {
  npu::Policy policy =
      device_policy(options.device, program.model().target(), !options.skip_npu_check);
  policy.core_mask = options.core_mask;
  return policy;
}

Arrays read_inputs(const RunOptions& options, const fb::PlanT& plan) {
  if (!options.frame.file.empty()) {
    Arrays frame;
    frame.push_back(read_frame(options.frame, plan));
    return frame;
  }
  if (options.inputs.empty() && !wants_outputs(options)) return made_up_inputs(plan);
  if (options.inputs.size() != plan.inputs.size()) {
    std::string text =
        join_text(printable(options.model), ": ", options.inputs.size(),
                  " input file(s) were given; give one .npy file for each of these, in order:");
    for (const auto& port : plan.inputs) text += "\n  " + describe_port(*port);
    throw Error(Error::Lines{text});
  }
  Arrays inputs;
  for (size_t i = 0; i < plan.inputs.size(); ++i)
    inputs.push_back(io::read_input(options.inputs[i], *plan.inputs[i]));
  return inputs;
}

class Runner {
 public:
  Runner(const RunOptions& options, const std::shared_ptr<const Program>& program, Arrays inputs)
      : options_(options),
        executor_(start_executor(program, options.threads, policy_for(options, *program))),
        inputs_(std::move(inputs)),
        outputs_(io::arrays_for(plan().outputs)) {}

  void run() {
    print_new_warnings();
    io::run(*executor_, inputs_, outputs_);
    json_ = {{"threads", executor_->threads()}, {"kernels", executor_->program().kernels().name}};
    if (writes_outputs(options_)) write_outputs();
    if (options_.profile) profile();
    if (options_.bench_runs > 0) bench();
    print_new_warnings();
    json_["device"] = executor_->device_name();
    print_result(options_.json ? json_text(json_) : text_);
  }

 private:
  const fb::PlanT& plan() const { return executor_->program().plan(); }

  void print_new_warnings() {
    for (; warnings_printed_ < executor_->warnings().size(); ++warnings_printed_)
      print_message("warning: " + executor_->warnings()[warnings_printed_]);
  }

  void write_outputs() {
    const std::filesystem::path folder = output_folder(options_);
    std::error_code error;
    std::filesystem::create_directories(folder, error);
    require(!error, folder.string(), ": cannot make this folder (", error.message(),
            "); give -o another");
    for (size_t i = 0; i < outputs_.size(); ++i) {
      const std::string path = output_path(options_, i);
      const View output = View::dense({outputs_[i].type.type, executor_->output_shapes()[i]},
                                      outputs_[i].data.data());
      io::write_npy(path, output);
      text_ += printable(join_text(path, ": '", plan().outputs[i]->name, "' ", output)) + "\n";
      json_["outputs"].push_back(path);
    }
  }

  void bench() {
    std::vector<double> times(options_.bench_runs);
    for (double& time : times) {
      const auto start = Clock::now();
      io::run(*executor_, inputs_, outputs_);
      time = milliseconds_since(start);
    }
    const auto [fastest, slowest] = std::ranges::minmax(times);
    json_.update({{"runs", times.size()},
                  {"median_ms", median(times)},
                  {"min_ms", fastest},
                  {"max_ms", slowest}});
    text_ += fmt::format(
        "median {:.3f} ms ({:.3f} to {:.3f}), measured over {} runs on {} thread(s) with {} "
        "kernels, device {}\n",
        median(times), fastest, slowest, times.size(), executor_->threads(),
        executor_->program().kernels().name, executor_->device_name());
  }

  void profile() {
    const std::vector<Layer> layers = layers_of(executor_->program());
    std::vector<std::vector<double>> times(layers.size());
    const int runs = std::max(options_.bench_runs, options_.device == "sim" ? 1 : kProfileRuns);
    executor_->set_layer_by_layer(true);
    for (int run = 0; run < runs; ++run) {
      auto start = Clock::now();
      io::run(*executor_, inputs_, outputs_, [&](size_t step, const Call&) {
        times[step].push_back(milliseconds_since(start));
        start = Clock::now();
      });
    }
    executor_->set_layer_by_layer(false);
    double total = 0;
    for (const auto& samples : times) total += median(samples);
    text_ += fmt::format("{:>8} {:>6} {:>7}  {:<9} {:<28} {:<8} {:<18} {}\n", "ms", "share",
                         "GMAC/s", "device", "operation", "type", "output", "layer");
    for (size_t i = 0; i < layers.size(); ++i) {
      const Layer& layer = layers[i];
      const double time = median(times[i]);
      const char* device = executor_->on_npu(i) ? executor_->device_name() : "cpu";
      const std::string rate =
          layer.macs > 0 ? fmt::format("{:.0f}", static_cast<double>(layer.macs) / time / 1e6) : "";
      text_ += fmt::format("{:8.3f} {:5.1f}% {:>7}  {:<9} {:<28} {:<8} {:<18} {}\n", time,
                           100 * time / total, rate, device, layer.operation, layer.precision,
                           to_text(layer.shape), printable(layer.name));
      json_["layers"].push_back({{"name", layer.name},
                                 {"operation", layer.operation},
                                 {"device", device},
                                 {"median_ms", time}});
    }
    text_ += fmt::format("{:8.3f} ms in all, measured\n", total);
  }

  const RunOptions& options_;
  std::unique_ptr<Executor> executor_;
  Arrays inputs_;
  Arrays outputs_;
  Json json_;
  std::string text_;
  size_t warnings_printed_ = 0;
};

}  // namespace

void run_model(const RunOptions& options) {
  const auto model = Model::from_file(options.model);
  const auto program = program_of(model, plan_for(*model, options.inputs));
  check_outputs(options, *program);
  Arrays inputs = read_inputs(options, program->plan());
  // First, as the jobs matter most when the device goes on to fail.
  if (!options.jobs_folder.empty()) {
    const size_t jobs = dump_jobs(program, options.threads, inputs, options.jobs_folder).size();
    print_message(join_text(options.jobs_folder, ": ", jobs, " job(s)"));
  }
  Runner(options, program, std::move(inputs)).run();
}

}  // namespace knap::tools
