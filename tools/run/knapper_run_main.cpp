// The `knapper-run` command line.
#include "tools/common/parse.h"
#include "tools/run/run_model.h"

namespace knap::tools {
namespace {

int run(int argc, char** argv) {
  CLI::App app("Runs a .knap file on .npy inputs, or times it.", "knapper-run");
  RunOptions options;
  CLI::Option* model =
      app.add_option("model", options.model, "The compiled model")->type_name("MODEL.knap");
  app.add_option("inputs", options.inputs, "One file for each input, in the model's order")
      ->type_name("INPUT.npy");
  app.add_option("-o", options.output_folder,
                 "Where to write output_0.npy and the rest (default: here)")
      ->type_name("DIR");
  app.add_option("--device", options.device,
                 "auto (default): the NPU where it works, else the CPU; npu: fail instead; sim: "
                 "the simulator")
      ->check(CLI::IsMember({"auto", "npu", "cpu", "sim"}).description(""))
      ->type_name("auto|npu|cpu|sim");
  app.add_flag("--skip-npu-check", options.skip_npu_check,
               "Do not compare the NPU with the CPU at load");
  app.add_option("--dump-jobs", options.jobs_folder,
                 "Write each NPU layer as a folder for 'knapper replay'")
      ->type_name("DIR");
  app.add_option("--threads", options.threads, "CPU threads (default: one for each big core)")
      ->check(CLI::Range(1, 256));
  app.add_option("--bench", options.bench_runs,
                 "Time this many runs; makes up inputs if none are given")
      ->check(CLI::Range(1, 100'000'000));
  app.add_flag("--profile", options.profile, "Time each layer");
  app.add_flag("--json", options.json, "Print JSON");
  bool selftest = false;
  app.add_flag("--selftest", selftest,
               "Without a model: try each feature of the NPU, and print a report")
      ->excludes(model);
  app.callback([&] {
    if (selftest) return run_selftest(options.device);
    if (options.model.empty()) throw CLI::RequiredError("MODEL.knap");
    if (!options.jobs_folder.empty() && options.device != "sim" && options.device != "npu")
      throw CLI::ValidationError("--dump-jobs", "it needs --device sim or --device npu");
    run_model(options);
  });
  return parse_and_run(app, argc, argv);
}

}  // namespace
}  // namespace knap::tools

int main(int argc, char** argv) {
  return knap::tools::run_command([&] { return knap::tools::run(argc, argv); });
}
