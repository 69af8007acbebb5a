// The `knapper-run` command line.
#include "tools/parse.h"
#include "tools/run_model.h"

namespace knap::tools {
namespace {

int run(int argc, char** argv) {
  CLI::App app("Runs a .knap file on .npy inputs, or times it.", "knapper-run");
  RunOptions options;
  app.add_option("model", options.model, "The compiled model")->required()->type_name("MODEL.knap");
  app.add_option("inputs", options.inputs, "One file for each input, in the model's order")
      ->type_name("INPUT.npy");
  app.add_option("-o", options.output_folder,
                 "Where to write output_0.npy and the rest (default: here)")
      ->type_name("DIR");
  app.add_option("--threads", options.threads, "CPU threads (default: one for each core)")
      ->check(CLI::Range(1, 256));
  app.add_option("--bench", options.bench_runs,
                 "Time this many runs; makes up inputs if none are given")
      ->check(CLI::Range(1, 100'000'000));
  app.add_flag("--profile", options.profile, "Time each layer");
  app.add_flag("--json", options.json, "Print JSON");
  app.callback([&] { run_model(options); });
  return parse_and_run(app, argc, argv);
}

}  // namespace
}  // namespace knap::tools

int main(int argc, char** argv) {
  return knap::tools::run_command([&] { return knap::tools::run(argc, argv); });
}
